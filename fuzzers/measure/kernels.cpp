// What the kernels of ten aliasing workloads launch and move. With a folder and an architecture, such as
// sm_90, it also writes there what device_times.py needs to time them on a GPU.

#include <fmt/format.h>

#include "corpus/format/parse.h"
#include "engine/codegen/cuda.h"
#include "engine/runtime/backend.h"
#include "oracle/python/printer.h"
#include "oracle/targets/engine_target.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace stridefuzz {
namespace {

constexpr double kMatrixBytes = 4096.0 * 4096 * 4;

struct Workload {
  const char* name;
  bool is_contiguous;
  double least_matrices;  // What any implementation has to load and store.
  const char* fn;
  const char* call = "x = ones([4096, 4096]);y = ones([4096, 4096]);return x, y";
};

constexpr auto kWorkloads = std::to_array<Workload>({
    {"three writes in place", true, 3, "mul_.Tensor(a, 0.5);add_.Tensor(a, b);relu_(a)"},
    {"a write through a flat view", true, 3,
     "v = view(a, [-1]);mul_.Tensor(v, -1);c = add.Tensor(a, 1);return c, v"},
    {"a write to half of the rows", true, 2,
     "v = slice.Tensor(a, 0, 2048);neg_(v);w = slice.Tensor(b, 0, 0, 2048);neg_(w)"},
    {"two halves of one storage", true, 2, "sub_.Tensor(a, b);neg_(b)",
     "p = ones([4096, 4096]);x = slice.Tensor(p, 0, 0, 2048);y = slice.Tensor(p, 0, 2048);return x, y"},
    {"inputs that overlap, off by one", true, 2, "c = sub.Tensor(a, b);return c",
     "p = ones([16777216]);x = slice.Tensor(p, 0, 1);y = slice.Tensor(p, 0, 0, -1);return x, y"},
    {"a copy from a transposed view", false, 2, "v = t(b);copy_(a, v)"},
    {"a write to every other column", false, 1, "v = slice.Tensor(a, 1, 0, None, 2);neg_(v)"},
    {"a write, and the sums of rows", false, 2, "neg_(a);s = sum.dim_IntList(a, [1]);return s"},
    {"a write, and the sums of columns", false, 2, "neg_(a);s = sum.dim_IntList(a, [0]);return s"},
    {"a write to one row, and the whole sum", false, 1,
     "v = select.int(a, 0, 7);neg_(v);s = sum(a);return s"},
});

/// What loads and stores name, whatever a cache may save. The parts of a split reduction are too few to
/// count.
double bytes_moved(const engine::Schedule& schedule) {
  std::int64_t bytes = 0;
  for (const engine::Step& step : schedule.steps) {
    if (step.copy) bytes += 2 * schedule.buffers[step.copy->to].bytes.hint();
    for (const engine::Node& node : step.body)
      bytes += node.is_access() ? node.layout.elements().hint() * element_size(node.dtype) : 0;
  }
  return static_cast<double>(bytes);
}

Json plan_of(const engine::Executable& executable) {
  Json plan{{"buffers", Json::array()}, {"launches", Json::array()}};
  for (const engine::Buffer& buffer : executable.buffers) plan["buffers"].push_back(buffer.bytes.hint());
  for (const auto& [copy, launch] : executable.steps) {
    if (copy) throw Error("a workload copies a whole buffer");
    const engine::Grid grid = engine::grid_for(launch.kernel, launch.elements.hint());
    Ints scalars;
    for (const engine::SymInt scalar : launch.scalars) scalars.push_back(scalar.hint());
    plan["launches"].push_back({{"name", engine::print_cuda(launch.kernel).name},
                                {"blocks", grid.blocks},
                                {"threads", grid.threads},
                                {"buffers", launch.buffers},
                                {"scalars", scalars}});
  }
  return plan;
}

void run(const Path& folder, const std::string& architecture) {
  fmt::print("| Workload | Kernels | MB moved | At least |\n| --- | --: | --: | --: |\n");
  for (const Workload& workload : kWorkloads) {
    const Case program = parse_case(replace_all(
        fmt::format("stridefuzz case 1;fn(a, b):;{};call:;{}", workload.fn, workload.call), ";", "\n"));
    double moved = 0;
    const auto observe = [&](std::string_view, std::string_view, const engine::Module& module) {
      moved = bytes_moved(module.schedule);
    };
    const auto compiled = oracle::compile_case(program, {.observe = observe}).at(0);
    const double least = workload.least_matrices * kMatrixBytes;
    fmt::print("| {} | {} | {:.0f} | {:.0f} |\n", workload.name, compiled->forward.steps.size(), moved / 1e6,
               least / 1e6);
    if (folder.empty()) continue;

    const Path stem = folder / std::to_string(&workload - kWorkloads.data());
    Json plan = plan_of(compiled->forward);
    plan.update({{"name", workload.name}, {"is_contiguous", workload.is_contiguous}, {"least_bytes", least}});
    write_file(stem.string() + ".json", dump(plan));
    write_file(stem.string() + ".py", oracle::print_python(program, "cuda"));
    write_file(stem.string() + ".cubin",
               engine::compile_to_cubin(engine::print_cuda({&compiled->forward}, program.fn), architecture));
  }
}

}  // namespace
}  // namespace stridefuzz

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) { stridefuzz::run(argc > 2 ? argv[1] : "", argc > 2 ? argv[2] : ""); }
