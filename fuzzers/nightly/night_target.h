#pragma once

#include <string>
#include <vector>
#include "fuzzers/nightly/history.h"
#include "fuzzers/nightly/state_folder.h"

namespace stridefuzz::fuzzers {

/// One target, with what the night has learned of it so far.
struct NightTarget {
  oracle::TargetOptions options;
  std::string key;  // From `key_of`.
  oracle::About about;
  std::vector<repro::Cause> known;  // From --known.
  /// From marks whose finding is not in the state. The `id` of each is the mark's file.
  std::vector<repro::Cause> marked;
  repro::Summary summary;  // Of its findings, only those that are known from --known, or flaky.
  double seconds = 0;
  int lost_shards = 0;
  std::vector<std::string> errors;
};

}  // namespace stridefuzz::fuzzers
