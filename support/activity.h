#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <set>
#include <string_view>

// What a supervised process is doing. It keeps that in memory which it shares with its supervisor in
// oracle/runner, who then knows which limit applies, and whose fault a crash is. In any other process these
// calls do nothing.
namespace stridefuzz {

enum class Step : std::uint8_t {
  Harness,  // Our own code. It has no limit, and a crash in it is our bug.
  Starting,
  Generating,
  Preparing,  // A batch.
  Eager,
  Baseline,  // A gate's target without the change.
  Target
};

struct Activity {
  /// Another process that works for this one, and leads a process group.
  struct Helper {
    std::atomic<pid_t> pid;
    double megabytes_at_first;
  };

  std::atomic<Step> step;
  std::atomic<std::uint64_t> serial;  // Each change starts the limit on time anew.
  std::atomic<bool> is_in_eager;
  std::uint64_t subject_hash;
  std::array<char, 1 << 17> subject;  // Empty if it does not fit.
  std::array<Helper, 3> helpers;      // A target, its baseline, and a library of operators.
  std::array<char, 64> helper_ending;
};

/// Only the supervisor calls this, in a process that it has just forked.
void report_activity_to(Activity& activity, std::set<std::uint64_t> fatal_subjects);

/// The process is in `step` while this lives. Only `Harness` and `Target` give way to an inner step: what
/// runs for a baseline, say, is the baseline's.
class StepScope {
 public:
  explicit StepScope(Step step);
  ~StepScope();
  StepScope(const StepScope&) = delete;
  StepScope& operator=(const StepScope&) = delete;

 private:
  Step outer_ = Step::Harness;
};

/// LibTorch runs while this lives, or else code of ours that it has called. In the steps `Generating` and
/// `Eager`, a crash at any other time is our bug.
class EagerScope {
 public:
  explicit EagerScope(bool is_eager = true);
  ~EagerScope();
  EagerScope(const EagerScope&) = delete;
  EagerScope& operator=(const EagerScope&) = delete;

 private:
  bool outer_ = false;
};

/// Names the case that the present step is about. False if that case has killed an earlier process.
[[nodiscard]] bool take_subject(std::string_view text);

/// From now on the limits hold for that process too.
void adopt_helper(pid_t pid);

/// The helper's death counts as this process's own. `ending` is such as "was killed by SIGSEGV".
[[noreturn]] void die_with_helper(std::string_view ending);

}  // namespace stridefuzz
