#include "fuzzers/measure/gpu.h"

#include <ATen/Context.h>

#include <map>

#include "support/shared_library.h"

namespace stridefuzz {
namespace {

c10::Device first_gpu() {
  if (!c10::impl::hasDeviceGuardImpl(c10::kCUDA)) {
    // It is never unloaded, since LibTorch keeps pointers into it.
    [[maybe_unused]] static const auto* const library = new SharedLibrary("libtorch_cuda.so");
    at::globalContext().lazyInitDevice(c10::kCUDA);
  }
  return {c10::kCUDA, 0};
}

}  // namespace

Gpu::Gpu() : backend_(engine::make_cuda_backend()), executor_(backend_, first_gpu()) {}

oracle::Tensors Gpu::copied(const oracle::Tensors& tensors, c10::Device to) const {
  const engine::Executor destination(backend_, to);
  const c10::DispatchKeySet keys(to.is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA);
  std::map<const void*, c10::Storage> storages;
  oracle::Tensors copies;
  for (const at::Tensor& tensor : tensors) {
    c10::Storage& storage = storages[tensor.storage().unsafeGetStorageImpl()];
    if (!storage) {
      storage = destination.allocate(tensor.storage().nbytes());
      executor_.copy(storage.mutable_data(), tensor.storage().data(), storage.nbytes());
    }
    copies.push_back(at::detail::make_tensor<c10::TensorImpl>(c10::Storage(storage), keys, tensor.dtype()));
    copies.back().unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                               tensor.storage_offset());
    if (tensor.requires_grad()) copies.back().set_requires_grad(true);
  }
  return copies;
}

}  // namespace stridefuzz
