#pragma once

#include "repro/reduce/sequence.h"
#include "repro/triage/builtin_bugs.h"
#include "repro/triage/causes.h"
#include "repro/triage/trials.h"

// From a failure to its cause, doing no more than it takes to recognise one:
//
// 1. Recognise. Find the stage at fault. If a cause in that stage explains it, or a built-in bug does, take
// that cause's ingredients away and look again, since it may hide another. Now and then go on all the same,
// to see whether the cause is really one.
// 2. Reduce, on the quickest target that shows it, and stop as soon as a cause explains what is left. If that
// slips from a stage without a cause to another, reduce again and keep the stage.
// 3. Group. What reduces to an earlier cause teaches that cause one more pattern.
// 4. Only a new cause is confirmed in a clean process, located, and written as a finding. If it does not
// repeat there, the original is reduced again in clean processes, with the cases that came before it. What
// fails in none is flaky, and explains nothing.
//
// It runs eager on cases that nobody has tried, so it belongs in a supervised process.
namespace stridefuzz::repro {

class Triage {
 public:
  /// Once `should_stop` says so, whatever is under way throws Cancelled.
  Triage(oracle::Runner& runner, Causes& causes, std::function<bool()> should_stop = {});

  /// Takes each of the cases that fails as a known cause, under the name of its file.
  void learn_known(const std::vector<std::pair<Path, Case>>& cases);

  /// With its stage and its cures, where the target can find those.
  Symptom symptom(const Failure& failure) { return examine(failure, /*with_cures=*/true); }

  std::optional<BuiltinBugs::Match> builtin_bug_with(const Symptom& symptom);

  bool fails_on_the_earlier_stage(const Failure& failure);

  /// All four steps. A failure with an earlier cause gives a finding that only counts. `smallest` follows the
  /// reduction, so that none of it is lost if it is cancelled.
  Finding see_through(const Case& original, Failure& smallest, const Path& out,
                      const CheckedCases& earlier = {});

  /// The first three steps. Returns the file of the known cause that it has, or "".
  std::string known_cause_of(Failure failure);

  /// For a failure that there is no time to reduce: whether it repeats in a clean process, and no cause
  /// explains it.
  bool is_new(const Failure& failure);

  /// As far as it goes, whatever is known.
  Failure reduce(const Failure& failure);

 private:
  struct Diagnosis {
    Pattern pattern;
    bool is_new = false;
    const BuiltinBug* builtin = nullptr;  // Then its case stands for the reduced one.
  };

  Symptom examine(const Failure& failure, bool with_cures);
  std::optional<Diagnosis> recognise(const Symptom& symptom);
  bool is_due_for_a_second_look(const Pattern& cause);
  Diagnosis diagnose(Failure& failure);
  Diagnosis reduce_and_group(Failure& failure, const Symptom& at_first, bool stops_early);
  oracle::Runner& quickest_runner_for(const Failure& failure, const Symptom& symptom);
  std::optional<Failure> unexplained_part_of(const Failure& failure, const Symptom& symptom,
                                             const Pattern& cause);
  std::optional<Pattern> reduce_until_explained(Failure& failure, const Symptom* at_first,
                                                oracle::Runner& runner);
  Failure reduce_within(const std::string& stage, const Failure& failure);
  Evidence gather_evidence(const Case& original, const Failure& reduced, const BuiltinBug* builtin);
  Evidence describe(const Case& original, Sequence sequence, const SequenceJudge& judge,
                    const BuiltinBug* builtin = nullptr) const;
  void complete(Evidence& evidence);
  Judge judge_on(oracle::Runner& runner) const;

  oracle::Runner& runner_;
  const oracle::TargetOptions& target_;
  Causes& causes_;
  std::function<bool()> should_stop_;
  Trials trials_;
  BuiltinBugs builtin_bugs_;
  std::map<std::string, std::uint64_t> explained_;  // Failures, by cause.
};

/// A finding that only counts one more failure of an earlier cause.
Finding sighting_of(const Pattern& cause, const oracle::Mismatch& mismatch);

/// Runs `work` in a supervised process, on a Triage with a runner of its own and the causes in `causes_file`.
Json triage_apart(const oracle::TargetOptions& target, const Path& causes_file,
                  const std::function<Json(Triage&)>& work, const std::function<bool()>& should_stop = {});

/// Adds the causes of the cases in `folders`, as --known does, to `causes_file`.
void learn_known_causes(const oracle::TargetOptions& target, const std::vector<Path>& folders,
                        const Path& causes_file);

}  // namespace stridefuzz::repro
