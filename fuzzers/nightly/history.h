#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include "fuzzers/nightly/database.h"
#include "oracle/targets/target.h"

namespace stridefuzz::fuzzers {

/// In the order of the report. Only the report calls a finding known, if it is a built-in bug.
enum class FindingStatus : std::uint8_t { New, Returned, StillFailing, Known, Fixed };
inline constexpr std::array<std::string_view, 5> kFindingStatusNames{"new", "returned", "still-failing",
                                                                     "known", "fixed"};
inline std::string_view format_as(FindingStatus status) {
  return kFindingStatusNames[static_cast<int>(status)];
}

/// What the runs on one state have seen. schema.sql describes it.
class History {
 public:
  /// Begins a run.
  History(const Path& file, std::uint64_t seed);

  /// Marks the run as reported. From the next on, its new and returned findings are still failing.
  void finish_run();
  /// Its number, start and seed.
  Json run();
  void note_environment(const std::string& target, const oracle::About& about);

  /// A finding stays new or returned until some run has finished its report.
  FindingStatus status_of(const std::string& finding);
  /// Forgets any earlier finding of that name.
  void note_new(const std::string& finding);
  /// One that was copied in is then new only once, even if no night can replay it.
  void note_listed(const std::string& finding);
  void note_replay(const std::string& finding, bool fails, bool is_reopened);
  void count_sightings(const std::string& finding, std::uint64_t count);
  void note_verdict(const std::string& finding, const std::string& release, oracle::Status verdict);
  /// `count`, `total_count`, `checked`, `first_seen`, `last_seen`, `history` and `releases`, as the report
  /// has them.
  Json story_of(const std::string& finding);

  void note_coverage(const std::string& target, const std::set<std::uint64_t>& points);
  std::vector<std::uint64_t> coverage_of(const std::string& target);
  double seconds_spent_on(const std::string& target);
  void note_progress(const std::string& target, double seconds, std::size_t coverage, std::size_t causes);
  std::vector<Json> progress_of(const std::string& target);

  void transaction(const std::function<void()>& steps) { database_.transaction(steps); }

 private:
  Database database_;
  std::int64_t run_ = 0;
  std::int64_t last_reported_run_ = 0;
};

}  // namespace stridefuzz::fuzzers
