#pragma once

#include "repro/reduce/sequence.h"
#include "repro/triage/builtin_bugs.h"
#include "repro/triage/trials.h"

// From a failure to its finding, for a case and a Python program alike:
//
// 1. Reduce, on the quickest target that shows it.
// 2. Sign: find its place, its workarounds and its traits, and whether it is a built-in bug.
// 3. Look its keys up. If an earlier cause has them, take that cause's ingredients out of the original and
// begin again, since they may have hidden another.
// 4. Confirm a new cause in a clean process, locate it, and write it. If it does not repeat there, the
// original is reduced again with the cases that came before it. What fails in no clean process is flaky, and
// explains nothing.
//
// It runs eager on cases that nobody has tried, so it belongs in a supervised process.
namespace stridefuzz::repro {

class Triage {
 public:
  /// Once `should_stop` says so, whatever is under way throws Cancelled.
  Triage(oracle::Runner& runner, Causes& causes, std::function<bool()> should_stop = {});

  /// After so long, a reduction ends with the smallest program so far.
  void limit_reductions(double seconds) { seconds_to_reduce_ = seconds; }

  /// Takes each of the cases that fails as a known cause, under the name of its file.
  void learn_known(const std::vector<std::pair<Path, Case>>& cases);

  Signature examine(const Evidence& evidence, bool with_workarounds);
  /// Step 2, for what is reduced already. It sets the signature, and what is known of a built-in bug.
  void sign(Evidence& evidence);
  /// For a case that somebody may have written with more than its failure needs.
  void reduce_and_sign(Evidence& evidence);

  /// All four steps. A failure with an earlier cause gives a finding that only counts. `evidence` follows the
  /// reduction, so that none of it is lost if it is cancelled. With `may_guess`, a failure that resembles one
  /// of this run's own findings is counted there without being reduced.
  Finding see_through(Evidence& evidence, const Path& out, const CheckedCases& earlier = {},
                      bool may_guess = false);

  /// The first three steps. Returns the file of the known cause that it has, or "".
  std::string known_cause_of(Evidence evidence);

  bool fails_on_the_earlier_stage(const Evidence& evidence);
  bool repeats_cleanly(const Evidence& evidence) const { return trials_.check_cleanly(evidence).failed(); }

  /// As far as it goes, and spelled as users do.
  Failure reduce(const Failure& failure);

 private:
  std::optional<Signature> signature_of(const BuiltinBug& bug, bool is_early);
  std::optional<Cause> earlier_cause_of(const Evidence& evidence);
  std::optional<Cause> diagnose(Evidence& evidence, const Path& out, bool may_guess);
  std::optional<Cause> reduce_and_look_up(Evidence& evidence, const Signature& at_first);
  oracle::Runner& quickest_runner_for(const Failure& failure, const Signature& signature);
  std::optional<Failure> part_without(const Traits& cause, const Failure& failure, const Signature& at_first);
  void reduce_with(const Judge& judge, Failure& failure) const;
  void describe(Evidence& evidence, const SequenceJudge& judge) const;
  void confirm(Evidence& evidence, const CheckedCases& earlier);
  Judge judge_on(oracle::Runner& runner) const;

  oracle::Runner& runner_;
  const oracle::TargetOptions& target_;
  Causes& causes_;
  std::function<bool()> should_stop_;
  double seconds_to_reduce_ = kSecondsToReduce;
  Trials trials_;
  BuiltinBugs builtin_bugs_;
};

/// A failure as it was found.
inline Evidence evidence_of(const Failure& failure) { return {failure.program, failure}; }
inline Evidence evidence_of(const oracle::PythonProgram& program, const oracle::Mismatch& mismatch) {
  return {.reduced = {.mismatch = mismatch}, .in_python = {{program, program}}};
}

/// A finding that only counts one more failure of an earlier cause.
Finding sighting_of(const Cause& cause, const oracle::Mismatch& mismatch);

/// Runs `work` in a supervised process, on a Triage with a runner of its own and the causes in `causes_file`.
Json triage_apart(const oracle::TargetOptions& target, const Path& causes_file,
                  const std::function<Json(Triage&)>& work, const std::function<bool()>& should_stop = {});

/// The findings and marks in Python below `folder`, by the signatures that they keep. None of them runs.
std::vector<Cause> causes_in_python(const Path& folder);

/// Adds the causes in `folders`, as --known does, to `causes_file`.
void learn_known_causes(const oracle::TargetOptions& target, const std::vector<Path>& folders,
                        const Path& causes_file);

}  // namespace stridefuzz::repro
