#include "engine/runtime/backend.h"
#include "support/errors.h"

// Stands in for nvrtc.cpp and cuda_backend.cpp where the build found no CUDA headers.
namespace stridefuzz::engine {
namespace {

EnvironmentError missing() {
  return EnvironmentError("this build found no cuda.h and nvrtc.h; set CUDA_INCLUDE_DIR and build again");
}

}  // namespace

std::shared_ptr<Backend> make_cuda_backend(std::optional<char> /*poison*/) { throw missing(); }
std::string compile_to_ptx(const std::string& /*source*/, const std::string& /*architecture*/) {
  throw missing();
}
std::string compile_to_cubin(const std::string& /*source*/, const std::string& /*architecture*/) {
  throw missing();
}
std::pair<int, int> nvrtc_version() { throw missing(); }

}  // namespace stridefuzz::engine
