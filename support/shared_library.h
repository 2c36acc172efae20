#pragma once

#include <memory>
#include <string>

namespace stridefuzz {

/// A library loaded at run time, and unloaded with the last copy of this object.
class SharedLibrary {
 public:
  /// Throws EnvironmentError with the loader's reason.
  explicit SharedLibrary(const std::string& path);

  /// The function or variable of that name.
  template <typename T>
  T* find(const std::string& name) const {
    return reinterpret_cast<T*>(symbol(name));
  }

  bool has(const std::string& name) const;

 private:
  void* symbol(const std::string& name) const;

  std::shared_ptr<void> handle_;
};

}  // namespace stridefuzz
