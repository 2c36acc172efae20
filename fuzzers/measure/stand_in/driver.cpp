#include <cuda.h>
#include <nvrtc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <map>

#include "engine/runtime/host_module.h"
#include "fuzzers/measure/stand_in/stand_in.h"

namespace stand_in {
namespace {

constexpr std::size_t kPage = 4096;

struct Pages {
  std::byte* first;
  std::size_t bytes;
};

std::map<void*, Pages>& allocations() {
  static std::map<void*, Pages> all;
  return all;
}

template <typename Work>
void on_the_device(void* stream, const Work& work) {
  log().latest_stream = stream;
  for (const auto& [memory, pages] : allocations())
    mprotect(pages.first, pages.bytes, PROT_READ | PROT_WRITE);
  work();
  for (const auto& [memory, pages] : allocations()) mprotect(pages.first, pages.bytes, PROT_NONE);
}

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

void* allocate(std::size_t bytes) {
  Pages pages{nullptr, rounded_up(bytes, kPage)};
  pages.first = static_cast<std::byte*>(
      mmap(nullptr, pages.bytes + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return allocations().emplace(pages.first + pages.bytes - rounded_up(bytes, 16), pages).first->first;
}

void release(void* memory) {
  const Pages pages = allocations().extract(memory).mapped();
  munmap(pages.first, pages.bytes + kPage);
}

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
  const stridefuzz::engine::HostModule* code;
  std::string name;
};

struct CUmod_st {
  stridefuzz::engine::HostModule code;
  std::map<std::string, CUfunc_st> functions;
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
CUresult cuStreamSynchronize(CUstream /*stream*/) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* /*version*/) { return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* /*value*/, CUdevice_attribute /*attribute*/, CUdevice /*device*/) {
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::strncpy(name, "stand-in for a GPU", size);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  ++stand_in::log().allocations;
  *address = std::bit_cast<CUdeviceptr>(stand_in::allocate(bytes));
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  stand_in::release(std::bit_cast<void*>(address));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  stand_in::log().copied_bytes += static_cast<std::int64_t>(bytes);
  stand_in::on_the_device(stream,
                          [&] { std::memcpy(std::bit_cast<void*>(to), std::bit_cast<void*>(from), bytes); });
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = new CUmod_st{stridefuzz::engine::HostModule(static_cast<const char*>(image))};
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = &(module->functions[name] = {&module->code, name});
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                        unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                        CUstream stream, void** arguments, void** /*extra*/) {
  ++stand_in::log().launches;
  stand_in::on_the_device(stream, [&] {
    function->code->launch(function->name, {blocks, static_cast<int>(threads)}, arguments, false);
  });
  return CUDA_SUCCESS;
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
