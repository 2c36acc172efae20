#include "oracle/validity/layout_exposure.h"

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>

#include "oracle/eager/tensors.h"
#include "oracle/validity/hazards.h"
#include "support/text.h"

namespace stridefuzz::oracle {

void LayoutExposure::add_view(const at::Tensor& view) {
  views_.try_emplace(view.unsafeGetTensorImpl(), view.getIntrusivePtr());
}

/// It reads the history as it stands, since asking for it would rebuild that of a stale view.
void LayoutExposure::add_history(const at::Tensor& tensor) {
  constexpr std::uint64_t kOfEveryLeaf = UINT64_MAX;
  const torch::autograd::AutogradMeta* meta = torch::autograd::impl::get_autograd_meta(tensor);
  if (meta != nullptr && tensor.requires_grad())
    nodes_.insert(meta->grad_fn_ != nullptr ? meta->grad_fn_->sequence_nr() : kOfEveryLeaf);
  if (tensor.is_view()) add_history(at::Tensor(tensor._base()));
}

void LayoutExposure::expose(const at::Tensor& self, const at::Tensor& result) {
  storages_.insert(storage_id(self));
  add_history(result);
  if (result.is_alias_of(self)) add_view(result);
}

void LayoutExposure::follow_views(const Operator& op, const Stack& arguments, const Stack& results) {
  if (views_.empty() || arguments.empty() || !arguments[0].isTensor()) return;
  const at::Tensor& self = arguments[0].toTensor();
  if (op.family == "set" || op.family == "set_data") {
    if (arguments.size() > 1 && arguments[1].isTensor() && is_exposing(arguments[1].toTensor()))
      return add_view(self);
    views_.erase(self.unsafeGetTensorImpl());
  }
  if (!is_exposing(self) || !op.schema.is_pure()) return;
  for (const c10::IValue& value : results) {
    for (const at::Tensor& result : tensors_in(value)) {
      if (result.is_alias_of(self)) add_view(result);
    }
  }
}

void LayoutExposure::note_write(const at::Tensor& destination) {
  if (storages_.contains(storage_id(destination))) add_history(destination);
}

bool LayoutExposure::steers_the_running_node() const {
  if (nodes_.empty()) return false;
  const auto node = torch::autograd::get_current_node();
  if (node == nullptr || !(contains(node->name(), "AsStrided") || contains(node->name(), "CopySlices")))
    return false;
  // After a write, a view gets a new node, which leads to that of its base.
  const auto& next = node->next_edge(0).function;
  return nodes_.contains(node->sequence_nr()) || (next != nullptr && nodes_.contains(next->sequence_nr()));
}

}  // namespace stridefuzz::oracle
