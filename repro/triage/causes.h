#pragma once

#include <optional>

#include "oracle/checks/blame.h"
#include "oracle/checks/verdict.h"
#include "repro/reduce/traits.h"
#include "support/files.h"
#include "support/json.h"

// Grouping. Two failures have one cause only if they lie in the same place: the same stage of the target, and
// cured by the same switches. Within that, a reduced case keeps only the traits that its failure needs, so
// those name its cause, and any later failure of that kind with all of those traits is put down to it. An
// error is known by its message instead. The smaller the place, the less the traits count: in one changed
// function, not at all.
namespace stridefuzz::repro {

/// How a case failed, as far as telling causes apart goes.
struct Symptom {
  oracle::Kind kind;
  std::string gist;
  bool in_earlier_stage = false;  // It fails on the target's earlier stage too.
  Traits traits;
  // These are "" where nobody has found out, and then agree with any.
  std::string stage;
  std::string cures;
  oracle::Grain grain = oracle::Grain::Stage;

  bool may_lie_with(const Symptom& other) const;
};

/// One way in which a cause shows. A cause may have several.
struct Pattern {
  std::string cause;
  Symptom symptom;
  std::string known_as;  // The file in --known that it comes from.
  // Of a bug that is built in.
  std::string title;
  std::string upstream;

  bool may_strike(const Traits& traits) const;
  bool explains(const Symptom& failure) const;
  /// Whether this pattern, of a reduced case, is the cause that `earlier` has.
  bool repeats(const Pattern& earlier) const;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Symptom, kind, gist, in_earlier_stage, traits, stage, cures, grain)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pattern, cause, symptom, known_as, title, upstream)

/// The causes of one run. Its workers share them through a file, so that none reports one twice.
class Causes {
 public:
  explicit Causes(Path file) : file_(std::move(file)) {}

  /// They only grow.
  const std::vector<Pattern>& patterns();
  /// Those in which a cause lies.
  std::vector<std::string> stages();
  /// The most specific pattern that explains it.
  std::optional<Pattern> explanation(const Symptom& failure);
  /// Likewise, for a failure that has not been tried on the earlier stage.
  std::optional<Pattern> likely_explanation(Symptom failure);
  void add(const Pattern& pattern);

  /// If the pattern of a reduced case is that of an earlier cause, adds it under that cause, and returns it.
  std::optional<Pattern> add_if_repeated(Pattern pattern);
  /// Likewise, but otherwise it becomes a cause of its own. Of two workers with one cause, only the first
  /// gets nothing.
  std::optional<Pattern> claim(const Pattern& pattern);

  /// --known builtin
  void excuse_builtin_bugs() const { write_file(builtin_marker(), ""); }
  bool excuses_builtin_bugs() const { return exists(builtin_marker()); }

 private:
  Path builtin_marker() const { return Path(file_).concat(".builtin"); }

  Path file_;
  std::streamoff read_ = 0;
  std::vector<Pattern> patterns_;
};

}  // namespace stridefuzz::repro
