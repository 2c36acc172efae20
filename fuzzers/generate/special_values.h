#pragma once

#include "fuzzers/generate/policy.h"
#include "fuzzers/generate/random.h"

// NaN, infinities, both zeros, tiny and huge floats, the ends of each integer type, ties, and data that is
// all negative or all equal. Other values cost a hundredth of a compilation.
namespace stridefuzz::fuzzers {

/// A constant for an operator on tensors of that dtype.
Expr special_number(Random& random, DType dtype);

/// Gives the tensors of a call one kind of special data. Their layouts stay, so the guards accept it.
void give_special_values(Random& random, Block& call);

/// Adds up to `count` spare calls, each with another kind. All are valid, and have results that can be
/// compared.
void add_special_calls(Random& random, Case& program, int count);

}  // namespace stridefuzz::fuzzers
