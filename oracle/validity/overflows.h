#pragma once

#include "oracle/validity/precise_run.h"

// Where two right formulas differ on an overflow or an infinity. These give kOverflow to the elements in
// question. rounding.h marks those for which only a run in float64 can tell.
namespace stridefuzz::oracle {

void mark_overflows(const Invocation& call, Operands& results);

/// A derivative has many formulas, and the zero that it divides by has no fixed sign. So a backward leaves
/// every infinity open.
void mark_infinite_gradients(const Invocation& call, Operands& results);

/// An infinity, or a complex number that is not finite.
bool is_infinite(const Elements& elements, std::size_t index);

}  // namespace stridefuzz::oracle
