#pragma once

#include <c10/core/Storage.h>

#include "engine/runtime/backend.h"

namespace stridefuzz::engine {

/// A backend at work on LibTorch's storages, where they are. On a GPU it allocates with LibTorch's allocator
/// and launches on its current stream, and nothing passes through the host.
class Executor {
 public:
  /// Throws Refusal if the backend cannot reach that device.
  Executor(std::shared_ptr<Backend> backend, c10::Device device);

  c10::Device device() const { return device_; }

  /// Runs `executable` on `storages`, which is indexed like the graph's. Inputs must be there, and
  /// grow if they need to; results are allocated and put there.
  void run(const Executable& executable, const Valuation& values, std::vector<c10::Storage>& storages) const;

  c10::Storage allocate(std::size_t bytes) const;
  /// Within the device's memory, or between it and the host's.
  void copy(void* to, const void* from, std::size_t bytes) const;
  void resize(const c10::Storage& storage, std::size_t bytes) const;

 private:
  void* stream() const;

  std::shared_ptr<Backend> backend_;
  c10::Device device_;
};

}  // namespace stridefuzz::engine
