#pragma once

#include "repro/report/summary.h"

namespace stridefuzz::fuzzers {

struct Replayed {
  Path path;
  oracle::Verdict verdict;
  std::string known_as;                        // The file in --known whose cause it has.
  oracle::PythonProgram::Variation variation;  // Empty for the program as it is.
  oracle::Divergence divergence;
};

struct Replay {
  repro::Summary summary;  // Each failing file is one finding.
  std::vector<Replayed> files;
  std::vector<std::string> errors;  // One for each file that is no case or program.
};

/// --vary
struct Varying {
  std::uint64_t count = 0;
  std::uint64_t seed = 1;
};

/// A target that does not take a Python program as it is gets its import.
/// `on_file` hears of each result as it comes.
Replay replay(const std::vector<Path>& paths, const oracle::TargetOptions& target,
              const std::vector<Path>& known = {}, const std::function<void(const Replayed&)>& on_file = {},
              const Varying& varying = {});

}  // namespace stridefuzz::fuzzers
