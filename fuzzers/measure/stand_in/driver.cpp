#include <c10/util/Exception.h>
#include <cuda.h>
#include <nvrtc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>

#include "engine/runtime/host_module.h"
#include "fuzzers/measure/stand_in/large_launch.h"
#include "fuzzers/measure/stand_in/stand_in.h"

namespace stand_in {
namespace {

constexpr std::size_t kPage = 4096;

struct Pages {
  std::byte* first;
  std::size_t bytes;

  std::size_t bytes_from(const void* memory) const {
    return first + bytes - static_cast<const std::byte*>(memory);
  }
};

const char* first_fault = nullptr;
sigjmp_buf before_the_kernel;

CUresult status() { return first_fault == nullptr ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED; }

std::map<void*, Pages>& allocations() {
  static std::map<void*, Pages> all;
  return all;
}

/// Released blocks, by their size.
std::multimap<std::size_t, Pages>& cache() {
  static std::multimap<std::size_t, Pages> all;
  return all;
}

template <typename Work>
CUresult on_the_device(void* stream, const Work& work) {
  if (first_fault != nullptr) return status();
  log().latest_stream = stream;
  for (const auto& [memory, pages] : allocations())
    mprotect(pages.first, pages.bytes, PROT_READ | PROT_WRITE);
  work();
  for (const auto& [memory, pages] : allocations()) mprotect(pages.first, pages.bytes, PROT_NONE);
  return CUDA_SUCCESS;
}

template <typename Kernel>
void catch_faults_of(const Kernel& kernel) {
  struct sigaction leave{};
  struct sigaction usual{};
  leave.sa_handler = [](int /*signal*/) { siglongjmp(before_the_kernel, 1); };
  sigaction(SIGSEGV, &leave, &usual);
  if (sigsetjmp(before_the_kernel, 1) != 0) {
    fault("an illegal memory access was encountered");
  } else {
    try {
      kernel();
    } catch (const std::runtime_error& /*trap*/) {
      fault("unspecified launch failure");
    }
  }
  sigaction(SIGSEGV, &usual, nullptr);
}

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

void* allocate(std::size_t bytes) {
  Pages pages{nullptr, rounded_up(bytes, kPage)};
  if (const auto released = cache().extract(rounded_up(bytes, 16))) {
    pages = released.mapped();
  } else {
    pages.first = static_cast<std::byte*>(
        mmap(nullptr, pages.bytes + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }
  return allocations().emplace(pages.first + pages.bytes - rounded_up(bytes, 16), pages).first->first;
}

void release(void* memory) {
  const Pages pages = allocations().extract(memory).mapped();
  cache().emplace(pages.bytes_from(memory), pages);
  constexpr std::size_t kMostCachedBlocks = 1000;
  if (cache().size() <= kMostCachedBlocks) return;
  const Pages largest = cache().extract(std::prev(cache().end())).mapped();
  munmap(largest.first, largest.bytes + kPage);
}

void fault(const char* what) {
  first_fault = what;
  if (const char* report = std::getenv("STAND_IN_REPORT"))
    std::ofstream(report, std::ios::app) << what << '\n';
}

void check_device() { TORCH_CHECK(first_fault == nullptr, "CUDA error: ", first_fault); }

void copy(void* to, const void* from, std::size_t bytes) {
  if (to != nullptr && from != nullptr) on_the_device(nullptr, [&] { std::memcpy(to, from, bytes); });
}

bool start_driver() {
  static const pid_t first = getpid();
  return getpid() == first;
}

Log& log() {
  static Log instance;
  return instance;
}

}  // namespace stand_in

// The names are those of cuda.h and nvrtc.h.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,clang-diagnostic-reserved-identifier)
struct CUfunc_st {
  CUmodule module;
  std::string name;
};

struct CUmod_st {
  std::string source;
  stridefuzz::engine::HostModule code{source};
  std::optional<stridefuzz::engine::HostModule> optimized;
  std::map<std::string, CUfunc_st> functions;

  const stridefuzz::engine::HostModule& code_for(std::int64_t threads) {
    constexpr std::int64_t kLargeLaunch = 1 << 16;
    if (threads < kLargeLaunch) return code;
    if (!optimized) optimized.emplace(stand_in::with_coroutines(source), "-O2", "-std=c++20");
    return *optimized;
  }
};

/// Its "cubin" is its source.
struct _nvrtcProgram {
  std::string source;
};

CUresult cuInit(unsigned /*flags*/) {
  return stand_in::start_driver() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}
CUresult cuDeviceGet(CUdevice* /*device*/, int /*ordinal*/) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* /*context*/, CUdevice /*device*/) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream /*stream*/) { return stand_in::status(); }
CUresult cuDriverGetVersion(int* /*version*/) { return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* /*value*/, CUdevice_attribute /*attribute*/, CUdevice /*device*/) {
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_LAUNCH_FAILED ? "CUDA_ERROR_LAUNCH_FAILED" : "CUDA_ERROR_NOT_INITIALIZED";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::strncpy(name, "stand-in for a GPU", size);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  ++stand_in::log().allocations;
  *address = std::bit_cast<CUdeviceptr>(stand_in::allocate(bytes));
  return stand_in::status();
}

CUresult cuMemFree(CUdeviceptr address) {
  stand_in::release(std::bit_cast<void*>(address));
  return stand_in::status();
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  stand_in::log().copied_bytes += static_cast<std::int64_t>(bytes);
  return stand_in::on_the_device(
      stream, [&] { std::memcpy(std::bit_cast<void*>(to), std::bit_cast<void*>(from), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return stand_in::on_the_device(stream, [&] { std::memset(std::bit_cast<void*>(to), value, bytes); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = new CUmod_st{static_cast<const char*>(image)};
  return stand_in::status();
}

CUresult cuModuleUnload(CUmodule module) {
  delete module;
  return stand_in::status();
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = &(module->functions[name] = {module, name});
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                        unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                        CUstream stream, void** arguments, void** /*extra*/) {
  ++stand_in::log().launches;
  const stridefuzz::engine::HostModule& code = function->module->code_for(std::int64_t{blocks} * threads);
  return stand_in::on_the_device(stream, [&] {
    stand_in::catch_faults_of(
        [&] { code.launch(function->name, {blocks, static_cast<int>(threads)}, arguments, false); });
  });
}

nvrtcResult nvrtcVersion(int* /*major*/, int* /*minor*/) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcCompileProgram(nvrtcProgram /*program*/, int /*count*/, const char* const* /*options*/) {
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int /*count*/,
                               const char* const* /*headers*/, const char* const* /*names*/) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* bytes) {
  *bytes = program->source.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  program->source.copy(cubin, program->source.size());
  return NVRTC_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,clang-diagnostic-reserved-identifier)
