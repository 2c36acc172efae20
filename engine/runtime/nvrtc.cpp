#include <nvrtc.h>

#include <cstdlib>
#include "engine/runtime/backend.h"
#include "support/errors.h"
#include "support/nvrtc_builtins.h"
#include "support/shared_library.h"

// Finds a function of NVRTC by name, with the type that its header gives it.
#define STRIDEFUZZ_NVRTC(name) library().find<decltype(name)>(#name)

namespace stridefuzz::engine {
namespace {

SharedLibrary find_nvrtc() {
  if (const char* chosen = std::getenv("STRIDEFUZZ_NVRTC")) return SharedLibrary(chosen);
  std::string complaints;
  for (const char* name : {STRIDEFUZZ_NVRTC_LIBRARY, "libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"}) {
    try {
      return SharedLibrary(name);
    } catch (const EnvironmentError& error) {
      complaints += fmt::format("\n  {}", error.what());
    }
  }
  throw EnvironmentError("NVRTC cannot be loaded; STRIDEFUZZ_NVRTC may name its file:{}", complaints);
}

const SharedLibrary& library() {
  static const SharedLibrary loaded = [] {
    SharedLibrary nvrtc = find_nvrtc();
    load_nvrtc_builtins(nvrtc);
    return nvrtc;
  }();
  return loaded;
}

class Program {
 public:
  Program(const std::string& source, const std::string& architecture) {
    nvrtcProgram created = nullptr;
    if (STRIDEFUZZ_NVRTC(nvrtcCreateProgram)(&created, source.c_str(), "kernels.cu", 0, nullptr, nullptr) !=
        NVRTC_SUCCESS) {
      throw EnvironmentError("NVRTC cannot create a program");
    }
    program_.reset(created, [destroy = STRIDEFUZZ_NVRTC(nvrtcDestroyProgram)](nvrtcProgram program) {
      destroy(&program);
    });

    const std::string target = "--gpu-architecture=" + architecture;
    std::vector options{target.c_str()};
    if (nvrtc_version() >= std::pair(12, 4)) options.push_back("--minimal");  // It only saves time.
    const nvrtcResult result =
        STRIDEFUZZ_NVRTC(nvrtcCompileProgram)(created, static_cast<int>(options.size()), options.data());
    if (result == NVRTC_SUCCESS) return;
    const std::string log =
        text(STRIDEFUZZ_NVRTC(nvrtcGetProgramLogSize), STRIDEFUZZ_NVRTC(nvrtcGetProgramLog));
    if (result == NVRTC_ERROR_COMPILATION) throw Error("NVRTC rejects the generated code: {}", log);
    if (result == NVRTC_ERROR_INVALID_OPTION)
      throw InputError("NVRTC does not know the architecture '{}'", architecture);
    throw EnvironmentError("NVRTC failed: {} {}", STRIDEFUZZ_NVRTC(nvrtcGetErrorString)(result), log);
  }

  std::string bytes(nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                    nvrtcResult (*get)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    get_size(program_.get(), &size);
    std::string result(size, '\0');
    get(program_.get(), result.data());
    return result;
  }

  std::string text(nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                   nvrtcResult (*get)(nvrtcProgram, char*)) const {
    const std::string terminated = bytes(get_size, get);
    return terminated.substr(0, terminated.find('\0'));
  }

 private:
  std::shared_ptr<std::remove_pointer_t<nvrtcProgram>> program_;
};

}  // namespace

std::pair<int, int> nvrtc_version() {
  std::pair<int, int> version;
  STRIDEFUZZ_NVRTC(nvrtcVersion)(&version.first, &version.second);
  return version;
}

std::string compile_to_ptx(const std::string& source, const std::string& architecture) {
  return Program(source, architecture).text(STRIDEFUZZ_NVRTC(nvrtcGetPTXSize), STRIDEFUZZ_NVRTC(nvrtcGetPTX));
}

std::string compile_to_cubin(const std::string& source, const std::string& architecture) {
  return Program(source, architecture)
      .bytes(STRIDEFUZZ_NVRTC(nvrtcGetCUBINSize), STRIDEFUZZ_NVRTC(nvrtcGetCUBIN));
}

}  // namespace stridefuzz::engine
