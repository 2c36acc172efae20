// Eager on the stand-in: each operator runs on the CPU, on copies of its tensors' storages, which then go
// back.

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <torch/library.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "fuzzers/measure/stand_in/stand_in.h"

namespace stand_in {
namespace {

c10::Storage storage_like(const c10::Storage& storage, c10::DeviceType device) {
  return {c10::Storage::use_byte_size_t(), static_cast<std::int64_t>(storage.nbytes()),
          c10::GetAllocator(device), /*resizable=*/true};
}

void lay_out_like(const at::Tensor& tensor, const at::Tensor& model, const c10::Storage& storage) {
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const bool allowed = impl.allow_tensor_metadata_change();
  impl.set_allow_tensor_metadata_change(true);
  impl.set_storage_keep_dtype(storage);
  impl.set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  impl.set_allow_tensor_metadata_change(allowed);
}

/// Pairs what is on the device with its copy on the host, for one operator.
class Mirror {
 public:
  /// Gives what stands for `value` on the other side.
  c10::IValue across(const c10::IValue& value, c10::DeviceType to) {
    if (value.isDevice()) return c10::Device(to);
    if (value.isStorage()) return across(value.toStorage(), to);
    if (value.isTensor()) return across(value.toTensor(), to);
    if (!value.isList()) return value;
    c10::impl::GenericList list = value.toList().copy();
    for (std::size_t i = 0; i < list.size(); ++i) list.set(i, across(list.get(i), to));
    return list;
  }

  bool has_met_a_host_tensor = false;

  void write_back() {
    for (const auto& [device, host] : tensors_)
      lay_out_like(device, host, across(host.storage(), c10::kCUDA));
    for (const auto& [device, host] : storages_) {
      if (host.nbytes() != device.nbytes())
        device.set_data_ptr_noswap(device.allocator()->allocate(host.nbytes()));
      device.set_nbytes(host.nbytes());
      copy(device.mutable_data(), host.data(), host.nbytes());
    }
  }

 private:
  c10::Storage across(const c10::Storage& storage, c10::DeviceType to) {
    for (const auto& [device, host] : storages_) {
      if (storage.is_alias_of(device) || storage.is_alias_of(host)) return to == c10::kCPU ? host : device;
    }
    const c10::Storage other = storage_like(storage, to);
    if (to == c10::kCPU) copy(other.mutable_data(), storage.data(), storage.nbytes());
    storages_.push_back(to == c10::kCPU ? std::pair(storage, other) : std::pair(other, storage));
    return other;
  }

  at::Tensor across(const at::Tensor& tensor, c10::DeviceType to) {
    if (!tensor.defined()) return tensor;
    if (tensor.device().type() == to) {
      has_met_a_host_tensor |= tensor.dim() > 0;
      return on_the_host_.emplace_back(tensor);
    }
    if (std::ranges::any_of(on_the_host_, [&](const at::Tensor& own) { return own.is_same(tensor); }))
      return tensor;
    for (const auto& [device, host] : tensors_) {
      if (tensor.is_same(device) || tensor.is_same(host)) return to == c10::kCPU ? host : device;
    }
    const at::Tensor other = at::detail::make_tensor<c10::TensorImpl>(
        across(tensor.storage(), to),
        c10::DispatchKeySet(to == c10::kCPU ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA),
        tensor.dtype());
    lay_out_like(other, tensor, other.storage());
    other._set_conj(tensor.is_conj());
    other._set_neg(tensor.is_neg());
    tensors_.push_back(to == c10::kCPU ? std::pair(tensor, other) : std::pair(other, tensor));
    return other;
  }

  std::vector<std::pair<c10::Storage, c10::Storage>> storages_;
  std::vector<std::pair<at::Tensor, at::Tensor>> tensors_;
  std::vector<at::Tensor> on_the_host_;  // Arguments that were there already.
};

void run_on_the_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  check_device();
  Mirror mirror;
  for (auto value = stack->end() - std::ssize(op.schema().arguments()); value != stack->end(); ++value)
    *value = mirror.across(*value, c10::kCPU);
  TORCH_CHECK(!mirror.has_met_a_host_tensor || op.schema().name() == "aten::copy_",
              "Expected all tensors to be on the same device, in ", op.schema().name());
  const c10::impl::ExcludeDispatchKeyGuard below_autograd(c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  for (auto value = stack->end() - std::ssize(op.schema().returns()); value != stack->end(); ++value)
    *value = mirror.across(*value, c10::kCUDA);
  mirror.write_back();
  const char* const faulty = std::getenv("STAND_IN_FAULTS_IN");
  if (faulty != nullptr && op.schema().name() == faulty) fault("misaligned address");
}

torch::CppFunction kernel() { return torch::CppFunction::makeFromBoxedFunction<run_on_the_host>(); }

// NOLINTBEGIN(bugprone-throwing-static-initialization)
TORCH_LIBRARY_IMPL(_, CUDA, library) { library.fallback(kernel()); }
// These have a kernel for all devices, which would take precedence. That of the group norm can overrun the
// heap.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  for (const char* name : {"copy_", "native_group_norm", "native_layer_norm"}) library.impl(name, kernel());
}
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace
}  // namespace stand_in
