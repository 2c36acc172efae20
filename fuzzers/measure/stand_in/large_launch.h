#pragma once

#include <regex>
#include <string>
#include <string_view>

#include "support/text.h"

// The square product at its full size waits at a barrier 2^33 times, which would take over an hour on
// fibers. So the threads of a large launch are coroutines, and nothing checks that they meet at one barrier.
namespace stand_in {

inline constexpr std::string_view kTakingTurns = R"(
#include <coroutine>
struct Turns {
  struct promise_type {
    Turns get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> thread;
};
// The first thread of a block does the work of all.
template <typename Body>
static void take_turns(const Body& body) {
  if (threadIdx.x != 0) return;
  Turns turns[1024];
  for (unsigned i = 0; i < blockDim.x; ++i) turns[i] = body();
  for (bool is_running = true; is_running;) {
    is_running = false;
    for (unsigned i = 0; i < blockDim.x; ++i) {
      if (turns[i].thread.done()) continue;
      is_running = true;
      host_thread.thread = i;
      turns[i].thread.resume();
    }
  }
  for (unsigned i = 0; i < blockDim.x; ++i) turns[i].thread.destroy();
}
)";

/// The same CUDA text, with a coroutine as the body of each kernel that has barriers.
inline std::string with_coroutines(std::string_view cuda) {
  constexpr std::string_view kKernel = "__global__ void ";
  std::string text(kTakingTurns);
  for (std::size_t start = 0; (start = cuda.find(kKernel)) != std::string_view::npos;) {
    const std::size_t first = cuda.find("{\n", start) + 1;
    const std::size_t last = cuda.find("\n}", first);
    std::string body(cuda.substr(first, last - first));
    if (stridefuzz::contains(body, "__syncthreads")) {
      body = std::regex_replace(body, std::regex(R"(__syncthreads\(\))"), "co_await std::suspend_always()");
      body = "take_turns([=]() -> Turns {" + std::regex_replace(body, std::regex("return;"), "co_return;") +
             "});";
    }
    text.append(cuda.substr(0, first)).append(body);
    cuda.remove_prefix(last);
  }
  return text.append(cuda);
}

}  // namespace stand_in
