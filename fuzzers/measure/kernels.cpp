// What the kernels of each workload do, as the interpreter counts it.

#include <fmt/format.h>

#include "engine/runtime/function.h"
#include "fuzzers/measure/workloads.h"
#include "oracle/eager/frame.h"

namespace stridefuzz {
namespace {

constexpr std::int64_t kSide = 256;

void print_row(const Workload& workload) {
  const Case program = workload.program(kSide);
  const engine::Options options;
  engine::KernelCounts counts;
  engine::CompiledFunction compiled(program.fn, false, options, engine::make_interpreter(&counts));
  compiled(oracle::arguments_of_call(program, 0));
  const auto ratio = [](std::int64_t count, auto whole) {
    return static_cast<double>(count) / static_cast<double>(whole);
  };
  fmt::print("| {} | {} | {:.1f} | {} | {} | {:.0f}% |\n", workload.name,
             compiled.compilations()[0]->forward.steps.size(),
             ratio(counts.bytes, workload.least_bytes(kSide)), counts.loads, counts.barriers,
             100 * ratio(counts.idle_threads, counts.threads));
}

}  // namespace
}  // namespace stridefuzz

// NOLINTNEXTLINE(bugprone-exception-escape)
int main() {
  fmt::print(
      "| Workload | Kernels | Bytes, over the least | Global loads | Barriers | Idle threads |\n| --- | --: "
      "| --: | --: | --: | --: |\n");
  for (const stridefuzz::Workload& workload : stridefuzz::workloads()) stridefuzz::print_row(workload);
}
