#pragma once

#include "oracle/targets/options.h"
#include "repro/report/summary.h"

// What a gate learns from an FX pass itself, and from the files that come with it.
// stridefuzz/_passes/pass_seeds.py and seed_files.py do the reading.
namespace stridefuzz::fuzzers {

struct PassSeeds {
  std::vector<Case> cases;
  std::vector<std::string> named_operators;     // Of ATen.
  std::vector<std::string> inserted_operators;  // The user's own, which it puts into graphs.
  std::string library;                          // That defines those.
  std::vector<double> numbers;                  // In its source.
};

/// If the seeds call operators that the pass's file defines, that becomes one of the target's libraries.
PassSeeds seeds_of_pass(oracle::TargetOptions& target);

/// Checks the operators that the pass inserts against their schemas. It gives only the findings.
std::vector<repro::Finding> sweep_inserted_operators(const PassSeeds& seeds,
                                                     const oracle::TargetOptions& target, const Path& out);

/// A file of tests, or a saved `torch.export`, as opposed to one program.
bool holds_several_seeds(const Path& path);
std::vector<Case> seeds_in_file(const Path& path, const oracle::TargetOptions& target);

}  // namespace stridefuzz::fuzzers
