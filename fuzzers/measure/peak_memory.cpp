// The memory that tensors hold while a deep chain is trained, in eager and in the engine.

#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include "corpus/format/parse.h"
#include "engine/runtime/function.h"
#include "oracle/eager/configure.h"
#include "oracle/observe/observe.h"

namespace stridefuzz {
namespace {

constexpr int kElements = 1 << 18;

/// Each layer saves its input for the backward.
Case chain_of(int layers) {
  std::string text = "stridefuzz case 1\nfn(x):\n";
  for (int layer = 0; layer < layers; ++layer) text += "x = sin(x)\n";
  return parse_case(fmt::format("{}return x\ncall:\nx = tensor(float32, [{}], requires_grad=True)\nreturn x",
                                text, kElements));
}

/// In tensors of the input's size, beside the input and the tangent.
void measure(std::string_view name, const Case& program, const oracle::Callable& fn) {
  oracle::Tensors inputs = oracle::Frame().run(program.calls[0]);
  const at::Tensor tangent = inputs[0].new_ones({kElements});
  const auto held_now = [] {
    oracle::take_peak_tensor_bytes();
    return oracle::take_peak_tensor_bytes();
  };
  const std::size_t before = held_now();
  const auto tensors = [&](std::size_t bytes) {
    return static_cast<double>(bytes - before) / (kElements * sizeof(float));
  };

  const oracle::Tensors outputs = fn(inputs);
  const std::size_t forward_peak = oracle::take_peak_tensor_bytes();
  const std::size_t between = held_now();
  torch::autograd::backward(outputs, {tangent});
  const std::size_t peak = std::max(forward_peak, oracle::take_peak_tensor_bytes());
  fmt::print("| {} | {} | {:.0f} | {:.0f} |\n", program.fn.statements.size(), name, tensors(between),
             tensors(peak));
}

void run() {
  fmt::print("| Layers | Run by | Held after the forward | Peak |\n| --- | --- | --- | --- |\n");
  for (const int layers : {64, 256}) {
    const Case program = chain_of(layers);
    measure("eager", program, [&](oracle::Tensors& inputs) { return oracle::Frame(inputs).run(program.fn); });
    for (const auto& [name, recompute, donate] : {std::tuple{"engine, neither", false, false},
                                                  {"engine, donation", false, true},
                                                  {"engine, recomputation", true, false},
                                                  {"engine, both", true, true}}) {
      const engine::Options options{.recompute = recompute, .donate = donate};
      measure(name, program,
              engine::CompiledFunction(program.fn, false, options, engine::make_host_backend()));
    }
  }
}

}  // namespace
}  // namespace stridefuzz

int main() { stridefuzz::run(); }  // NOLINT(bugprone-exception-escape)
