#pragma once

#include <atomic>

#include <unordered_set>
#include "fuzzers/campaign/campaign.h"
#include "fuzzers/generate/random.h"
#include "repro/triage.h"

namespace stridefuzz::fuzzers {

/// What a worker shares with the supervisor. It outlives the worker, and tells the next where to go on.
struct Slot {
  std::uint64_t runs;
  double deadline;
  std::uint64_t seed;
  std::atomic<bool> enough;       // Check no more cases.
  std::atomic<bool> interrupted;  // And cut reductions short.

  std::array<std::atomic<std::uint64_t>, 4> statuses;
  std::size_t seeds_taken;
  std::atomic<double> busy_since;  // Not 0 while `current` runs inside the worker itself.
  std::array<char, 1 << 16> current;
};

/// What both ways of fuzzing need: the budget, the counts and the triage.
class Worker {
 public:
  Worker(const CampaignOptions& given, const Policy& rules, Slot& shared, Channel& channel,
         const Path& causes_file);

  const CampaignOptions& options;
  const Policy& policy;
  Slot& slot;
  repro::Causes causes;
  oracle::Sandbox sandbox;
  std::unordered_set<std::uint64_t> reached;  // All feedback so far.

  /// How many more cases it may check.
  std::uint64_t budget() const;
  /// Whether even a reduction has to end.
  bool must_stop() const;
  /// Each of the campaign's seeds once, and then null.
  const Case* next_seed();
  /// Counts the case, and sees a failure through triage. Returns the cause, if it failed.
  std::string record(const Case& program, const oracle::Verdict& verdict);
  void flush();

 private:
  Channel& channel_;
  repro::Triage triage_;
  repro::Summary unsent_;
  double sent_at_ = 0;
};

/// The body of a worker process.
void run_worker(const CampaignOptions& options, const Policy& policy, Slot& slot, Channel& channel,
                const Path& causes_file);

/// For any target, in the worker's sandbox, guided by what the target reports.
void run_feedback_loop(Worker& worker);

/// For the engine, in this process, guided by its coverage too. It calls `finish` in place of returning.
void run_libfuzzer(Worker& worker, const std::function<void()>& finish);

}  // namespace stridefuzz::fuzzers
