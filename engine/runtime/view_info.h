#pragma once

#include <torch/csrc/autograd/variable.h>

#include "engine/symbolic/shapes.h"
#include "engine/trace/history.h"

namespace stridefuzz::engine {

/// What autograd keeps of a view. With a `replay` it holds a function too, which autograd calls when the
/// caller later writes to the view or to its base.
torch::autograd::ViewInfo view_info(const at::Tensor& base, const ViewReplay& replay,
                                    const Valuation& values);

}  // namespace stridefuzz::engine
