#pragma once

#include <optional>

#include "oracle/checks/verdict.h"
#include "repro/traits.h"
#include "support/files.h"
#include "support/json.h"

namespace stridefuzz::repro {

/// How a case failed, as far as telling causes apart goes.
struct Symptom {
  oracle::Kind kind;
  std::string gist;
  bool before_inductor = false;  // It fails under aot_eager too.
  Traits traits;

  /// Then the message says more of the cause than the traits do.
  bool is_loud() const { return !gist.empty(); }
};

/// One way in which a cause shows. A cause may have several.
struct Pattern {
  std::string cause;
  Symptom symptom;
  std::string known_as;  // The file in --known that it comes from.

  bool may_strike(const Traits& traits) const;
  bool explains(const Symptom& failure) const;
  /// Whether this pattern, of a reduced case, is the cause that `earlier` has.
  bool repeats(const Pattern& earlier) const;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Symptom, kind, gist, before_inductor, traits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pattern, cause, symptom, known_as)

/// The causes of one run. Its workers share them through a file, so that none reduces one twice.
class Causes {
 public:
  explicit Causes(Path file) : file_(std::move(file)) {}

  const std::vector<Pattern>& patterns();
  /// The most specific pattern that explains it.
  std::optional<Pattern> explanation(const Symptom& failure);
  void add(const Pattern& pattern);
  /// Adds the pattern of a reduced case, under an earlier cause if it is one of those. Returns it.
  Pattern claim(Pattern pattern);

 private:
  Path file_;
  std::streamoff read_ = 0;
  std::vector<Pattern> patterns_;
};

}  // namespace stridefuzz::repro
