#pragma once

#include "oracle/validity/precise_run.h"

// IEEE 754 fixes the sign of a zero for copies, casts and the basic operations, if it is fixed for their
// operands. It does not for a sum in an open order, for the larger of two zeros, or for a function that has
// several formulas.
namespace stridefuzz::oracle {

/// Gives kOpenSign to the results' zeros whose sign is not fixed.
void mark_open_signs(const Invocation& call, Operands& results);

bool has_a_zero_of_open_sign(const Operand& operand);

/// Throws IllDefined if a divisor is a zero of open sign.
void check_signs_of_divisors(const Invocation& call);

/// As `Elements::has_fixed_sign`, for elements that have their tolerance.
std::vector<bool> fixed_signs(const Elements& elements, const Marks& marks);

}  // namespace stridefuzz::oracle
