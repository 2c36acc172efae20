// engine_times FOLDER [SIDE]   Checks and times each workload on tensors that live on the GPU, and leaves in
//                              FOLDER what device_times.py needs to time eager and Inductor beside it.

#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <iostream>

#include "engine/runtime/function.h"
#include "fuzzers/measure/workloads.h"
#include "oracle/eager/devices.h"
#include "oracle/printer/printer.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/json.h"
#include "support/process.h"

namespace stridefuzz {
namespace {

using oracle::copies_on;
using oracle::first_gpu;
using oracle::Tensors;

/// Times as device_times.py does. Reading a large tensor first empties the cache, and keeps the GPU busy
/// while the host checks guards and launches.
class Stopwatch {
 public:
  Stopwatch(const std::shared_ptr<engine::Backend>& backend, std::int64_t side)
      : stream_(c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(first_gpu())),
        program_(Workload{.fn = "m = amax(a);return m"}.program(side)),
        read_(program_.fn, false, options_, backend),
        ballast_{ballast(side), ballast(1)} {
    read_(ballast_);  // This compiles it.
  }

  /// The median of 30 rounds, or of as many as begin within a second.
  double microseconds(const std::function<void()>& step) {
    std::vector<double> times;
    for (const double end_of_time = now_seconds() + 1;
         times.empty() || (times.size() < 30 && now_seconds() < end_of_time);) {
      c10::Event start(c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT);
      c10::Event end(c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT);
      read_(ballast_);
      read_(ballast_);
      start.record(stream_);
      step();
      end.record(stream_);
      end.synchronize();
      times.push_back(start.elapsedTime(end) * 1000);
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

 private:
  c10::Stream stream_;
  Case program_;
  engine::Options options_;
  engine::CompiledFunction read_;
  Tensors ballast_;
};

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void time_workloads(const Path& folder, std::int64_t side) {
  const std::shared_ptr<engine::Backend> backend = engine::make_cuda_backend();
  oracle::start_cuda_eager();
  const engine::Options options;
  Stopwatch stopwatch(backend, side);
  Json rows = Json::array();
  for (const Workload& workload : workloads()) {
    const Case program = workload.program(side);
    const Tensors on_host = oracle::arguments_of_call(program, 0);
    for (const at::Tensor& input : on_host) input.uniform_(0.5, 1);
    const Tensors on_device = copies_on(first_gpu(), on_host);
    engine::CompiledFunction compiled(program.fn, false, options, backend);
    const Tensors actual = copies_on(c10::kCPU, joined(on_device, compiled(on_device)));
    const Tensors expected = joined(on_host, oracle::Frame(on_host).run(program.fn));
    if (!std::ranges::equal(actual, expected, [](const at::Tensor& a, const at::Tensor& b) {
          return a.allclose(b, 1e-3, 1e-5);
        }))
      throw Error("{}: the engine differs from eager", workload.name);

    const std::string script = fmt::format("workload{}.py", rows.size());
    write_file(folder / script, oracle::print_python(program, "cuda"));
    rows.push_back({{"name", workload.name},
                    {"program", script},
                    {"is_contiguous", workload.is_contiguous},
                    {"least_bytes", workload.least_bytes(side)},
                    {"microseconds", stopwatch.microseconds([&] { compiled(on_device); })}});
    write_file(folder / "engine.json", dump({{"side", side}, {"workloads", rows}}));
  }
  fmt::print("{} workloads agree with eager on the {}.\n", rows.size(), backend->device());
}

}  // namespace
}  // namespace stridefuzz

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  stridefuzz::time_workloads(arguments.at(0),
                             arguments.size() > 1 ? std::stoll(arguments[1]) : stridefuzz::kFullSide);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
