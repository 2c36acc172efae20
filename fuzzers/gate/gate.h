#pragma once

#include "fuzzers/campaign/campaign.h"

namespace stridefuzz::fuzzers {

struct GateResult {
  /// The one finding that stopped it, if any.
  std::optional<repro::Finding> finding() const;
  std::uint64_t fired() const;
  /// Failures with the change that no clean process has shown again, alone or after the earlier cases.
  std::uint64_t unrepeated() const;

  repro::Summary summary;
  std::uint64_t replayed = 0;
  std::uint64_t enumerated = 0;
  std::uint64_t fuzzed = 0;
  int bound = 0;  // Every enumerated program of up to so many statements was checked.
  std::vector<std::string> favourites;
  double seconds = 0;
  bool was_interrupted = false;
};

/// Replays the seeds and the project's corpus, enumerates small programs and then fuzzes, up to the first
/// confirmed finding. The first two steps get at most a third of the budget each. SIGINT or SIGTERM ends it
/// in good order.
GateResult run_gate(CampaignOptions options);

}  // namespace stridefuzz::fuzzers
