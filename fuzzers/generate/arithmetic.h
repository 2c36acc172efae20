#pragma once

#include "fuzzers/generate/builder.h"

// Programs for a code generator: plain tensors at sizes that vectorize, and a few operators that fuse.
namespace stridefuzz::fuzzers {

/// At or next to a multiple of a vector's width, so that a loop has a body and mostly a tail.
inline std::int64_t any_vector_size(Random& random) {
  return random.one_of({8, 16, 17, 19, 32, 33, 35, 37, 67});
}

/// A chain of index arithmetic, or of pointwise operators, that may end in a reduction.
Case arithmetic_case(Random& random, const Policy& policy, bool dynamic);

/// A pointwise operator or a reduction, which a compiler would fuse with what has made `x`.
Var any_consumer_of(ProgramBuilder& b, Var x);

}  // namespace stridefuzz::fuzzers
