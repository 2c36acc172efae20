#pragma once

#include <functional>
#include <span>

namespace stridefuzz::engine {

/// Runs `body` once for each of `threads`, in that order, each on a stack of its own until it calls
/// `wait_at_barrier` or returns. `enter(thread)` is called whenever one is about to run.
/// Throws KernelFault if they do not all stop at the same place.
void run_block_on_fibers(std::span<const unsigned> threads, const std::function<void(unsigned)>& enter,
                         const std::function<void()>& body);

/// `place` tells barriers apart, and is positive.
void wait_at_barrier(int place);

}  // namespace stridefuzz::engine
