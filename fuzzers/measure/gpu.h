#pragma once

#include "engine/runtime/executor.h"
#include "oracle/eager/frame.h"

namespace stridefuzz {

/// The first GPU, with LibTorch's CUDA part loaded, for programs that give the engine tensors there.
class Gpu {
 public:
  /// Throws EnvironmentError without a device, or with a LibTorch that was built for the CPU alone.
  Gpu();

  const std::shared_ptr<engine::Backend>& backend() const { return backend_; }
  c10::Device device() const { return executor_.device(); }

  /// Copies of whole storages, with tensors that lie in them as the given ones do.
  oracle::Tensors upload(const oracle::Tensors& tensors) const { return copied(tensors, device()); }
  oracle::Tensors download(const oracle::Tensors& tensors) const { return copied(tensors, c10::kCPU); }

 private:
  oracle::Tensors copied(const oracle::Tensors& tensors, c10::Device to) const;

  std::shared_ptr<engine::Backend> backend_;
  engine::Executor executor_;
};

}  // namespace stridefuzz
