#include "oracle/schema/trial.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Generator.h>

#include <map>

#include "oracle/eager/tensors.h"
#include "oracle/validity/hazards.h"

namespace stridefuzz::oracle {

std::vector<Placed> tensors_among(const std::vector<Schema::Slot>& slots, const Stack& values) {
  std::vector<Placed> found;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    for (const at::Tensor& tensor : tensors_in(values[i])) {
      if (tensor.layout() == c10::kStrided && !tensor.is_nested() && !tensor.is_quantized() &&
          !tensor._is_zerotensor())
        found.push_back({&slots[i], tensor});
    }
  }
  return found;
}

Stack map_tensors(const Stack& values, const std::function<at::Tensor(const at::Tensor&)>& replace) {
  std::map<const void*, at::Tensor> replaced;
  const auto map = [&](const c10::IValue& value) -> c10::IValue {
    if (!value.isTensor() || !value.toTensor().defined() ||
        value.toTensor().unsafeGetTensorImpl()->is_wrapped_number())
      return value;
    at::Tensor& replacement = replaced[value.toTensor().unsafeGetTensorImpl()];
    if (!replacement.defined()) replacement = replace(value.toTensor());
    return replacement;
  };
  Stack mapped;
  for (const c10::IValue& value : values) {
    if (!value.isList()) {
      mapped.push_back(map(value));
      continue;
    }
    c10::impl::GenericList items = value.toList().copy();
    for (std::size_t i = 0; i < items.size(); ++i) items.set(i, map(items.get(i)));
    mapped.emplace_back(items);
  }
  return mapped;
}

Stack replica(const Stack& values, c10::Device device) {
  std::map<const void*, c10::Storage> copies;
  return map_tensors(values, [&](const at::Tensor& tensor) {
    if (tensor.layout() != c10::kStrided || is_lazy(tensor))
      return tensor.detach().to(device, tensor.scalar_type(), false, /*copy=*/true);
    c10::Storage& copy = copies[storage_id(tensor)];
    if (!copy)
      copy = tensor.new_empty({0}, at::kByte)
                 .set_(tensor.storage())
                 .to(device, at::kByte, false, /*copy=*/true)
                 .storage();
    return tensor.new_empty({0}, tensor.options().device(device))
        .set_(copy, tensor.storage_offset(), tensor.sizes(), tensor.strides());
  });
}

Trial::Trial(const Operator& called, Stack given)
    : op(called), arguments(std::move(given)), results(map_tensors(arguments, std::identity())) {
  at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(1);
  op.call(results);
}

Tensors Trial::written() const {
  Tensors found;
  for (const auto& [slot, tensor] : tensors_among(op.schema.arguments, arguments)) {
    if (slot->written) found.push_back(tensor);
  }
  return found;
}

Tensors Trial::outcome() const {
  Tensors found = written();
  for (const Placed& result : tensors_among(op.schema.returns, results)) found.push_back(result.tensor);
  return found;
}

}  // namespace stridefuzz::oracle
