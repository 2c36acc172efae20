#pragma once

#include "oracle/targets/registry.h"
#include "repro/reduce/reduce.h"
#include "repro/triage/causes.h"

namespace stridefuzz::repro {

/// A case of corpus/pytorch/ or corpus/compilers/, with what its notes say.
struct BuiltinBug {
  std::string file;
  Case program;
  std::string title;
  std::string upstream;
  std::vector<std::string> affects;
  std::string location;
  std::string recipe;       // The generator's, if one tells this bug's story.
  std::string caveat;       // What PyTorch warns against, if the case does that.
  bool is_variant = false;  // Another way to meet a listed bug, whose title and report it has.
  // In the pinned release, by the note "Expect". A later note "Kind" is for a bug that only others have.
  oracle::Kind kind = oracle::Kind::Values;
  bool needs_inductor = false;
};

std::vector<BuiltinBug> builtin_bugs(std::string_view folder);

/// If a finding with this title, of any target, is a built-in bug: its title on `target`. Otherwise "".
std::string builtin_title_on(const oracle::TargetOptions& target, std::string_view title);

/// Recognises a failure as one of those. A bug explains nothing unless it fails on this target. Checking them
/// all would take a minute, so each waits until a failure has its traits.
class BuiltinBugs {
 public:
  explicit BuiltinBugs(const oracle::Description& target);

  struct Trial {
    std::function<std::optional<Symptom>(const Case&)> quickly;  // How it fails, perhaps on an earlier stage.
    std::function<bool(const Case&)> fails_on_the_target;
  };

  struct Match {
    const BuiltinBug* bug;
    Symptom symptom;
  };
  /// The most specific one that explains it.
  std::optional<Match> explanation(const Symptom& failure, const Trial& trial);

 private:
  struct Entry {
    BuiltinBug bug;
    Traits traits;
    bool is_tried = false;
    bool is_confirmed = false;
    std::optional<Symptom> symptom;
  };
  std::set<std::string> folders_;
  std::vector<Entry> entries_;
};

}  // namespace stridefuzz::repro
