#pragma once

#include "oracle/eager/frame.h"

// Eager on a GPU. The oracle still reads memory directly, from a copy on the host.
namespace stridefuzz::oracle {

inline c10::Device first_gpu() { return {c10::kCUDA, 0}; }

/// Loads LibTorch's CUDA part, and leaves the device alone, so that a forked child can still use it. It must
/// come before the first backward. Throws EnvironmentError if this LibTorch was built for the CPU alone.
void load_cuda_eager();
/// Then, in the process that uses the device.
void start_cuda_eager();
/// Waits for the device. After a fault all further work on it fails, so only a new process can go on.
void die_if_the_gpu_has_faulted();

c10::Storage copy_on(c10::Device device, const c10::Storage& storage);
void overwrite(const c10::Storage& storage, const c10::Storage& source);
/// In place, on any device. It keeps the bytes that fit.
void resize(const c10::Storage& storage, std::int64_t bytes);
/// Copies of whole storages, with tensors that lie in them as the given ones do, but have no history.
Tensors copies_on(c10::Device device, const Tensors& tensors);

/// Has a block make all its tensors on the first GPU.
class OnTheGpu : public Watcher {
 public:
  void before(const Operator& /*op*/, const Stack& /*arguments*/) override {}
  void call(const Operator& op, Stack& stack) override;
  void after(const Operator& /*op*/, const Stack& /*arguments*/, const Stack& /*results*/) override {}
};

}  // namespace stridefuzz::oracle
