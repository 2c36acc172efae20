#pragma once

#include <unordered_map>
#include <unordered_set>

#include "oracle/eager/frame.h"

namespace stridefuzz::oracle {

/// The views whose elements depend on a layout that a compiler need not keep, such as `as_strided` of a
/// transposed intermediate. Such a view may lie anywhere in its storage, while the other tensors there are
/// certain. So this goes by tensor, and not by address.
class LayoutExposure {
 public:
  /// An operator has made `result` from the addresses of `self`.
  void expose(const at::Tensor& self, const at::Tensor& result);
  bool is_exposing(const at::Tensor& tensor) const { return views_.contains(tensor.unsafeGetTensorImpl()); }
  bool has_any() const { return !storages_.empty(); }

  /// For any operator that has run: a view of an exposing view is one too, and `set_` hands that on.
  void follow_views(const Operator& op, const Stack& arguments, const Stack& results);
  void note_write(const at::Tensor& destination);

  /// Whether the node that autograd is running sends a gradient through an exposing view.
  bool steers_the_running_node() const;

 private:
  void add_view(const at::Tensor& view);
  void add_history(const at::Tensor& tensor);

  /// Each is held, so that its address is not used again.
  std::unordered_map<const void*, c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> views_;
  std::unordered_set<const void*> storages_;
  std::unordered_set<std::uint64_t> nodes_;  // The sequence numbers in the history of those storages.
};

}  // namespace stridefuzz::oracle
