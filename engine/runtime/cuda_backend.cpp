#include <cuda.h>

#include <map>
#include <set>
#include <utility>

#include "engine/runtime/backend.h"
#include "support/errors.h"
#include "support/shared_library.h"

// Calls the driver. cuda.h renames some functions, such as cuMemAlloc to cuMemAlloc_v2, and the
// second macro lets that happen before the name becomes a string.
#define STRIDEFUZZ_CUDA(name, ...) STRIDEFUZZ_CUDA_RENAMED(name, __VA_ARGS__)
#define STRIDEFUZZ_CUDA_RENAMED(name, ...) check(driver_.find<decltype(name)>(#name)(__VA_ARGS__), #name)

namespace stridefuzz::engine {
namespace {

/// The reference runs on the CPU, so buffers go to the device before a run and come back after it.
class Cuda : public Backend {
 public:
  Cuda() : driver_("libcuda.so.1") {
    CUdevice device = 0;
    CUcontext context = nullptr;
    int major = 0;
    int minor = 0;
    STRIDEFUZZ_CUDA(cuInit, 0);
    STRIDEFUZZ_CUDA(cuDeviceGet, &device, 0);
    STRIDEFUZZ_CUDA(cuDevicePrimaryCtxRetain, &context, device);
    STRIDEFUZZ_CUDA(cuCtxSetCurrent, context);
    STRIDEFUZZ_CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    STRIDEFUZZ_CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    STRIDEFUZZ_CUDA(cuDeviceGetName, name_.data(), static_cast<int>(name_.size()), device);
    architecture_ = fmt::format("sm_{}{}", major, minor);
  }

  /// A driver that is older than NVRTC, or an NVRTC that is older than the card, fails only here.
  void run_a_first_kernel() {
    int driver = 0;
    try {
      STRIDEFUZZ_CUDA(cuDriverGetVersion, &driver);
      probe();
    } catch (const std::exception& error) {
      const auto [major, minor] = nvrtc_version();
      throw EnvironmentError(
          "the {} cannot run a kernel: {}. Its driver is for CUDA {}.{}, and NVRTC is {}.{}. "
          "STRIDEFUZZ_NVRTC may name the file of another NVRTC.",
          device(), error.what(), driver / 1000, driver % 1000 / 10, major, minor);
    }
    has_run_a_kernel_ = true;
  }

  std::string device() const override { return name_.data(); }

  void prepare(const std::vector<KernelSource>& kernels) override {
    for (CUmodule module : std::exchange(modules_, {})) STRIDEFUZZ_CUDA(cuModuleUnload, module);
    functions_.clear();
    if (!kernels.empty()) build(kernels);
  }

  void run(const Executable& executable, const Valuation& values, std::span<const Memory> memory) override {
    // An allocation for each buffer, so that compute-sanitizer sees a kernel leave one.
    std::vector<CUdeviceptr> buffers(memory.size());
    for (std::size_t id = 0; id < memory.size(); ++id) {
      const std::int64_t bytes = memory[id].bytes;
      if (bytes > 0) STRIDEFUZZ_CUDA(cuMemAlloc, &buffers[id], bytes);
      if (bytes > 0) STRIDEFUZZ_CUDA(cuMemcpyHtoD, buffers[id], memory[id].data, bytes);
    }
    for (const auto& [copy, launch] : executable.steps) {
      if (!copy) {
        run(launch, values, buffers);
      } else if (memory[copy->to].bytes > 0) {
        STRIDEFUZZ_CUDA(cuMemcpyDtoD, buffers[copy->to], buffers[copy->from], memory[copy->to].bytes);
      }
    }
    // Two buffers can be one piece of host memory, but only if neither is written.
    for (std::size_t id = 0; id < memory.size(); ++id) {
      if (memory[id].bytes == 0) continue;
      STRIDEFUZZ_CUDA(cuMemcpyDtoH, memory[id].data, buffers[id], memory[id].bytes);
      STRIDEFUZZ_CUDA(cuMemFree, buffers[id]);
    }
  }

 private:
  void check(CUresult result, std::string_view call) const {
    if (result == CUDA_SUCCESS) return;
    const char* name = "an unknown error";
    driver_.find<decltype(cuGetErrorName)>("cuGetErrorName")(result, &name);
    if (!has_run_a_kernel_) throw EnvironmentError("{} gave {}", call, name);
    // After a faulting kernel the context is useless, so only a new process can go on.
    fmt::print(stderr, "{} gave {}\n", call, name);
    std::abort();
  }

  void probe() {
    const std::string source = R"(extern "C" __global__ void probe(int* answer) { *answer = 42; })";
    CUfunction function = nullptr;
    CUdeviceptr buffer = 0;
    void* arguments = &buffer;
    int answer = 0;
    STRIDEFUZZ_CUDA(cuModuleLoadData, &modules_.emplace_back(),
                    compile_to_cubin(source, architecture_).data());
    STRIDEFUZZ_CUDA(cuModuleGetFunction, &function, modules_.back(), "probe");
    STRIDEFUZZ_CUDA(cuMemAlloc, &buffer, sizeof answer);
    STRIDEFUZZ_CUDA(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, nullptr, &arguments, nullptr);
    STRIDEFUZZ_CUDA(cuMemcpyDtoH, &answer, buffer, sizeof answer);
    STRIDEFUZZ_CUDA(cuMemFree, buffer);
    if (answer != 42) throw EnvironmentError("it wrote {} in the place of 42", answer);
  }

  void build(const std::vector<KernelSource>& kernels) {
    std::string text(cuda_prelude());
    std::set<std::string> names;
    for (const KernelSource& source : kernels) {
      if (names.insert(source.name).second) text += source.text;
    }
    STRIDEFUZZ_CUDA(cuModuleLoadData, &modules_.emplace_back(), compile_to_cubin(text, architecture_).data());
    for (const std::string& name : names)
      STRIDEFUZZ_CUDA(cuModuleGetFunction, &functions_[name], modules_.back(), name.c_str());
  }

  void run(const Launch& launch, const Valuation& values, const std::vector<CUdeviceptr>& buffers) {
    const Grid grid = grid_for(launch.kernel, values(launch.elements));
    if (grid.blocks == 0) return;
    const KernelSource source = print_cuda(launch.kernel);
    if (!functions_.contains(source.name)) build({source});
    LaunchArguments arguments(launch, values,
                              [&](int buffer) { return static_cast<std::int64_t>(buffers[buffer]); });
    STRIDEFUZZ_CUDA(cuLaunchKernel, functions_.at(source.name), grid.blocks, 1, 1, grid.threads, 1, 1, 0,
                    nullptr, arguments.addresses(), nullptr);
  }

  SharedLibrary driver_;
  std::string architecture_;
  bool has_run_a_kernel_ = false;
  std::array<char, 256> name_{};
  std::vector<CUmodule> modules_;
  std::map<std::string, CUfunction> functions_;
};

}  // namespace

std::shared_ptr<Backend> make_cuda_backend() {
  std::shared_ptr<Cuda> backend;
  try {
    backend = std::make_shared<Cuda>();
  } catch (const EnvironmentError& error) {
    throw EnvironmentError(
        "engine:cuda needs an NVIDIA GPU and its driver, and found none ({}). "
        "engine:host runs the same CUDA text on the CPU.",
        error.what());
  }
  backend->run_a_first_kernel();
  return backend;
}

}  // namespace stridefuzz::engine
