#pragma once

#include "fuzzers/campaign/campaign.h"

namespace stridefuzz::fuzzers {

struct GateResult {
  /// The one finding that stopped it, if any.
  std::optional<repro::Finding> finding() const;
  std::uint64_t fired() const;

  repro::Summary summary;
  std::uint64_t replayed = 0;
  std::uint64_t enumerated = 0;
  std::uint64_t fuzzed = 0;
  int bound = 0;  // Every enumerated program of up to so many statements was checked.
  std::vector<std::string> favourites;
  double seconds = 0;
};

/// Replays the seeds and the project's corpus, enumerates small programs and then fuzzes, up to the first
/// confirmed finding. The first two steps get at most a third of the budget each.
GateResult run_gate(CampaignOptions options);

}  // namespace stridefuzz::fuzzers
