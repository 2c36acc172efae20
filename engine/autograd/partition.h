#pragma once

#include "engine/autograd/backward.h"

namespace stridefuzz::engine {

/// Chooses, by minimum cut, the fewest bytes to save from which each backward can recompute the
/// private buffers that it reads, and moves that computation into it. All graphs are functional.
///
/// It saves values and not memory, so what the forward overwrites later is safe. It never
/// recomputes from memory that the caller can write, and never repeats a reduction.
void partition(Graph& forward, std::vector<Backward>& backwards);

}  // namespace stridefuzz::engine
