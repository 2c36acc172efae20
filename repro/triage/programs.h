#pragma once

#include "oracle/runner/importer.h"
#include "oracle/runner/runner.h"
#include "repro/report/finding.h"

// A Python program is the user's, and opaque. It is checked, varied and reduced as it is. Import is for a
// target that takes only cases, and never a condition for the rest. Every command asks this class whether a
// program fails, so no two can disagree.
namespace stridefuzz::repro {

struct ProgramFailure {
  oracle::PythonProgram program;
  oracle::Mismatch mismatch;
};

/// Whether the program has enough operators that it is worth a compilation to learn which is wrong. Only
/// those on the user's own lines are counted, so a model made of PyTorch's modules alone has none.
inline bool is_a_model(const oracle::Verdict& verdict) {
  return verdict.operators.size() > 2 || verdict.operators.empty();
}

/// The likeliest of its standalone scripts, or else one that has stridefuzz replay it.
std::string script_for(const oracle::PythonProgram& program, const oracle::TargetOptions& target,
                       const oracle::Mismatch& failure);

class Programs {
 public:
  /// Once `should_stop` says so, a check throws Cancelled.
  explicit Programs(const oracle::TargetOptions& target, std::function<bool()> should_stop = {});

  /// It starts on first use.
  oracle::Runner& runner() { return runner_ ? *runner_ : runner_.emplace(target_, should_stop_); }

  struct Checked {
    oracle::Verdict verdict;
    std::optional<Case> imported;  // For a target that takes only cases.
  };
  /// Throws InputError if it is no program.
  Checked check(const oracle::PythonProgram& program);

  /// A case that eager rejects, as its verdict says, has no reference. So it goes to the target as a program.
  /// Empty unless the target then returns a result.
  std::optional<ProgramFailure> accepted_although_rejected(const Case& program,
                                                           const oracle::Verdict& verdict, const Path& file);

  /// At most `count` other ways to call it.
  std::vector<oracle::PythonProgram> variations(const oracle::PythonProgram& program, std::uint64_t count,
                                                std::uint64_t seed) const;

  /// Empty for a target that cannot tell.
  oracle::Divergence divergence_of(const ProgramFailure& failure);
  /// In the place of a model, only the piece in which it first goes wrong, if that fails by itself. Each
  /// statement of that piece's case says where it is from.
  std::optional<Failure> first_wrong_piece(const ProgramFailure& failure);

  /// Empty unless it imports, and its case fails in the same way.
  std::optional<Failure> as_a_case(const ProgramFailure& failure);

  /// With its variation in its text, and fit to be saved in `folder`.
  oracle::PythonProgram spelled_out(const oracle::PythonProgram& program, const Path& folder) const;

  /// Keeps each edit of stridefuzz/_worker/reduction.py after which it fails in the same way. It goes on
  /// until none does, for at most `seconds`, or until Ctrl-C. The result is spelled out for `folder`.
  void reduce(oracle::PythonProgram& program, oracle::Mismatch& mismatch, double seconds, const Path& folder);

 private:
  /// With a timeout of a few times what it takes. An edit often makes a loop endless.
  oracle::TargetOptions with_a_limit_for(const oracle::PythonProgram& program);

  oracle::TargetOptions target_;
  oracle::Importer importer_;
  std::function<bool()> should_stop_;
  std::optional<oracle::Runner> runner_;
};

}  // namespace stridefuzz::repro
