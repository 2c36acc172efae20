#pragma once

#include <functional>
#include <string>
#include <vector>
#include "fuzzers/nightly/cluster.h"

namespace stridefuzz::fuzzers {

struct NightOptions {
  Path state;
  std::vector<oracle::TargetOptions> targets;
  std::vector<std::string> other_pythons;  // The findings of torch targets are replayed with these too.
  Filter filter;
  std::vector<Path> known;
  bool trusts_the_state = false;  // To have only Python that may run.
  double seconds = 3600;
  std::uint64_t runs = 0;  // For each target. If set, it replaces `seconds`.
  double shard_seconds = 600;
  std::uint64_t seed = 0;
  int jobs = 1;
  RayOptions ray;  // Unless it has no address.

  /// Hears of a finding only once it is on the disk.
  std::function<void(const std::string&)> say;
  std::function<void(const repro::Summary&)>
      on_progress;  // Of the present shard, if that is on this machine.
};

/// Replays, fuzzes, prunes and writes the report. Returns what report.json has.
Json run_night(const NightOptions& options);

}  // namespace stridefuzz::fuzzers
