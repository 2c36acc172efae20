#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "oracle/checks/verdict.h"
#include "repro/reduce/steps.h"

// Reduction. Small steps propose edits, boldest first, and run until none makes progress. An edit is tried
// only if it lowers the case's complexity, so that this ends, and is kept only if the case still fails in the
// same way. It aims at the plainest operators and inputs, and not only at few statements: what remains then
// names the cause.
//
// Nearly all of the time goes into checks, and most checks are of edits that make the failure go away. Such
// an edit nearly always does so again, so later passes skip it. Only removals get a last chance at the end.
namespace stridefuzz::repro {

inline constexpr double kSecondsToReduce = 600;

struct Failure {
  Case program;
  oracle::Mismatch mismatch;
};

using Judge = std::function<oracle::Verdict(const Case&)>;

/// Keeps a candidate that is valid, is simpler, and whose worst mismatch is the same failure. So a
/// wrong value never turns into a crash.
class Reduction {
 public:
  /// `should_stop` is asked before each check.
  Reduction(Failure failure, Judge judge, std::function<bool(const Failure&)> should_stop = {});

  /// Repeats the steps until none makes progress. Returns whether any did.
  bool run(std::span<const Step> steps);
  /// All steps, likewise.
  void run_all();
  /// Spells each statement as users do, or else as ATen does, where it fails all the same.
  void respell(Spelling preferred);

  const Failure& best() const { return best_; }

 private:
  void run_once(Step step);
  bool propose(const Edit& edit);
  enum class Outcome : std::uint8_t { Kept, Passes, Unchecked };
  Outcome try_candidate(Case candidate);

  Failure best_;
  Specimen specimen_;
  oracle::Traits traits_;
  std::int64_t complexity_ = 0;
  Judge judge_;
  std::function<bool(const Failure&)> should_stop_;
  std::unordered_set<std::string> tried_;
  std::set<std::string> misses_;           // Changes that made the failure go away in an earlier pass.
  std::map<std::string, int> new_misses_;  // And how often each has in this one.
  bool stopped_ = false;
};

/// The valid cases that are one edit away.
std::vector<Case> smaller_cases(const Case& program, std::span<const Step> steps = removing_steps());

}  // namespace stridefuzz::repro
