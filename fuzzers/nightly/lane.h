#pragma once

#include <string>
#include <vector>
#include "fuzzers/nightly/history.h"
#include "fuzzers/nightly/state_folder.h"

namespace stridefuzz::fuzzers {

/// One target in one night.
struct Lane {
  oracle::TargetOptions target;
  std::string key;  // From `key_of`.
  oracle::About about;
  std::vector<repro::Pattern> known;  // From --known.
  /// Of the marks that have no finding of their name. Each has its file for a cause.
  std::vector<repro::Pattern> marked;
  repro::Summary summary;  // Of its findings, only those that are known from --known, or flaky.
  double seconds = 0;
  int lost_shards = 0;
  std::vector<std::string> errors;
};

}  // namespace stridefuzz::fuzzers
