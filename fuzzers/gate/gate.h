#pragma once

#include "fuzzers/campaign/campaign.h"
#include "repro/reduce/sequence.h"

// A gate goes where its change is. It replays the user's seeds and those that the pass itself gives, and
// surrounds each program on which the pass fires with its variations. It then does the same with the
// project's corpus and with all small programs, proves what it can, and fuzzes for the rest of its time.
// Where all that runs on a stand-in, real_code.h checks a sample again.
namespace stridefuzz::fuzzers {

struct GateResult {
  /// The most harmful first.
  std::vector<repro::Finding> findings() const {
    return summary.findings_that_are(repro::Finding::Status::New);
  }
  std::uint64_t fired() const;
  /// Failures with the change that no clean process has shown again, alone or after the earlier cases.
  std::uint64_t unrepeated() const;
  bool has_reached(const oracle::WatchedLine& line) const { return summary.reached.contains(line.feedback); }

  oracle::TargetOptions target;  // With any library that the pass has turned out to need.
  repro::Summary summary;
  std::uint64_t replayed = 0;
  std::uint64_t varied = 0;
  std::uint64_t enumerated = 0;
  std::uint64_t solved = 0;  // Cases whose call the solver has chosen.
  std::uint64_t fuzzed = 0;
  // Programs that an engine pass has changed, with dynamic shapes.
  std::uint64_t proved = 0;
  std::uint64_t proved_for_all_sizes = 0;
  std::uint64_t unproved = 0;
  std::uint64_t built = 0;  // Cases that have met the change, and were checked with generated code.
  int bound = 0;            // Every enumerated program of up to so many statements was checked.

  struct VariationCounts {
    std::uint64_t checked = 0;
    std::uint64_t fired = 0;
  };
  std::map<std::string, VariationCounts> variations;  // By kind.
  std::vector<oracle::WatchedLine> watched;
  std::vector<std::string> swept;
  double seconds = 0;
  bool was_interrupted = false;
};

/// Reduces a failure on `target`, and writes its finding. `earlier` are the cases that may have set it off.
repro::Finding triage_for_the_gate(const CampaignOptions& options, const oracle::TargetOptions& target,
                                   const repro::Failure& failure, const repro::CheckedCases& earlier);

/// Goes on up to `most_findings` confirmed findings, or to the first. SIGINT or SIGTERM ends it in good
/// order.
GateResult run_gate(CampaignOptions options);

}  // namespace stridefuzz::fuzzers
