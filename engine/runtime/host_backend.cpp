#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "engine/runtime/backend.h"
#include "engine/runtime/fibers.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/process.h"
#include "support/shared_library.h"
#include "support/text.h"

namespace stridefuzz::engine {
namespace {

constexpr std::string_view kShim =
#include "engine/runtime/host_shim.cuh.inc"
    ;

/// As in host_shim.cuh.
struct HostThread {
  unsigned thread, block, block_size;
  void (*wait_at_barrier)(int line) = engine::wait_at_barrier;
  std::uint16_t (*encode)(float, bool) = [](float value, bool brain) {
    return half_bits(value, brain ? DType::BFloat16 : DType::Float16);
  };
  float (*decode)(std::uint16_t, bool) = [](std::uint16_t bits, bool brain) {
    return half_value(bits, brain ? DType::BFloat16 : DType::Float16);
  };
};

std::string host_compiler() {
  if (const char* chosen = std::getenv("STRIDEFUZZ_HOST_CXX")) return chosen;
  return access(STRIDEFUZZ_BUILD_CXX, X_OK) == 0 ? STRIDEFUZZ_BUILD_CXX : "c++";
}

/// A function that calls the kernel on an array of arguments, as a CUDA launch does.
std::string entry_point(const KernelSource& source) {
  const std::size_t open = source.text.find('(') + 1;
  std::vector<std::string> arguments;
  for (const std::string_view parameter :
       split(std::string_view(source.text).substr(open, source.text.find(')') - open), ", ")) {
    arguments.push_back(
        fmt::format("*({}*)a[{}]", parameter.substr(0, parameter.rfind(' ')), arguments.size()));
  }
  return fmt::format("extern \"C\" void enter_{0}(void** a) {{ {0}({1}); }}\n", source.name,
                     fmt::join(arguments, ", "));
}

class Host : public HostBackend {
 public:
  void prepare(const std::vector<KernelSource>& kernels) override {
    // Small kernels come again and again, so they are kept for some batches.
    constexpr std::size_t kMostKept = 50'000;
    if (built_.size() > kMostKept) built_.clear();
    std::vector<KernelSource> missing;
    std::ranges::copy_if(kernels, std::back_inserter(missing),
                         [&](const KernelSource& source) { return !built_.contains(source.name); });
    if (!missing.empty()) build(missing);
  }

  void run(const Executable& executable, const Valuation& values, std::span<const Memory> memory) override {
    for (const auto& [copy, launch] : executable.steps) {
      if (!copy) {
        run(launch, values, memory);
      } else if (memory[copy->to].bytes > 0) {
        std::memcpy(memory[copy->to].data, memory[copy->from].data, memory[copy->to].bytes);
      }
    }
  }

 private:
  void build(const std::vector<KernelSource>& kernels) {
    std::string text = std::string(kShim).append(cuda_prelude());
    std::set<std::string> names;
    for (const KernelSource& source : kernels) {
      if (names.insert(source.name).second) text += source.text + entry_point(source);
    }
    const TemporaryFolder folder;
    const Path source = folder.path() / "kernels.cpp";
    const Path library = folder.path() / "kernels.so";
    write_file(source, text);
    // A device fuses a product with a sum wherever it may, so the host is to do that too.
    const char* const fused = __builtin_cpu_supports("fma") ? "-mfma" : "-mno-fma";
    const auto compiler = Child::program({host_compiler(), "-std=c++17", "-O0", fused, "-ffp-contract=fast",
                                          "-w", "-fPIC", "-shared", "-nostdlib", "-o", library, source});
    const int status = compiler->finish(600);
    if (status == 1 && contains(compiler->output(), "kernels.cpp:"))
      throw Error("the generated code does not compile: {}", compiler->output());
    if (status != 0) {
      throw EnvironmentError("the host compiler {} (STRIDEFUZZ_HOST_CXX names another): {}",
                             compiler->ending(), compiler->output());
    }
    const SharedLibrary loaded(library);
    for (const std::string& name : names) built_.insert_or_assign(name, loaded);
  }

  void run(const Launch& launch, const Valuation& values, std::span<const Memory> memory) {
    const KernelSource source = print_cuda(launch.kernel);
    if (!built_.contains(source.name)) build({source});
    const SharedLibrary& library = built_.at(source.name);
    auto* const entry = library.find<void(void**)>("enter_" + source.name);
    HostThread& current = *library.find<HostThread>("host_thread");

    LaunchArguments arguments(
        launch, values, [&](int buffer) { return reinterpret_cast<std::int64_t>(memory[buffer].data); });
    const Grid grid = grid_for(launch.kernel, values(launch.elements));
    std::vector<unsigned> threads(grid.threads);
    std::iota(threads.begin(), threads.end(), 0);
    if (descending) std::ranges::reverse(threads);

    for (std::int64_t i = 0; i < grid.blocks; ++i) {
      current = {0, static_cast<unsigned>(descending ? grid.blocks - 1 - i : i),
                 static_cast<unsigned>(grid.threads)};
      if (launch.kernel.shared) {
        run_block_on_fibers(
            threads, [&](unsigned thread) { current.thread = thread; },
            [&] { entry(arguments.addresses()); });
        continue;
      }
      for (const unsigned thread : threads) {
        current.thread = thread;
        entry(arguments.addresses());
      }
    }
  }

  std::map<std::string, SharedLibrary> built_;
};

}  // namespace

std::shared_ptr<HostBackend> make_host_backend() { return std::make_shared<Host>(); }

}  // namespace stridefuzz::engine
