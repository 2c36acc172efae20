#pragma once

#include <functional>

#include "oracle/validity/precise_run.h"

// Which elements of a result an element of an operand can reach. Where that is not known, it reaches all.
namespace stridefuzz::oracle {

/// Whether an element of an operand is one of those in question.
using Pick = std::function<bool(const Operand& operand, std::size_t element)>;

/// Gives `mark` to each element of the results that a picked element reaches.
void spread(const Invocation& call, const Pick& is_picked, Mark mark, Operands& results);

/// The excuses of the operands that decide an index, a size, a number, or whether the operator raises.
/// No mark on the results can stand for that.
Mark excuses_that_decide(const Invocation& call, const Stack& returned);

Ints sizes_of(const Operand& operand);
/// For each element of a tensor of `to` sizes, the logical index in one of `from` sizes that is broadcast to
/// it.
Ints broadcast_indices(const Ints& from, const Ints& to);
/// `sizes`, with 1 for each dim that the call names. A call that names none means all.
Ints sizes_across_rows(const Operator& op, const Stack& arguments, Ints sizes);

}  // namespace stridefuzz::oracle
