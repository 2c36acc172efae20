#pragma once

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "support/shared_library.h"

namespace stridefuzz {

/// NVRTC opens its builtins by name when it first compiles, and a wheel of it may have no RUNPATH that leads
/// to them. This loads those beside it for good. `library` is NVRTC, or something that may link it.
inline void load_nvrtc_builtins(const SharedLibrary& library) {
  if (!library.has("nvrtcVersion")) return;
  auto* const version = library.find<int(int*, int*)>("nvrtcVersion");
  int major = 0;
  int minor = 0;
  version(&major, &minor);
  Dl_info nvrtc{};
  dladdr(reinterpret_cast<void*>(version), &nvrtc);
  const std::filesystem::path builtins =
      std::filesystem::path(nvrtc.dli_fname)
          .replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  dlopen(builtins.c_str(), RTLD_NOW);  // If they are elsewhere, NVRTC looks for them itself.
}

}  // namespace stridefuzz
