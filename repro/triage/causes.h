#pragma once

#include <span>

#include "repro/triage/keys.h"
#include "support/files.h"

namespace stridefuzz::repro {

struct Cause {
  std::string id;
  Signature signature;
  std::string
      known_as;  // Its file in --known or among the built-in bugs, its mark, or its finding of a night.
  std::string upstream;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cause, id, signature, known_as, upstream)

/// The nearest cause of a reduced failure, whatever their order. Null if it is new.
const Cause* explanation_among(std::span<const Cause> causes, const Signature& failure);

/// The causes of one run. Its workers share them through a file, so that none reports one twice.
class Causes {
 public:
  explicit Causes(Path file) : file_(std::move(file)) {}

  /// They only grow.
  const std::vector<Cause>& all();
  std::vector<std::string> places();
  /// The most specific one that an unreduced failure resembles.
  std::optional<Cause> likely_cause_of(const Signature& failure);

  void add(const Cause& cause);
  /// Adds it, unless it returns an earlier one that explains it. Of two workers with one cause, only the
  /// first gets nothing.
  std::optional<Cause> claim(const Cause& cause);

  /// --known builtin
  void excuse_builtin_bugs() const { write_file(builtin_marker(), ""); }
  bool excuses_builtin_bugs() const { return exists(builtin_marker()); }

 private:
  Path builtin_marker() const { return Path(file_).concat(".builtin"); }

  Path file_;
  std::streamoff read_ = 0;
  std::vector<Cause> causes_;
};

}  // namespace stridefuzz::repro
