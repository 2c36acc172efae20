#include "engine/runtime/epilogue.h"

#include <torch/csrc/autograd/variable.h>

#include "engine/runtime/view_info.h"

namespace stridefuzz::engine {
namespace {

namespace autograd = torch::autograd;

autograd::CreationMeta creation_meta(ViewOrigin origin) {
  if (origin == ViewOrigin::NoGrad) return autograd::CreationMeta::NO_GRAD_MODE;
  return origin == ViewOrigin::MultiOutput ? autograd::CreationMeta::MULTI_OUTPUT_NODE
                                           : autograd::CreationMeta::DEFAULT;
}

}  // namespace

Epilogue::Epilogue(const Analysis& analysis, const Valuation& values, CallInputs inputs,
                   std::vector<c10::Storage> storages)
    : tracer_(analysis.tracer), values_(values), storages_(std::move(storages)) {
  for (int id = 0; id < std::ssize(inputs.counters); ++id) {
    c10::VariableVersion& counter = inputs.counters[id];
    versions_on_entry_.push_back(counter.current_version());
    counter.set_version(versions_on_entry_.back() + tracer_.counters[id].version);
    counters_.emplace(id, std::move(counter));
  }
  for (std::size_t i = 0; i < inputs.tensors.size(); ++i) {
    const auto id = static_cast<TensorId>(i);
    const at::Tensor& input = tensors_[id] = std::move(inputs.tensors[i]);
    const TensorState& before = analysis.entry[i];
    const TensorState& after = tracer_[id];
    if (after.ref.storage != before.ref.storage)
      input.unsafeGetTensorImpl()->set_storage_keep_dtype(storages_[after.ref.storage]);
    if (!identical(after.ref.layout, before.ref.layout)) set_layout(input, after.ref.layout, values);
    if (after.ref.signs != before.ref.signs) set_signs(input, after.ref.signs);
    if (after.is_grad_leaf != before.is_grad_leaf) input.set_requires_grad(after.is_grad_leaf);
  }
}

std::int64_t Epilogue::real_version(TensorId tensor, std::int64_t version) const {
  const int counter = tracer_[tensor].counter;
  return version + (counter < std::ssize(versions_on_entry_) ? versions_on_entry_[counter] : 0);
}

const c10::VariableVersion& Epilogue::counter(int id) {
  return counters_.try_emplace(id, static_cast<std::uint32_t>(tracer_.counters[id].version)).first->second;
}

const at::Tensor& Epilogue::tensor(TensorId id) {
  if (const auto known = tensors_.find(id); known != tensors_.end()) return known->second;
  const TensorState& state = tracer_[id];
  at::Tensor made = wrap(storages_[state.ref.storage], state.ref, values_);
  // A tensor that only the backward sees can have a base that nobody does, and whose storage is gone.
  const bool has_base = state.base != TensorId::None &&
                        (tensors_.contains(state.base) || storages_[tracer_[state.base].ref.storage]);
  if (!has_base) {
    autograd::impl::set_version_counter(made, counter(state.counter));
  } else {
    // The base need not be on the same storage: set_ may have moved either since.
    made = autograd::make_variable_differentiable_view(
        made, view_info(tensor(state.base), state.replay, values_), std::nullopt,
        /*shared_view_info=*/true, creation_meta(state.origin));
    autograd::impl::get_view_autograd_meta(made)->set_attr_version(real_version(id, state.grad_fn_version));
  }
  if (state.is_grad_leaf) made.set_requires_grad(true);
  return tensors_[id] = std::move(made);
}

}  // namespace stridefuzz::engine
