#pragma once

#include <functional>

#include "fuzzers/sweep/overload.h"
#include "repro/report/summary.h"
#include "support/files.h"

namespace stridefuzz::fuzzers {

struct SweepOptions {
  oracle::TargetOptions target;
  std::vector<std::string> operators;  // Overloads.
  std::uint64_t seed = 1;
  int jobs = 1;
  Path out;
  std::function<void(std::size_t done)> on_progress;
};

struct Sweep {
  repro::Summary summary;        // Each overload is one case.
  std::vector<Swept> unreached;  // Those without a valid call.
  bool is_complete = true;       // SIGINT or SIGTERM ends it early, in good order.
};

/// All operators of the user's libraries if there are any, and otherwise ATen's that write or view.
std::vector<std::string> operators_to_sweep();

/// Leaves each group of related failures as a finding in `out`.
Sweep run_sweep(const SweepOptions& options);

}  // namespace stridefuzz::fuzzers
