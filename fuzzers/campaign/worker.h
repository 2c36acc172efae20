#pragma once

#include <atomic>
#include <unordered_set>

#include "fuzzers/campaign/campaign.h"
#include "fuzzers/campaign/schedule.h"
#include "fuzzers/generate/random.h"
#include "oracle/runner/screening.h"
#include "repro/triage/queue.h"
#include "repro/triage/triage.h"

namespace stridefuzz::fuzzers {

/// What a worker shares with the supervisor. It outlives the worker, and tells the next where to go on.
struct WorkerSlot {
  int index;
  std::uint64_t runs;
  std::uint64_t seed;
  Schedule schedule;
  std::atomic<std::size_t> findings;  // Of all workers.
  std::atomic<bool> interrupted;

  std::array<std::atomic<std::uint64_t>, oracle::kStatusNames.size()> statuses;
  /// Verdicts on failures that earlier runs have left pending. They do not count toward `runs`.
  std::array<std::atomic<std::uint64_t>, oracle::kStatusNames.size()> rechecked;
  std::size_t seeds_taken;      // Or in a sweep, harvested calls.
  bool is_checking_in_process;  // Then a death may be the target's.
};

/// What all workers of a campaign have in common.
struct Campaign {
  const CampaignOptions& options;
  const Policy& policy;
  const repro::QueueFolder& queue;
  const Path& causes_file;
};

/// What both ways of fuzzing need: the budget, the counts, the queue and its triage.
class Worker {
 public:
  Worker(const Campaign& campaign, WorkerSlot& shared, const oracle::Link& link);

  const CampaignOptions& options;
  const Policy& policy;
  WorkerSlot& slot;
  repro::Causes causes;
  std::unordered_set<std::uint64_t> reached;  // All feedback so far.

  oracle::Runner& runner() { return runner_; }
  oracle::Screening& screening() { return screening_; }

  /// How many more cases it may check.
  std::uint64_t budget() const;
  /// Whether no more findings are wanted.
  bool has_enough() const;
  /// Each of the campaign's seeds once, and then null.
  const Case* next_seed();

  /// Counts the case, and queues a failure. Returns the cause that the failure seems to have, or "".
  std::string record(const Case& program, const oracle::Verdict& verdict);
  std::string record(const oracle::PythonProgram& program, const oracle::Verdict& verdict);
  /// Has the target run a call that eager rejects, if it promises to raise too.
  void check_rejected(const Case& program);
  void note_covered(std::span<const std::uint64_t> items) {
    unsent_.covered.insert(items.begin(), items.end());
  }
  /// Takes failures from the queue for as long as it is triage's turn.
  void triage_while_due();
  /// Triages as much as the exit status depends on, and sends the last counts.
  void finish();

 private:
  bool should_stop() const;
  bool has_a_finding() const { return slot.findings > 0 || own_findings_ > 0; }
  /// A pending failure is never taken for known, so the exit status waits for each.
  bool needs_an_empty_queue() const { return options.is_thorough || !has_a_finding(); }
  /// False if there was no failure to take, or no time to see it through.
  bool triage_next(double until);
  /// Whether one that an earlier run has left still fails.
  bool recheck(repro::Pending& pending);
  bool fails_earlier(const repro::Evidence& evidence);
  bool is_a_pending_failure_new(double until);
  void send(Json message = Json::object());

  const oracle::Link& link_;
  double stop_at_ = INFINITY;
  bool heeds_interrupts_ = true;
  oracle::Runner runner_;
  oracle::Screening screening_;
  repro::Queue queue_;
  repro::Triage triage_;
  repro::CheckedCases checked_;  // Only for a gate, since a user's pass may keep state.
  repro::Summary unsent_;
  std::uint64_t met_the_change_ = 0;
  std::size_t own_findings_ = 0;
  double sent_at_ = 0;
  double next_look_at_the_queue_ = 0;
};

/// The body of a worker's process.
void run_worker(const Campaign& campaign, WorkerSlot& slot, const oracle::Link& link);

/// For any target, in the worker's runner, guided by what the target reports.
void run_feedback_loop(Worker& worker);

/// For `CampaignOptions::sweeps`.
void run_sweep_loop(Worker& worker);

/// For a target with edge counters, in this process, guided by those too. It calls `finish` in place of
/// returning.
void run_libfuzzer(Worker& worker, const std::function<void()>& finish);

}  // namespace stridefuzz::fuzzers
