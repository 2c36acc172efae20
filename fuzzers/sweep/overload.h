#pragma once

#include <string>
#include <vector>

#include "oracle/targets/target.h"

namespace stridefuzz::fuzzers {

/// What the sweep learns of one overload.
struct Swept {
  struct Failure {
    std::string text;  // Of the plainest case that shows it.
    oracle::Mismatch mismatch;
  };

  std::string op;
  std::size_t valid_calls = 0;
  bool is_left_out = false;
  std::string reason;             // Why there was no valid call.
  std::vector<Failure> failures;  // The worst for each check.
};

/// Searches for valid calls and checks their variants, in child processes that it outlives.
Swept sweep_overload(const std::string& op, const oracle::TargetOptions& target, std::uint64_t seed);

}  // namespace stridefuzz::fuzzers
