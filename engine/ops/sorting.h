#pragma once

#include "engine/trace/emitter.h"

namespace stridefuzz::engine {

/// For each place along `dim`, the index of the element that a stable sort puts there. NaN is the largest.
Ref sorted_order(Emitter& emit, const Ref& keys, int dim, bool descending);

}  // namespace stridefuzz::engine
