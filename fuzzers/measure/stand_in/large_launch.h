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

/// `kernel` lacks its closing brace, and so does the result. The coroutine is no lambda, since g++ 12 cannot
/// name the parts of one inside an extern "C" function.
inline std::string as_a_coroutine(const std::string& kernel) {
  const auto replaced = [](const std::string& text, const char* pattern, const char* by) {
    return std::regex_replace(text, std::regex(pattern), by);
  };
  std::smatch head;
  std::regex_search(kernel, head, std::regex(R"((\w+)\((.*)\) \{)"));
  const std::string thread = "thread_of_" + head.str(1);
  const std::string arguments = replaced(head.str(2), R"([^,]* (\w+))", "$1");
  const std::string body = replaced(replaced(head.suffix(), "return;", "co_return;"), R"(__syncthreads\(\))",
                                    "co_await std::suspend_always()");
  return "static Turns " + thread + "(" + head.str(2) + ") {" + body + "}\n" + head.prefix().str() +
         head.str() + "take_turns([=] { return " + thread + "(" + arguments + "); });";
}

/// The same CUDA text, with a coroutine for each kernel that has barriers.
inline std::string with_coroutines(std::string_view cuda) {
  std::string text(kTakingTurns);
  for (std::size_t start = 0; (start = cuda.find("extern \"C\" __global__")) != std::string_view::npos;) {
    const std::size_t end = cuda.find("\n}", start);
    const std::string kernel(cuda.substr(start, end - start));
    text.append(cuda.substr(0, start))
        .append(stridefuzz::contains(kernel, "__syncthreads") ? as_a_coroutine(kernel) : kernel);
    cuda.remove_prefix(end);
  }
  return text.append(cuda);
}

}  // namespace stand_in
