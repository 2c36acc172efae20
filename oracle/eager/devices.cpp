#include "oracle/eager/devices.h"

#include <ATen/Context.h>
#include <ATen/native/Resize.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/autograd/engine.h>

#include <unordered_map>

#include "oracle/eager/tensors.h"
#include "support/activity.h"
#include "support/errors.h"
#include "support/nvrtc_builtins.h"
#include "support/shared_library.h"

namespace stridefuzz::oracle {
namespace {

at::Tensor tensor_on(const c10::Storage& storage, c10::ScalarType type) {
  return at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(storage),
      c10::DispatchKeySet(c10::computeDispatchKey(type, c10::kStrided, storage.device())),
      c10::scalarTypeToTypeMeta(type));
}

at::Tensor all_bytes_of(const c10::Storage& storage) {
  const at::Tensor bytes = tensor_on(storage, at::kByte);
  bytes.unsafeGetTensorImpl()->set_sizes_contiguous({static_cast<std::int64_t>(storage.nbytes())});
  return bytes;
}

}  // namespace

void load_cuda_eager() try {
  if (c10::impl::hasDeviceGuardImpl(c10::kCUDA)) return;
  // Autograd counts the devices once. Counting GPUs would start the driver, which no fork survives.
  torch::autograd::Engine::get_default_engine().initialize_device_threads_pool();
  // It is never unloaded, since LibTorch keeps pointers into it.
  static const auto* const library = new SharedLibrary("libtorch_cuda.so");
  load_nvrtc_builtins(*library);
} catch (const EnvironmentError& error) {
  throw EnvironmentError("tensors on a GPU need a stridefuzz that was built with a CUDA build of PyTorch: {}",
                         error.what());
}

void start_cuda_eager() try {
  load_cuda_eager();
  at::globalContext().lazyInitDevice(c10::kCUDA);
  // Autograd counted no GPU, and so has no thread for one.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  // The error bounds assume all the digits of float32.
  at::globalContext().setAllowTF32CuDNN(false);
} catch (const c10::Error& error) {
  throw EnvironmentError("LibTorch cannot use the GPU: {}", message_of(error));
}

void die_if_the_gpu_has_faulted() try {
  c10::impl::VirtualGuardImpl(c10::kCUDA).synchronizeDevice(first_gpu().index());
} catch (const c10::Error& error) {
  fmt::print(stderr, "{}\n", message_of(error));
  die_with_helper("lost its device");
}

c10::Storage copy_on(c10::Device device, const c10::Storage& storage) {
  return all_bytes_of(storage).to(device, at::kByte, /*non_blocking=*/false, /*copy=*/true).storage();
}

void overwrite(const c10::Storage& storage, const c10::Storage& source) {
  all_bytes_of(storage).copy_(all_bytes_of(source));
}

void resize(const c10::Storage& storage, std::int64_t bytes) {
  if (storage.device().is_cpu()) return at::native::resize_bytes_cpu(storage.unsafeGetStorageImpl(), bytes);
  // CUDA's counterpart is in a library that is not linked.
  const c10::Storage other(c10::Storage::use_byte_size_t(), bytes, storage.allocator());
  const std::int64_t kept = std::min(bytes, static_cast<std::int64_t>(storage.nbytes()));
  all_bytes_of(other).narrow(0, 0, kept).copy_(all_bytes_of(storage).narrow(0, 0, kept));
  storage.set_data_ptr_noswap(other.set_data_ptr({}));
  storage.set_nbytes(bytes);
}

Tensors copies_on(c10::Device device, const Tensors& tensors) {
  std::unordered_map<const void*, c10::Storage> storages;
  Tensors copies;
  for (const at::Tensor& tensor : tensors) {
    c10::Storage& storage = storages[storage_id(tensor)];
    if (!storage) storage = copy_on(device, tensor.storage());
    const at::Tensor& copy = copies.emplace_back(tensor_on(storage, tensor.scalar_type()));
    copy.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                      tensor.storage_offset());
    copy._set_conj(tensor.is_conj());
    copy._set_neg(tensor.is_neg());
    if (tensor.requires_grad()) copy.set_requires_grad(true);
  }
  return copies;
}

void OnTheGpu::call(const Operator& op, Stack& stack) {
  for (std::size_t i = 0; i < stack.size(); ++i) {
    if (op.schema.arguments[i].type == Schema::Type::Device) stack[i] = first_gpu();
  }
  op.call(stack);
  if (op.family == "tensor") stack = {copies_on(first_gpu(), {stack[0].toTensor()})[0]};
}

}  // namespace stridefuzz::oracle
