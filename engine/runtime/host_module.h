#pragma once

#include <string>

#include "engine/codegen/kernel.h"
#include "support/shared_library.h"

namespace stridefuzz::engine {

/// CUDA text, built by the host's compiler and loaded.
class HostModule {
 public:
  explicit HostModule(std::string_view cuda, const char* level = "-O0", const char* standard = "-std=c++17");

  /// Runs one thread at a time, in either order. `arguments` is as cuLaunchKernel takes it.
  void launch(const std::string& kernel, const Grid& grid, void** arguments, bool descending) const;

 private:
  SharedLibrary library_;
};

}  // namespace stridefuzz::engine
