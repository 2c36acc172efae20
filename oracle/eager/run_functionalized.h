#pragma once

#include <ATen/FunctionalTensorWrapper.h>
#include <ATen/core/Tensor.h>

#include <map>
#include <vector>

/// Runs `fn` under the Functionalize key, and writes the inputs' storages back. Each storage is
/// wrapped once, since separate wrappers would not see that inputs alias. The key cannot change an
/// input's metadata, so each input is replaced by a copy of what `fn` left of it.
template <typename Fn>
std::vector<at::Tensor> run_functionalized(const Fn& fn, std::vector<at::Tensor>& inputs) {
  namespace functional = at::functionalization::impl;
  const functional::FunctionalizationReapplyViewsGuard keep_views(true);

  std::map<const void*, std::pair<at::Tensor, at::Tensor>> storages;  // Flat, and that wrapped.
  std::map<const void*, at::Tensor> objects;
  std::vector<at::Tensor> arguments;
  for (const at::Tensor& input : inputs) {
    auto& [flat, wrapped] = storages[input.storage().unsafeGetStorageImpl()];
    if (!flat.defined()) {
      flat = input.new_empty({0}).set_(input.storage());
      wrapped = functional::to_functional_tensor(flat);
    }
    at::Tensor& object = objects[input.unsafeGetTensorImpl()];
    if (!object.defined()) {
      object = wrapped.as_strided(input.sizes(), input.strides(), input.storage_offset());
      if (input.is_conj()) object = object._conj();
      if (input.is_neg()) object = object._neg_view();
    }
    arguments.push_back(object);
  }

  std::vector<at::Tensor> outputs;
  {
    const c10::impl::IncludeDispatchKeyGuard also_factories(c10::DispatchKey::Functionalize);
    outputs = fn(arguments);
  }

  const auto unwrapped = [](const at::Tensor& tensor) {
    if (!functional::isFunctionalTensor(tensor)) return tensor.clone();
    functional::sync(tensor);
    return functional::from_functional_tensor(tensor).clone();
  };
  for (at::Tensor& output : outputs) output = unwrapped(output);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = unwrapped(arguments[i]);
  for (auto& [key, storage] : storages) storage.first.copy_(unwrapped(storage.second));
  return outputs;
}
