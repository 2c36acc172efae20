#include "engine/runtime/host_module.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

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

struct HostKernel {
  void* address;
  void (*call)(void* address, void** arguments);
  bool has_barriers;
};

std::string host_compiler() {
  if (const char* chosen = std::getenv("STRIDEFUZZ_HOST_CXX")) return chosen;
  return access(STRIDEFUZZ_BUILD_CXX, X_OK) == 0 ? STRIDEFUZZ_BUILD_CXX : "c++";
}

/// For each kernel, a HostKernel. Those whose parameters differ only in what they point to share the function
/// that calls them, since the compiler takes as long for that as for a kernel.
std::string entry_points(std::string_view cuda) {
  std::map<std::string, std::size_t> callers;
  std::string text;
  for (const std::string_view kernel : split(cuda, "__global__ void ") | std::views::drop(1)) {
    const std::size_t open = kernel.find('(');
    std::vector<std::string_view> types;
    std::vector<std::string> arguments;
    for (const std::string_view parameter :
         split(kernel.substr(open + 1, kernel.find(')') - open - 1), ", ")) {
      types.push_back(contains(parameter, "*") ? "void*" : parameter.substr(0, parameter.rfind(' ')));
      arguments.push_back(fmt::format("*({}*)a[{}]", types.back(), arguments.size()));
    }
    const auto [caller, is_new] = callers.emplace(fmt::to_string(fmt::join(types, ", ")), callers.size());
    if (is_new) {
      text += fmt::format("static void call{}(void* kernel, void** a) {{ ((void (*)({}))kernel)({}); }}\n",
                          caller->second, caller->first, fmt::join(arguments, ", "));
    }
    text += fmt::format("extern \"C\" {{ HostKernel host_{0}{{(void*){0}, call{1}, {2}}}; }}\n",
                        kernel.substr(0, open), caller->second, contains(kernel, "__syncthreads"));
  }
  return text;
}

SharedLibrary build(std::string_view cuda, const char* level, const char* standard) {
  const std::string text = fmt::format("{}{}\n{}", kShim, cuda, entry_points(cuda));
  const TemporaryFolder folder;
  const Path source = folder.path() / "kernels.cpp";
  const Path library = folder.path() / "kernels.so";
  write_file(source, text);
  // A device fuses a product with a sum wherever it may, so the host is to do that too.
  const char* const fused = __builtin_cpu_supports("fma") ? "-mfma" : "-mno-fma";
  const auto compiler = Child::program({host_compiler(), standard, level, fused, "-ffp-contract=fast", "-w",
                                        "-fno-exceptions", "-fno-asynchronous-unwind-tables", "-fPIC",
                                        "-shared", "-Wl,-Bsymbolic", "-nostdlib", "-o", library, source});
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
  const HostKernel& entry = *library_.find<HostKernel>("host_" + kernel);
  HostThread& current = *library_.find<HostThread>("host_thread");
  std::vector<unsigned> threads(grid.threads);
  std::iota(threads.begin(), threads.end(), 0);
  if (descending) std::ranges::reverse(threads);

  for (std::int64_t i = 0; i < grid.blocks; ++i) {
    current = {0, static_cast<unsigned>(descending ? grid.blocks - 1 - i : i),
               static_cast<unsigned>(grid.threads)};
    if (entry.has_barriers) {
      run_block_on_fibers(
          threads, [&](unsigned thread) { current.thread = thread; },
          [&] { entry.call(entry.address, arguments); });
    } else {
      for (const unsigned thread : threads) {
        current.thread = thread;
        entry.call(entry.address, arguments);
      }
    }
    if (current.has_trapped) throw KernelFault("an index is out of bounds");
  }
}

}  // namespace stridefuzz::engine
