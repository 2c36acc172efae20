#include <cuda.h>

#include <bit>
#include <map>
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

CUdeviceptr address_of(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

/// The first GPU, in the context that LibTorch uses too.
class Cuda : public Backend, private DeviceQueue {
 public:
  explicit Cuda(std::optional<char> poison) : driver_("libcuda.so.1"), poison_(poison) {
    CUdevice device = 0;
    int major = 0;
    int minor = 0;
    STRIDEFUZZ_CUDA(cuInit, 0);
    STRIDEFUZZ_CUDA(cuDeviceGet, &device, 0);
    STRIDEFUZZ_CUDA(cuDevicePrimaryCtxRetain, &context_, device);
    STRIDEFUZZ_CUDA(cuCtxSetCurrent, context_);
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
      launch_test_kernel();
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

  /// The buffers go to the device, and come back.
  void run(const Executable& executable, const Valuation& values, std::span<const Memory> memory) override {
    // An allocation for each buffer, so that compute-sanitizer sees an access outside one.
    std::vector<Memory> on_device;
    for (const Memory& buffer : memory) {
      CUdeviceptr address = 0;
      if (buffer.bytes > 0) STRIDEFUZZ_CUDA(cuMemAlloc, &address, buffer.bytes);
      on_device.push_back({std::bit_cast<std::byte*>(address), buffer.bytes, buffer.bytes});
      copy(on_device.back().data, buffer.data, buffer.bytes, nullptr);
    }
    enqueue(executable, values, on_device, nullptr);
    // Two buffers can be one piece of host memory, but only if neither is written.
    for (std::size_t id = 0; id < memory.size(); ++id) {
      copy(memory[id].data, on_device[id].data, memory[id].bytes, nullptr);
      if (memory[id].bytes > 0) STRIDEFUZZ_CUDA(cuMemFree, address_of(on_device[id].data));
    }
  }

  DeviceQueue* queue() override { return this; }

 private:
  void enqueue(const Executable& executable, const Valuation& values, std::span<const Memory> memory,
               void* stream) override {
    STRIDEFUZZ_CUDA(cuCtxSetCurrent, context_);  // Autograd calls from a thread of its own.
    std::vector<KernelSource> missing;
    for (const Executable::Step& step : executable.steps) {
      if (!step.copy && !functions_.contains(source_of(step.launch).name))
        missing.push_back(source_of(step.launch));
    }
    if (!missing.empty()) build(missing);
    for (const Memory& buffer : memory) {
      if (!poison_ || buffer.defined_bytes == buffer.bytes) continue;
      STRIDEFUZZ_CUDA(cuMemsetD8Async, address_of(buffer.data + buffer.defined_bytes), *poison_,
                      buffer.bytes - buffer.defined_bytes, static_cast<CUstream>(stream));
    }
    for (const Executable::Step& step : executable.steps) {
      if (step.copy) {
        const Memory& to = memory[step.copy->to];
        enqueue_copy(to.data, memory[step.copy->from].data, to.bytes, stream);
      } else {
        launch(step.launch, values, memory, stream);
      }
    }
  }

  void copy(void* to, const void* from, std::size_t bytes, void* stream) override {
    STRIDEFUZZ_CUDA(cuCtxSetCurrent, context_);
    enqueue_copy(to, from, bytes, stream);
    STRIDEFUZZ_CUDA(cuStreamSynchronize, static_cast<CUstream>(stream));
  }

  void enqueue_copy(void* to, const void* from, std::size_t bytes, void* stream) {
    if (bytes > 0)
      STRIDEFUZZ_CUDA(cuMemcpyAsync, address_of(to), address_of(from), bytes, static_cast<CUstream>(stream));
  }

  void check(CUresult result, std::string_view call) const {
    if (result == CUDA_SUCCESS) return;
    const char* name = "an unknown error";
    driver_.find<decltype(cuGetErrorName)>("cuGetErrorName")(result, &name);
    if (!has_run_a_kernel_) throw EnvironmentError("{} gave {}", call, name);
    // After a faulting kernel the context is useless, so only a new process can go on.
    fmt::print(stderr, "{} gave {}\n", call, name);
    std::abort();
  }

  void launch_test_kernel() {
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
    copy(&answer, std::bit_cast<void*>(buffer), sizeof answer, nullptr);
    STRIDEFUZZ_CUDA(cuMemFree, buffer);
    if (answer != 42) throw EnvironmentError("it wrote {} in the place of 42", answer);
  }

  void build(const std::vector<KernelSource>& kernels) {
    STRIDEFUZZ_CUDA(cuModuleLoadData, &modules_.emplace_back(),
                    compile_to_cubin(translation_unit(kernels), architecture_).data());
    for (const KernelSource& source : kernels)
      STRIDEFUZZ_CUDA(cuModuleGetFunction, &functions_[source.name], modules_.back(), source.name.c_str());
  }

  void launch(const Launch& launch, const Valuation& values, std::span<const Memory> memory, void* stream) {
    const Grid grid = grid_for(launch.kernel, values(launch.elements));
    if (grid.blocks == 0) return;
    LaunchArguments arguments(launch, values, memory);
    STRIDEFUZZ_CUDA(cuLaunchKernel, functions_.at(source_of(launch).name), grid.blocks, 1, 1, grid.threads, 1,
                    1, 0, static_cast<CUstream>(stream), arguments.addresses(), nullptr);
  }

  SharedLibrary driver_;
  std::optional<char> poison_;
  CUcontext context_ = nullptr;
  std::string architecture_;
  bool has_run_a_kernel_ = false;
  std::array<char, 256> name_{};
  std::vector<CUmodule> modules_;
  std::map<std::string, CUfunction> functions_;
};

}  // namespace

std::shared_ptr<Backend> make_cuda_backend(std::optional<char> poison) {
  std::shared_ptr<Cuda> backend;
  try {
    backend = std::make_shared<Cuda>(poison);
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
