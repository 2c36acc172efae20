#pragma once

#include <algorithm>

namespace stridefuzz::fuzzers {

/// Shares one worker's time between the hunt and triage. All times are of `now_seconds`.
struct Schedule {
  /// In seconds past the deadline. A hunt without a finding may triage until the first, and may check until
  /// the second whether a pending failure is new. So it ends within 30 seconds of --time.
  static constexpr double kGrace = 15;
  static constexpr double kGraceForTheStatus = 27;

  double began = 0;  // Once the target had started.
  double deadline = 0;
  double triage_seconds = 0;
  double triage_share = 0.5;
  double failures_triaged = 0;

  /// Whether so many failures need all the time that is left.
  bool is_behind(double failures, double now) const {
    constexpr double kSecondsAtFirst = 5;
    return failures * (triage_seconds + kSecondsAtFirst) / (failures_triaged + 1) >= deadline - now;
  }

  bool is_triage_due(double now) const {
    return triage_seconds <= triage_share * (now - began) && end_of_triage(now) > now;
  }

  /// When a turn that begins `now` is cut short.
  double end_of_triage(double now) const {
    return std::min(now + triage_share * (deadline - began) - triage_seconds, deadline + kGrace);
  }
};

}  // namespace stridefuzz::fuzzers
