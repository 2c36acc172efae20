#pragma once

#include "fuzzers/generate/policy.h"
#include "repro/report/summary.h"

// A campaign is a supervisor and its workers. Each worker makes cases, gets verdicts, and writes failures to
// the queue. Between batches it takes turns at triage, as schedule.h allows. A worker that dies is replaced,
// and the next goes on from what they share: the counts, the queue and the causes.
namespace stridefuzz::fuzzers {

struct CampaignOptions {
  oracle::TargetOptions target;
  Filter filter;
  double seconds = 60;
  std::uint64_t runs = 0;  // If set, it replaces `seconds`.
  double seconds_to_reduce = repro::kSecondsToReduce;
  std::uint64_t seed = 0;
  int jobs = 1;
  std::size_t most_findings = 0;  // Stops after so many, if set.
  bool guided = true;        // Otherwise every case is generated afresh, and none is chosen over another.
  bool generates = true;     // Otherwise it only checks the seeds, and finishes the queue.
  bool sweeps = false;       // It goes through the harvested calls in order, and checks nothing else.
  bool is_thorough = false;  // It reduces every failure, and keeps time for that, even once it has a finding.

  Path out = "stridefuzz-out";
  Path queue;  // If set, a queue to go on with. Otherwise a new one below `out`.
  std::vector<Case> seeds;
  std::vector<repro::Evidence> failures;  // Python programs that are known to fail, for the queue.
  std::vector<Case> parents;  // Seeds that have been checked already, and are there to be mutated.
  Path corpus;  // If set, cases that reached something new are read from and added to this folder.
  std::vector<Path> known;
  Path causes;  // If set, the file of a repro::Causes that the campaign starts from and adds to.
  std::vector<std::uint64_t> reached;  // Feedback that earlier campaigns have had.
  std::vector<std::uint64_t> covered;  // The items of the plan that they have checked.

  /// About once a second, and for each new finding before its failure leaves the queue.
  std::function<void(const repro::Summary&, double seconds)> on_progress;

  bool is_timed() const { return runs == 0 && generates; }
  /// The first harvest from a PyTorch takes ten seconds, so a short run has none unless it asks.
  bool harvests() const {
    return generates && (filter.harvested > 0 || (runs > 0 ? runs >= 200 : seconds >= 60));
  }
  /// Whether each failure is triaged at once, so that timing cannot change which cases come next.
  bool drains() const { return !is_timed() || most_findings > 0; }
};

/// SIGINT or SIGTERM ends it early, in good order.
repro::Summary run_campaign(const CampaignOptions& options);

/// Whether this build can guide a campaign by the engine's coverage.
bool has_libfuzzer();

}  // namespace stridefuzz::fuzzers
