#pragma once

#include "oracle/eager/frame.h"
#include "oracle/validity/exactness.h"

// A rounded value may decide a comparison, an index or an integer, as long as every value within its bound
// would decide it the same way. These throw IllDefined where the margin is within the bound.
namespace stridefuzz::oracle {

/// For an operator with a result of dtype `result` that does not follow its operands continuously.
void check_margins(const Operator& op, const Stack& arguments, const Operands& operands, DType result);

/// For `amax` and its like, whose gradient goes to the elements that win.
void check_winner(const Operator& op, const Stack& arguments, const Operand& operand);

/// For any operator.
void check_distance_from_poles(std::string_view family, const Operands& operands);

}  // namespace stridefuzz::oracle
