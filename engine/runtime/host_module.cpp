#include "engine/runtime/host_module.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "engine/runtime/backend.h"
#include "engine/runtime/fibers.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::engine {
namespace {

constexpr std::string_view kShim =
#include "engine/runtime/host_shim.cuh.inc"
    ;

/// As in host_shim.cuh.
struct HostThread {
  unsigned thread, block, block_size;
  bool has_trapped = false;
  void (*wait_at_barrier)(int line) = engine::wait_at_barrier;
  std::uint16_t (*encode)(float, bool) = [](float value, bool is_bfloat16) {
    return half_bits(value, is_bfloat16 ? DType::BFloat16 : DType::Float16);
  };
  float (*decode)(std::uint16_t, bool) = [](std::uint16_t bits, bool is_bfloat16) {
    return half_value(bits, is_bfloat16 ? DType::BFloat16 : DType::Float16);
  };
};

std::string host_compiler() {
  if (const char* chosen = std::getenv("STRIDEFUZZ_HOST_CXX")) return chosen;
  return access(STRIDEFUZZ_BUILD_CXX, X_OK) == 0 ? STRIDEFUZZ_BUILD_CXX : "c++";
}

/// For a kernel from its name on: a function that calls it on an array of arguments, as a CUDA launch does,
/// and whether it has barriers.
std::string entry_point(std::string_view kernel) {
  const std::size_t open = kernel.find('(');
  std::vector<std::string> arguments;
  for (const std::string_view parameter : split(kernel.substr(open + 1, kernel.find(')') - open - 1), ", ")) {
    arguments.push_back(
        fmt::format("*({}*)a[{}]", parameter.substr(0, parameter.rfind(' ')), arguments.size()));
  }
  return fmt::format("extern \"C\" {{ void enter_{0}(void** a) {{ {0}({1}); }} bool waits_{0} = {2}; }}\n",
                     kernel.substr(0, open), fmt::join(arguments, ", "), contains(kernel, "__syncthreads"));
}

SharedLibrary build(std::string_view cuda, const char* level, const char* standard) {
  std::string text = std::string(kShim).append(cuda).append("\n");
  const std::vector<std::string_view> pieces = split(cuda, "__global__ void ");
  for (const std::string_view kernel : std::span(pieces).subspan(1)) text += entry_point(kernel);
  const TemporaryFolder folder;
  const Path source = folder.path() / "kernels.cpp";
  const Path library = folder.path() / "kernels.so";
  write_file(source, text);
  // A device fuses a product with a sum wherever it may, so the host is to do that too.
  const char* const fused = __builtin_cpu_supports("fma") ? "-mfma" : "-mno-fma";
  const auto compiler = Child::program({host_compiler(), standard, level, fused, "-ffp-contract=fast", "-w",
                                        "-fPIC", "-shared", "-nostdlib", "-o", library, source});
  const int status = compiler->finish(600);
  if (status == 1 && contains(compiler->output(), "kernels.cpp:"))
    throw Error("the generated code does not compile: {}", compiler->output());
  if (status != 0) {
    throw EnvironmentError("the host compiler {} (STRIDEFUZZ_HOST_CXX names another): {}", compiler->ending(),
                           compiler->output());
  }
  return SharedLibrary(library);
}

}  // namespace

HostModule::HostModule(std::string_view cuda, const char* level, const char* standard)
    : library_(build(cuda, level, standard)) {}

void HostModule::launch(const std::string& kernel, const Grid& grid, void** arguments,
                        bool descending) const {
  auto* const entry = library_.find<void(void**)>("enter_" + kernel);
  const bool has_barriers = *library_.find<bool>("waits_" + kernel);
  HostThread& current = *library_.find<HostThread>("host_thread");
  std::vector<unsigned> threads(grid.threads);
  std::iota(threads.begin(), threads.end(), 0);
  if (descending) std::ranges::reverse(threads);

  for (std::int64_t i = 0; i < grid.blocks; ++i) {
    current = {0, static_cast<unsigned>(descending ? grid.blocks - 1 - i : i),
               static_cast<unsigned>(grid.threads)};
    if (has_barriers) {
      run_block_on_fibers(
          threads, [&](unsigned thread) { current.thread = thread; }, [&] { entry(arguments); });
    } else {
      for (const unsigned thread : threads) {
        current.thread = thread;
        entry(arguments);
      }
    }
    if (current.has_trapped) throw KernelFault("an index is out of bounds");
  }
}

}  // namespace stridefuzz::engine
