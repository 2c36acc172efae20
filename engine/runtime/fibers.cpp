#include "engine/runtime/fibers.h"

#include <ucontext.h>

#include <deque>
#include <memory>

#include "engine/runtime/backend.h"

namespace stridefuzz::engine {
namespace {

constexpr std::size_t kStackBytes = std::size_t{64} << 10;
constexpr int kFinished = 0;

struct Fiber {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(kStackBytes);
};

/// makecontext passes no pointer to a fiber, so the block that is running is found here.
struct Scheduler {
  ucontext_t home{};
  std::deque<Fiber> fibers;
  Fiber* running = nullptr;
  const std::function<void()>* body = nullptr;
  int stopped_at = kFinished;
};

Scheduler& scheduler() {
  thread_local Scheduler instance;
  return instance;
}

void fiber_main() {
  (*scheduler().body)();
  scheduler().stopped_at = kFinished;
}

}  // namespace

void wait_at_barrier(int place) {
  scheduler().stopped_at = place;
  swapcontext(&scheduler().running->context, &scheduler().home);
}

void run_block_on_fibers(std::span<const unsigned> threads, const std::function<void(unsigned)>& enter,
                         const std::function<void()>& body) {
  Scheduler& state = scheduler();
  state.body = &body;
  if (state.fibers.size() < threads.size()) state.fibers.resize(threads.size());
  for (std::size_t i = 0; i < threads.size(); ++i) {
    Fiber& fiber = state.fibers[i];
    getcontext(&fiber.context);
    fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = kStackBytes};
    fiber.context.uc_link = &state.home;
    makecontext(&fiber.context, fiber_main, 0);
  }
  for (int place = -1; place != kFinished;) {
    for (std::size_t i = 0; i < threads.size(); ++i) {
      state.running = &state.fibers[i];
      enter(threads[i]);
      swapcontext(&state.home, &state.running->context);
      if (i > 0 && state.stopped_at != place) throw KernelFault("some threads of a block miss a barrier");
      place = state.stopped_at;
    }
  }
}

}  // namespace stridefuzz::engine
