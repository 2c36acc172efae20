#pragma once

#include "oracle/validity/precise_run.h"

// Bounds each element of a result that is not exact. The bound has two terms:
//
// - What the operands bring. The operator is run in float64 with each operand at either end of its own bound.
// - What it adds itself. Each side may be a few roundings from the float64 result, or as far as eager is.
//   Where terms can cancel, the roundings are relative to the terms. Their size is measured by more runs on
//   slightly moved operands.
//
// So it needs no derivative, and no rule for a new operator.
namespace stridefuzz::oracle {

/// Sets the `errors` of each result. It gives kOverflow to an element where the digits that are kept decide
/// whether it is finite. Throws IllDefined if an operand's bound takes in a pole.
void bound_errors(const Invocation& call, Operands& results, Subnormals subnormals);

}  // namespace stridefuzz::oracle
