#pragma once

#include "engine/ops/arguments.h"

namespace stridefuzz::engine {

/// The narrowest dtype that holds both.
DType promote(DType a, DType b);

/// The dtype in which operands meet. A tensor of rank 0, and still more a number, counts only
/// where it is of a higher kind (bool, integer, floating, complex) than the tensors with dims.
DType result_dtype(const Tracer& tracer, const Values& operands);

}  // namespace stridefuzz::engine
