#pragma once

#include "fuzzers/generate/policy.h"
#include "repro/summary.h"

namespace stridefuzz::fuzzers {

struct CampaignOptions {
  oracle::TargetOptions target;
  oracle::TargetFactory make_target = oracle::make_target;
  Filter filter;
  double seconds = 60;
  std::uint64_t runs = 0;  // If set, it replaces `seconds`.
  std::uint64_t seed = 0;
  int jobs = 1;
  std::size_t most_findings = 0;  // Stops after so many, if set.
  bool guided = true;  // Otherwise every case is generated afresh, and none is chosen over another.

  Path out = "stridefuzz-out";
  std::vector<Case> seeds;
  std::vector<Case> parents;  // Seeds that have been checked already, and are there to be mutated.
  Path corpus;  // If set, cases that reached something new are read from and added to this folder.
  Path known;
  Path causes;  // If set, the file of a repro::Causes that the campaign starts from and adds to.
  std::vector<std::uint64_t> reached;  // Feedback that earlier campaigns have had.

  /// About once a second, and whenever there is a new finding.
  std::function<void(const repro::Summary&, double seconds)> on_progress;
};

/// Runs the workers and outlives their crashes. SIGINT or SIGTERM ends it early, in good order.
repro::Summary run_campaign(const CampaignOptions& options);

/// Whether this build can guide a campaign by the engine's coverage.
bool has_libfuzzer();

}  // namespace stridefuzz::fuzzers
