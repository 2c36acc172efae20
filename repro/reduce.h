#pragma once

#include <unordered_set>

#include "oracle/checks/verdict.h"
#include "repro/steps.h"

namespace stridefuzz::repro {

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
  bool propose(const Edit& edit);
  bool accept_if_failing(Case candidate);

  Failure best_;
  std::int64_t complexity_;
  Judge judge_;
  std::function<bool(const Failure&)> should_stop_;
  std::unordered_set<std::string> tried_;
  bool stopped_ = false;
};

/// The valid cases that are one removal away.
std::vector<Case> smaller_cases(const Case& program);

}  // namespace stridefuzz::repro
