#pragma once

#include "fuzzers/generate/builder.h"

// What only a GPU's code generator does: reductions and scans across blocks, sorts, atomics, kernels that are
// joined, and users' own kernels.
namespace stridefuzz::fuzzers {

/// Statements that make one such kernel of `x`, and observe what it computes.
void add_gpu_kernel(ProgramBuilder& b, Var x);

/// A helper that Python spells as a user's Triton kernel, on views of tensors that are in use.
void add_users_kernel(ProgramBuilder& b);

/// Lowers some of Inductor's thresholds, so that small tensors get the kernels of large ones. It may also add
/// a call whose tensors are not aligned.
void add_gpu_surroundings(Random& random, Case& program);

}  // namespace stridefuzz::fuzzers
