#include <ATen/core/Tensor.h>
#include <torch/csrc/autograd/autograd.h>
#include "corpus/format/parse.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/function.h"
#include "fuzzers/measure/speed.h"
#include "oracle/eager/frame.h"
#include "oracle/eager/tensors.h"
#include "oracle/targets/registry.h"
#include "support/process.h"

namespace stridefuzz::fuzzers::bench {
namespace {

/// The CPU microseconds of one `step`, at best of five tries of a tenth of a second or more.
double microseconds_of(const std::function<void()>& step) {
  double best = INFINITY;
  for (int tries = 0; tries < 5; ++tries) {
    const double start = cpu_seconds();
    double count = 0;
    for (int more = 1; cpu_seconds() - start < 0.1; count += more, more *= 2) {
      for (int i = 0; i < more; ++i) step();
    }
    best = std::min(best, (cpu_seconds() - start) / count * 1e6);
  }
  return best;
}

/// With `after` and the backward, but with nobody looking.
void run_in_eager(const Case& program) {
  for (const Block& call : program.calls) {
    oracle::Tensors handles = oracle::Frame().run(call);
    for (const at::Tensor& output : oracle::Frame(handles).run(program.fn)) handles.push_back(output);
    try {
      if (program.after) oracle::Frame(handles).run(*program.after);
      std::erase_if(handles,
                    [](const at::Tensor& handle) { return !oracle::has_grad_fn(handle).value_or(false); });
      oracle::Tensors tangents;
      for (const at::Tensor& root : handles) tangents.push_back(root.new_ones(root.sizes()));
      if (!handles.empty()) torch::autograd::backward(handles, tangents);
    } catch (const c10::Error&) {
      continue;  // A backward that `after` stops is part of such a case.
    }
  }
}

double compile_microseconds(int statements) {
  std::string text = "stridefuzz case 1\ndynamic\nfn(a, b):\n";
  for (int i = 0; i < statements / 4; ++i)
    text +=
        fmt::format("v = select.int(a, 0, {})\nadd_.Tensor(v, b)\nw = t(a)\nb = mul.Tensor(b, v)\n", i % 4);
  const Case program = parse_case(text + "return b\ncall:\nx = zeros([4, 6])\ny = zeros([6])\nreturn x, y");
  const oracle::Tensors arguments = oracle::Frame().run(program.calls[0]);
  const engine::Options options;
  return microseconds_of([&] {
    engine::CompiledFunction(program.fn, true, options, engine::make_interpreter()).compile_for(arguments);
  });
}

double guard_microseconds(int inputs) {
  std::string names = "x0";
  std::string slices;
  for (int i = 0; i < inputs; ++i) {
    if (i > 0) names += fmt::format(", x{}", i);
    slices += fmt::format("x{} = slice.Tensor(pool, 0, {}, {})\n", i, 2 * i, 2 * i + 3);
  }
  std::string writes;
  for (int i = 0; i < inputs; ++i) writes += fmt::format("add_.Scalar(x{}, 1)\n", i);
  const Case program = parse_case(
      fmt::format("stridefuzz case 1\ndynamic\nfn({0}):\n{1}call:\npool = zeros([{2}])\n{3}return {0}", names,
                  writes, 2 * inputs + 1, slices));
  const oracle::Tensors arguments = oracle::Frame().run(program.calls[0]);
  const engine::Options options;
  engine::CompiledFunction compiled(program.fn, true, options, engine::make_interpreter());
  compiled.compile_for(arguments);
  return microseconds_of([&] { compiled.compile_for(arguments); });
}

double row_write_microseconds(int rows) {
  const Case program =
      parse_case(fmt::format("stridefuzz case 1\nfn(a):\nv = select.int(a, 0, 1)\nadd_.Scalar(v, "
                             "1)\ncall:\nx = zeros([{}, 256])\nreturn x",
                             rows));
  const oracle::Tensors arguments = oracle::Frame().run(program.calls[0]);
  const engine::Options options;
  engine::CompiledFunction compiled(program.fn, false, options, engine::make_interpreter());
  compiled(arguments);
  return microseconds_of([&] { compiled(arguments); });
}

}  // namespace

void measure_check() {
  constexpr std::size_t kCases = 2000;
  const std::vector<Case> cases = valid_cases({}, kCases);
  const std::unique_ptr<oracle::Target> engine = oracle::make_target({});
  const double check = microseconds_of([&] {
    for (const Case& program : cases) oracle::check_case(*engine, program);
  });
  const double eager = microseconds_of([&] { std::ranges::for_each(cases, run_in_eager); });
  print_row("A whole check on `engine`, beside eager", check / kCases, eager / kCases, "µs", "at most 12");
}

void measure_scaling() {
  print_row("Compiling 1,000 statements, beside 100", compile_microseconds(1000), compile_microseconds(100),
            "µs", "at most 15");
  print_row("Guards for 1,000 aliased inputs, beside 100", guard_microseconds(1000), guard_microseconds(100),
            "µs", "at most 15");
  print_row("A write to one row of 40,000, beside one of 400", row_write_microseconds(40'000),
            row_write_microseconds(400), "µs", "at most 2");
}

}  // namespace stridefuzz::fuzzers::bench
