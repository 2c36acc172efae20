#include "oracle/validity/eager_bugs.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>
#include <ranges>

#include "oracle/eager/tensors.h"
#include "oracle/validity/families.h"
#include "oracle/validity/hazards.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// Whether the latest write that autograd recorded for this view's base went through a view.
bool is_rebased(const at::Tensor& view) {
  return view.is_view() && view._base().grad_fn() != nullptr &&
         view._base().grad_fn()->name().ends_with("CopySlices");
}

/// Autograd copies the base's gradient into new memory with the base's strides, and takes the view's
/// from there. That copy is undefined if the base overlaps itself, and so are the gaps.
bool has_undefined_backward(const at::Tensor& view, bool mixes_elements) {
  if (!is_rebased(view) || view._base().is_non_overlapping_and_dense()) return false;
  const at::Tensor base(view._base());
  const auto& write = base.grad_fn();
  const bool has_other_inputs =
      std::ranges::any_of(write->next_edges() | std::views::drop(1), &torch::autograd::Edge::is_valid);
  // A view between real and complex is replayed with its old offset, on a copy that has none.
  const bool is_displaced =
      base.storage_offset() != 0 &&
      torch::autograd::impl::get_view_autograd_meta(view)->get_backward_view().has_view_fn();
  return overlaps_itself(base) || is_displaced ||
         ((has_other_inputs || mixes_elements) && !lies_within(view, addresses_of(base), base.itemsize()));
}

/// The backward stores the masked gradient through the view, so the last index of such an element would win.
bool masks_an_element_both_ways(const at::Tensor& view, const at::Tensor& mask) {
  if (!is_rebased(view) || !overlaps_itself(view)) return false;
  const at::Tensor addresses = at::tensor(addresses_of(view)).view(view.sizes());
  return at::isin(addresses.masked_select(mask), addresses.masked_select(mask.logical_not()))
      .any()
      .item<bool>();
}

/// The CPU's fast path counts rows by the stride of the joined dim, which means nothing at size 1.
bool cat_trusts_a_free_stride(const Stack& arguments) {
  const Tensors parts = tensors_in(arguments[0]);
  const at::Tensor& out = arguments.back().toTensor();
  const std::int64_t dim = arguments[1].toInt() + (arguments[1].toInt() < 0 ? out.dim() : 0);
  if (dim < 0 || dim >= out.dim() || out.size(dim) != 1 || out.numel() == 0) return false;
  const auto is_whole = [&](const at::Tensor& part) {
    return part.sizes() == out.sizes() && part.dtype() == out.dtype();
  };
  const auto whole = std::ranges::find_if(parts, is_whole);
  if (whole == parts.end()) return false;
  const c10::MemoryFormat format = whole->suggest_memory_format();
  return whole->is_contiguous(format) && out.is_contiguous(format) &&
         out.stride(dim) != out.new_empty({0}).resize_(out.sizes(), format).stride(dim);
}

/// Eager counts the list before it expands the masks, and then takes sizes from beyond the last dim.
bool indexes_too_many_dims(const Operator& op, const Stack& arguments) {
  if (op.family != "index" && op.family != "index_put" && op.family != "_index_put_impl") return false;
  std::int64_t dims = 0;
  for (const c10::IValue& item : arguments[1].toListRef()) {
    const bool is_mask =
        item.isTensor() && (item.toTensor().dtype() == at::kBool || item.toTensor().dtype() == at::kByte);
    dims += is_mask ? item.toTensor().dim() : 1;
  }
  return dims > arguments[0].toTensor().dim();
}

/// Any other operator that gives a tensor a new history takes the hook of retain_grad along.
bool strands_a_retained_gradient(const Operator& op, const Stack& arguments) {
  if (!op.changes_metadata) return false;
  const bool is_a_view = is_among(op.family, " t transpose swapaxes swapdims squeeze unsqueeze as_strided ");
  const bool replaces_history = op.family == "detach" || (is_a_view && at::GradMode::is_enabled());
  return replaces_history && arguments[0].toTensor().retains_grad();
}

/// Eager divides `end - start + step` by the step.
bool has_a_range_that_overflows(const Operator& op, const Stack& arguments) {
  if (op.family != "arange") return false;
  const auto number = [&](std::string_view name) {
    const c10::IValue value = argument_named(op, arguments, name);
    return value.isInt() ? value.toInt() : 0;
  };
  std::int64_t sum = 0;
  return __builtin_sub_overflow(number("end"), number("start"), &sum) ||
         __builtin_add_overflow(sum, number("step"), &sum);
}

bool trusts_sizes_that_differ(const Operator& op, const Stack& arguments) {
  if (op.family == "_scaled_dot_product_flash_attention_for_cpu") {
    const at::Tensor &query = arguments[0].toTensor(), &key = arguments[1].toTensor();
    if (query.dim() != 4 || key.dim() != 4) return false;                             // Eager says so itself.
    if (query.size(1) * query.size(2) * key.size(1) * key.size(2) == 0) return true;  // It divides by these.
    const Ints scores{query.size(0), query.size(1), query.size(2), key.size(2)};
    return key.sizes() != arguments[2].toTensor().sizes() || query.size(0) != key.size(0) ||
           (arguments[5].isTensor() && !at::is_expandable_to(arguments[5].toTensor().sizes(), scores));
  }
  if (op.family == "unfold_backward") {
    try {
      const at::Tensor whole = at::empty(arguments[1].toIntVector(), at::kMeta);
      return whole.unfold(arguments[2].toInt(), arguments[3].toInt(), arguments[4].toInt()).sizes() !=
             arguments[0].toTensor().sizes();
    } catch (const c10::Error&) {
      return true;  // No unfold has such a backward.
    }
  }
  if (!contains(op.family, "batch_norm") || op.family == "batch_norm" || op.family.ends_with("_backward"))
    return false;
  if (!arguments[0].isTensor() || arguments[0].toTensor().dim() < 2) return true;
  const std::int64_t channels = arguments[0].toTensor().size(1);
  return std::ranges::any_of(std::array{"weight", "bias", "running_mean", "running_var"},
                             [&](const char* name) {
                               const c10::IValue parameter = argument_named(op, arguments, name);
                               return parameter.isTensor() && parameter.toTensor().defined() &&
                                      parameter.toTensor().sizes() != c10::IntArrayRef(channels);
                             });
}

/// The other changes of layout are exempt from the fallback that runs an operator on a resolved copy.
bool relayouts_a_resolved_copy(const Operator& op, const Stack& arguments) {
  if (arguments.size() < 2 || !op.schema.arguments[0].written) return false;
  if (!is_among(op.family, " resize_as squeeze ") && !(arguments.size() == 2 && arguments[1].isStorage()))
    return false;
  return is_lazy(arguments[0].toTensor());
}

/// The forward counts in a dense copy, and the backward in the tensor's own storage. The copy also gets past
/// the scatter's assertion that a differentiable tensor is contiguous, on which its backward relies.
bool differentiates_a_resolved_copy(const Operator& op, const Stack& arguments) {
  if (!is_among(op.family, " as_strided_copy as_strided_scatter ")) return false;
  const at::Tensor& self = arguments[0].toTensor();
  const bool is_plain =
      op.family == "as_strided_copy" ? self.is_non_overlapping_and_dense() : self.is_contiguous();
  return is_lazy(self) && self.requires_grad() && (!is_plain || self.storage_offset() != 0);
}

bool copies_past_a_negation(const Operator& op, const Stack& arguments) {
  if (op.family != "copy" || !arguments[0].isTensor() || !arguments[1].isTensor()) return false;
  const at::Tensor& to = arguments[0].toTensor();
  const at::Tensor& from = arguments[1].toTensor();
  const bool converts = (to.scalar_type() == at::kHalf && from.scalar_type() == at::kFloat) ||
                        (to.scalar_type() == at::kFloat && from.scalar_type() == at::kHalf);
  return converts && to.is_neg() != from.is_neg() && to.sizes() == from.sizes() &&
         ((to.is_contiguous() && from.is_contiguous()) ||
          (to.is_non_overlapping_and_dense() && to.strides() == from.strides()));
}

void check_attention(const Stack& arguments) {
  const at::Tensor query = arguments[0].toTensor().tensor_data();
  if (query.dim() == 4 && query.size(3) > 1 && at::empty_like(query).stride(3) != 1)
    throw meets(EagerBug::AttentionStride);
  // The default scale is one over the root of that size.
  if (query.dim() == 4 && query.size(3) == 0 && arguments[6].isNone()) throw meets(EagerBug::LostNan);
  if (!are_finite(std::span(arguments).first(2))) throw meets(EagerBug::LostNan);
}

/// These kernels take each tensor for an array as long as the parameter.
bool fuses_unlike_tensors(const Operator& op, const Stack& arguments) {
  const Tensors parameters = tensors_in(arguments[0]);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    const Tensors written = slot.written && slot.list ? tensors_in(arguments[i]) : Tensors();
    for (std::size_t item = 0; item < std::min(written.size(), parameters.size()); ++item) {
      const at::Tensor& tensor = written[item];
      const bool matches =
          tensor.sizes() == parameters[item].sizes() && tensor.dtype() == parameters[item].dtype();
      if (!matches || !tensor.is_contiguous() || !tensor.is_floating_point()) return true;
    }
  }
  return false;
}

}  // namespace

void avoid_eager_bugs(const Operator& op, const Stack& arguments) {
  if (has_a_range_that_overflows(op, arguments)) throw meets(EagerBug::RangeOverflows);
  if (indexes_too_many_dims(op, arguments)) throw meets(EagerBug::IndexPastLastDim);
  if (strands_a_retained_gradient(op, arguments)) throw meets(EagerBug::StrandedRetainGrad);
  if (trusts_sizes_that_differ(op, arguments)) throw meets(EagerBug::UncheckedSizes);
  if (op.family == "_scaled_dot_product_flash_attention_for_cpu") check_attention(arguments);
  // Only with amsgrad are there maxima to keep.
  if (op.family.starts_with("_fused_adam") && !tensors_in(arguments[4]).empty() && !are_finite(arguments))
    throw meets(EagerBug::LostNan);
  if (op.family.starts_with("_fused_") && fuses_unlike_tensors(op, arguments))
    throw meets(EagerBug::FusedOptimizerLayout);
  if (relayouts_a_resolved_copy(op, arguments) || differentiates_a_resolved_copy(op, arguments))
    throw meets(EagerBug::LazyRelayout);
  if (copies_past_a_negation(op, arguments)) throw meets(EagerBug::LostNegation);
  if (op.family == "cat" && !op.schema.is_pure() && arguments[1].isInt() &&
      cat_trusts_a_free_stride(arguments))
    throw meets(EagerBug::CatOutStride);
}

void avoid_eager_bugs_in_write(const Operator& op, const Stack& arguments, const at::Tensor& destination) {
  if (has_undefined_backward(destination, op.family == "cumsum")) throw meets(EagerBug::GradientThroughGaps);
  if (op.family == "masked_fill" && masks_an_element_both_ways(destination, arguments[1].toTensor()))
    throw meets(EagerBug::MaskedFillOverlap);
}

}  // namespace stridefuzz::oracle
