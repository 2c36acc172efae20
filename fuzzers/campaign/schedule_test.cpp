#include "fuzzers/campaign/schedule.h"

#include <gtest/gtest.h>

namespace stridefuzz::fuzzers {
namespace {

/// A hunt of 300 seconds whose queue is never empty. Returns when it ended.
double simulate(Schedule& schedule, double seconds_per_batch, double seconds_per_failure) {
  double now = schedule.began;
  while (now < schedule.deadline) {
    now = std::min(now + seconds_per_batch, schedule.deadline);
    while (schedule.is_triage_due(now)) {
      const double end = std::min(now + seconds_per_failure, schedule.end_of_triage(now));
      schedule.triage_seconds += end - std::exchange(now, end);
    }
  }
  return now;
}

TEST(Schedule, TriageGetsNearlyHalfOfTheTimeAndNeverMore) {
  for (const double per_batch : {0.125, 12.0, 40.0}) {
    for (const double per_failure : {0.25, 7.0, 1000.0}) {
      Schedule schedule{.began = 20, .deadline = 320};
      EXPECT_LE(simulate(schedule, per_batch, per_failure), 320 + Schedule::kGrace);
      EXPECT_LE(schedule.triage_seconds, 150);
      EXPECT_GE(schedule.triage_seconds, 130);
    }
  }
}

TEST(Schedule, ItIsBehindOnceTheQueueNeedsAllTheTimeThatIsLeft) {
  const Schedule schedule{.deadline = 300, .triage_seconds = 95, .failures_triaged = 49};
  EXPECT_FALSE(schedule.is_behind(49, 200));
  EXPECT_TRUE(schedule.is_behind(50, 200));
}

TEST(Schedule, ATargetThatTookAllTheTimeToStartLeavesTriageNone) {
  EXPECT_FALSE((Schedule{.began = 20, .deadline = 5}.is_triage_due(21)));
}

}  // namespace
}  // namespace stridefuzz::fuzzers
