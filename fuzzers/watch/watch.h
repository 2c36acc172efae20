#pragma once

#include "fuzzers/watch/records.h"
#include "repro/report/summary.h"

namespace stridefuzz::fuzzers {

struct WatchOptions {
  std::vector<std::string> command;
  oracle::TargetOptions
      target;  // What the checks are to demand. With `has_a_target`, each graph runs on it too.
  bool has_a_target = false;
  Path out;
  Path seeds;  // Where to save the graphs, if anywhere.
};

struct Watched {
  int status = 0;  // The command's.
  Records records;
  repro::Summary summary;
  std::vector<std::pair<SavedGraph, oracle::Verdict>> on_the_target;
};

/// Runs the command, and writes a finding for each cause.
Watched watch(const WatchOptions& options);

}  // namespace stridefuzz::fuzzers
