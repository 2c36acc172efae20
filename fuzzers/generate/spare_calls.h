#pragma once

#include "fuzzers/generate/inputs.h"

// More calls for what a case has compiled: other values, offsets, sizes and overlaps, which its guards may
// well accept. A compilation costs far more than a call, and only such a call can show that a guard is
// missing.
namespace stridefuzz::fuzzers {

/// Up to `count` calls that the case does not have yet. Eager may reject any.
std::vector<Block> spare_calls_for(Random& random, const Case& program, int count);

/// Adds those of a few that are valid, for a target that cannot be asked about each.
void add_spare_calls(Random& random, Case& program);

}  // namespace stridefuzz::fuzzers
