#include "oracle/validity/hazards.h"

#include <torch/csrc/autograd/function.h>

#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>
#include <ranges>

#include "oracle/eager/tensors.h"
#include "oracle/validity/eager_bugs.h"
#include "oracle/validity/families.h"

namespace stridefuzz::oracle {
namespace {

/// The bytes that some elements cover.
class ByteSet {
 public:
  ByteSet(Ints addresses, std::size_t width)
      : width_(static_cast<std::int64_t>(width)), starts_(std::move(addresses)) {
    for (std::int64_t& start : starts_) start *= width_;
    std::ranges::sort(starts_);
  }

  bool has_repeat() const { return std::ranges::adjacent_find(starts_) != starts_.end(); }

  bool meets(std::int64_t first, std::int64_t count) const {
    const auto next = std::ranges::upper_bound(starts_, first - width_);
    return next != starts_.end() && *next < first + count;
  }

 private:
  std::int64_t width_;
  Ints starts_;
};

std::int64_t width_of(const at::Tensor& tensor) { return static_cast<std::int64_t>(tensor.itemsize()); }

/// Whether an element of `source` is overwritten at an index other than the one that reads it.
bool is_read_out_of_step(const at::Tensor& source, const at::Tensor& destination) {
  if (storage_id(source) != storage_id(destination)) return false;
  const std::int64_t added = destination.dim() - source.dim();
  if (source.itemsize() != destination.itemsize() || added < 0) return share_bytes(source, destination);

  Ints strides(destination.dim(), 0);
  for (std::int64_t dim = 0; dim < source.dim(); ++dim)
    strides[added + dim] = source.size(dim) == 1 ? 0 : source.stride(dim);
  const Ints read = addresses_of(destination.sizes().vec(), strides, source.storage_offset());
  const Ints written = addresses_of(destination);
  const ByteSet overwritten(written, 1);
  for (std::size_t i = 0; i < read.size(); ++i) {
    if (read[i] != written[i] && overwritten.meets(read[i], 1)) return true;
  }
  return false;
}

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

/// The bits in between are never seen, so nothing bounds what is computed from them.
bool is_read_later_as_another_type(const Stack& arguments, const at::Tensor& written, std::size_t item) {
  const auto reinterprets = [&](const at::Tensor& later) {
    const bool both_exact =
        dtype_of(later.scalar_type()) <= DType::Int64 && dtype_of(written.scalar_type()) <= DType::Int64;
    return !both_exact &&
           c10::toRealValueType(later.scalar_type()) != c10::toRealValueType(written.scalar_type()) &&
           share_bytes(later, written);
  };
  return std::ranges::any_of(arguments, [&](const c10::IValue& list) {
    return std::ranges::any_of(tensors_in(list) | std::views::drop(item + 1), reinterprets);
  });
}

void check_write(const Operator& op, const Stack& arguments, std::size_t written) {
  const bool fills = op.family == "fill" || op.family == "zero" || op.family == "masked_fill";
  const bool foreach = op.family.starts_with("_foreach_");
  const bool elementwise = op.pointwise || fills || foreach || op.family == "copy";
  const Tensors destinations = tensors_in(arguments[written]);
  for (std::size_t item = 0; item < destinations.size(); ++item) {
    const at::Tensor& destination = destinations[item];
    if (has_undefined_backward(destination, op.family == "cumsum"))
      throw meets(EagerBug::GradientThroughGaps);
    if (op.family == "masked_fill" && masks_an_element_both_ways(destination, arguments[1].toTensor()))
      throw meets(EagerBug::MaskedFillOverlap);
    if (foreach && is_read_later_as_another_type(arguments, destination, item))
      throw IllDefined(Flaw::UndefinedMemory, "a later item reads what it writes under another dtype");
    // A lazy tensor is filled as a copy, and all of that is written back.
    const bool copies_back = op.family == "masked_fill" && is_lazy(destination);
    if ((!fills || copies_back) && overlaps_itself(destination))
      throw IllDefined(Flaw::OverlappingDestination, "its destination overlaps itself");
    for (std::size_t other = 0; other < arguments.size(); ++other) {
      Tensors sources = other == written ? Tensors() : tensors_in(arguments[other]);
      if (foreach && sources.size() == destinations.size()) sources = {sources[item]};
      for (const at::Tensor& source : sources) {
        if (elementwise ? is_read_out_of_step(source, destination) : share_bytes(source, destination)) {
          throw IllDefined(Flaw::ReadWhileWritten, "it reads elements that it also overwrites");
        }
      }
    }
  }
}

bool is_also_read(const Operator& op, const Stack& arguments, const at::Tensor& out) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto is_out = [&](const at::Tensor& tensor) { return tensor.is_same(out); };
    if (!op.schema.arguments[i].written && std::ranges::any_of(tensors_in(arguments[i]), is_out)) return true;
  }
  return false;
}

/// An `out` that stands twice in a list may have been resized again by the end, and its first write is then
/// lost to view.
bool repeats_an_out_beside_a_source(const Tensors& outs, const c10::IValue& source) {
  return source.isTensor() && std::ranges::any_of(outs, [&](const at::Tensor& out) {
           return out.is_alias_of(source.toTensor()) &&
                  std::ranges::count_if(outs, [&](const at::Tensor& other) { return other.is_same(out); }) >
                      1;
         });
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

/// Numbers the elements, and reads those numbers with the operator's own indices.
bool repeats_an_index(const Operator& op, const Stack& arguments) {
  const bool puts = (op.family == "index_put" || op.family == "_index_put_impl") && !arguments[3].toBool();
  const bool scatters =
      op.family == "scatter" && std::ranges::count(op.schema.arguments, "reduce", &Schema::Slot::name) == 0;
  if (!puts && !scatters && op.family != "index_copy") return false;
  const c10::IValue& values = arguments[puts ? 2 : 3];
  if (!values.isTensor() || (values.toTensor().numel() <= 1 && !values.toTensor().requires_grad()))
    return false;

  const at::Tensor& self = arguments[0].toTensor();
  if (self.numel() == 0 || values.toTensor().numel() == 0) return false;
  at::Tensor numbers = at::arange(self.numel(), at::kLong).view(self.sizes());
  if (puts) {
    const auto is_mask = [](const at::Tensor& index) { return index.dtype() == at::kBool; };
    if (std::ranges::all_of(tensors_in(arguments[1]), is_mask)) return false;
    c10::List<std::optional<at::Tensor>> indices;
    for (const c10::IValue& index : arguments[1].toListRef())
      indices.push_back(index.toOptional<at::Tensor>());
    numbers = numbers.index(indices);
  } else {
    const at::Tensor& index = arguments[2].toTensor();
    numbers = scatters ? numbers.gather(arguments[1].toInt(), index)
                       : numbers.index_select(arguments[1].toInt(), index);
  }
  numbers = numbers.contiguous();
  const auto* first = numbers.const_data_ptr<std::int64_t>();
  return ByteSet(Ints(first, first + numbers.numel()), 1).has_repeat();
}

bool orders_ties(const Operator& op, const Stack& arguments) {
  if (op.family != "sort" && op.family != "topk" && op.family != "argsort") return false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (op.schema.arguments[i].name == "stable" && arguments[i].isBool() && arguments[i].toBool())
      return false;
  }
  return repeats_along(arguments[0].toTensor(), argument_named(op, arguments, "dim").toInt());
}

/// Any other operator that gives a tensor a new history takes the hook of retain_grad along.
bool strands_a_retained_gradient(const Operator& op, const Stack& arguments) {
  if (!op.changes_metadata) return false;
  const bool is_a_view = is_among(op.family, " t transpose swapaxes swapdims squeeze unsqueeze as_strided ");
  const bool replaces_history = op.family == "detach" || (is_a_view && at::GradMode::is_enabled());
  return replaces_history && arguments[0].toTensor().retains_grad();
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
  if (op.family != "native_batch_norm") return false;
  if (arguments[0].toTensor().dim() < 2) return true;
  const std::int64_t channels = arguments[0].toTensor().size(1);
  return std::ranges::any_of(std::span(arguments).subspan(1, 4), [&](const c10::IValue& parameter) {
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

/// The forward counts in a dense copy, and the backward in the tensor's own storage.
bool differentiates_a_resolved_copy(const Operator& op, const Stack& arguments) {
  if (!is_among(op.family, " as_strided_copy as_strided_scatter ")) return false;
  const at::Tensor& self = arguments[0].toTensor();
  return is_lazy(self) && self.requires_grad() &&
         (!self.is_non_overlapping_and_dense() || self.storage_offset() != 0);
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

bool is_padded(const Operator& op, const Stack& arguments) {
  return std::ranges::any_of(argument_named(op, arguments, "padding").toIntVector(),
                             [](std::int64_t size) { return size > 0; });
}

bool are_finite(std::span<const c10::IValue> arguments) {
  return std::ranges::all_of(arguments, [](const c10::IValue& argument) {
    return std::ranges::all_of(tensors_in(argument), [](const at::Tensor& tensor) {
      return tensor.tensor_data().isfinite().all().item<bool>();
    });
  });
}

void check_attention(const Stack& arguments) {
  const at::Tensor query = arguments[0].toTensor().tensor_data();
  if (query.dim() == 4 && query.size(3) > 1 && at::empty_like(query).stride(3) != 1)
    throw meets(EagerBug::AttentionStride);
  // The default scale is one over the root of that size.
  if (query.dim() == 4 && query.size(3) == 0 && arguments[6].isNone()) throw meets(EagerBug::LostNan);
  if (!are_finite(std::span(arguments).first(2))) throw meets(EagerBug::LostNan);
}

}  // namespace

Tensors tensors_in(const c10::IValue& value) {
  Tensors found;
  for (const c10::IValue& item : value.isList() ? value.toListRef() : c10::ArrayRef(value)) {
    if (item.isTensor() && item.toTensor().defined()) found.push_back(item.toTensor());
  }
  return found;
}

bool overlaps_itself(const at::Tensor& tensor) {
  return !tensor.is_non_overlapping_and_dense() && ByteSet(addresses_of(tensor), 1).has_repeat();
}

bool share_bytes(const at::Tensor& a, const at::Tensor& b) {
  if (storage_id(a) != storage_id(b)) return false;
  const ByteSet bytes(addresses_of(a), a.itemsize());
  return std::ranges::any_of(
      addresses_of(b), [&](std::int64_t address) { return bytes.meets(address * width_of(b), width_of(b)); });
}

bool any_two_share_bytes(const Tensors& tensors) {
  if (tensors.size() < 2) return false;
  std::vector<bool> taken(tensors[0].storage().nbytes());
  for (const at::Tensor& tensor : tensors) {
    const Ints addresses = addresses_of(tensor);
    const auto bytes_of = [&](std::int64_t address) {
      return std::ranges::subrange(taken.begin() + address * width_of(tensor),
                                   taken.begin() + (address + 1) * width_of(tensor));
    };
    if (std::ranges::any_of(
            addresses, [&](std::int64_t address) { return std::ranges::count(bytes_of(address), true) > 0; }))
      return true;
    for (const std::int64_t address : addresses)
      std::fill_n(bytes_of(address).begin(), width_of(tensor), true);
  }
  return false;
}

bool lies_within(const at::Tensor& part, const Ints& whole_addresses, std::size_t whole_width) {
  const ByteSet bytes(whole_addresses, whole_width);
  return std::ranges::all_of(addresses_of(part),
                             [&](std::int64_t address) { return bytes.meets(address * width_of(part), 1); });
}

bool repeats_along(const at::Tensor& tensor, std::int64_t dim) {
  if (dim >= tensor.dim() || dim < -tensor.dim()) return false;
  const at::Tensor keys = std::get<0>(tensor.detach().sort(dim));
  return keys.slice(dim, 1).eq(keys.slice(dim, 0, -1)).any().item<bool>();
}

bool is_written(const Operator& op, const Stack& arguments, std::size_t slot) {
  constexpr std::size_t kTraining = 5;
  const Schema::Slot& declared = op.schema.arguments[slot];
  return declared.written ||
         (declared.name.starts_with("running_") && is_among(op.family, " native_batch_norm batch_norm ") &&
          arguments[kTraining].toBool());
}

void check_before_running(const Operator& op, const Stack& arguments) {
  if (indexes_too_many_dims(op, arguments)) throw meets(EagerBug::IndexPastLastDim);
  if (strands_a_retained_gradient(op, arguments)) throw meets(EagerBug::StrandedRetainGrad);
  if (trusts_sizes_that_differ(op, arguments)) throw meets(EagerBug::UncheckedSizes);
  if (op.family == "_scaled_dot_product_flash_attention_for_cpu") check_attention(arguments);
  // Only with amsgrad are there maxima to keep.
  if (op.family.starts_with("_fused_adam") && !tensors_in(arguments[4]).empty() && !are_finite(arguments))
    throw meets(EagerBug::LostNan);
  if (relayouts_a_resolved_copy(op, arguments) || differentiates_a_resolved_copy(op, arguments))
    throw meets(EagerBug::LazyRelayout);
  if (op.family == "convolution" && is_padded(op, arguments) && !are_finite(std::span(arguments).first(2)))
    throw IllDefined(Flaw::OutOfRange,
                     "only some kernels multiply the padding by a number that is not finite");
  if (copies_past_a_negation(op, arguments)) throw meets(EagerBug::LostNegation);
  if (op.schema.effect != Schema::Effect::Write || op.pointwise) return;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    if (!slot.written) continue;
    const Tensors written = tensors_in(arguments[i]);
    if (slot.keyword_only &&
        std::ranges::any_of(written, [&](const at::Tensor& out) { return is_also_read(op, arguments, out); }))
      throw IllDefined(Flaw::ReadWhileWritten, "it reads elements that it also overwrites");
    if (slot.keyword_only && repeats_an_out_beside_a_source(written, arguments[0]))
      throw IllDefined(Flaw::ReadWhileWritten, "it reads elements that it also overwrites");
    if (op.family == "cat" && arguments[1].isInt() && cat_trusts_a_free_stride(arguments))
      throw meets(EagerBug::CatOutStride);

    // These kernels take each tensor for an array as long as the parameter.
    const Tensors parameters =
        op.family.starts_with("_fused_") && slot.list ? tensors_in(arguments[0]) : Tensors();
    for (std::size_t item = 0; item < std::min(written.size(), parameters.size()); ++item) {
      const at::Tensor& tensor = written[item];
      const bool matches =
          tensor.sizes() == parameters[item].sizes() && tensor.dtype() == parameters[item].dtype();
      if (!matches || !tensor.is_contiguous() || !tensor.is_floating_point())
        throw meets(EagerBug::FusedOptimizerLayout);
    }
  }
}

void check_hazards(const Operator& op, const Stack& arguments, const Stack& results) {
  for (std::size_t i = 0; i < arguments.size() && !op.changes_metadata; ++i) {
    if (is_written(op, arguments, i)) check_write(op, arguments, i);
  }
  const bool scatters_a_view = op.family.ends_with("_scatter") && op.family != "masked_scatter";
  if (scatters_a_view && overlaps_itself(results[0].toTensor()))
    throw IllDefined(Flaw::OverlappingDestination, "its destination overlaps itself");
  if (op.family == "as_strided_scatter" &&
      ByteSet(addresses_of(arguments[2].toIntVector(), arguments[3].toIntVector(), 0), 1).has_repeat())
    throw IllDefined(Flaw::OverlappingDestination, "its destination overlaps itself");
  if (repeats_an_index(op, arguments))
    throw IllDefined(Flaw::RepeatedIndex, "it writes through a repeated index without accumulating");
  if (orders_ties(op, arguments)) throw IllDefined(Flaw::Tie, "it orders equal keys");
}

}  // namespace stridefuzz::oracle
