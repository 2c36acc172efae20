#include "support/shared_library.h"

#include <dlfcn.h>

#include "support/errors.h"

namespace stridefuzz {

SharedLibrary::SharedLibrary(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw EnvironmentError("{}", dlerror());
  handle_.reset(handle, dlclose);
}

bool SharedLibrary::has(const std::string& name) const {
  return dlsym(handle_.get(), name.c_str()) != nullptr;
}

void* SharedLibrary::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) throw EnvironmentError("{}", dlerror());
  return address;
}

}  // namespace stridefuzz
