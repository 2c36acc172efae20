#include "oracle/validity/hazards.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "corpus/format/limits.h"
#include "oracle/eager/tensors.h"
#include "oracle/validity/eager_bugs.h"
#include "oracle/validity/families.h"
#include "support/text.h"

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
    avoid_eager_bugs_in_write(op, arguments, destination);
    if (foreach && is_read_later_as_another_type(arguments, destination, item))
      throw IllDefined(InvalidCode::UndefinedMemory, "a later item reads what it writes under another dtype");
    // A lazy tensor is filled as a copy, and all of that is written back.
    const bool copies_back = op.family == "masked_fill" && is_lazy(destination);
    if ((!fills || copies_back) && overlaps_itself(destination))
      throw IllDefined(InvalidCode::OverlappingDestination, "its destination overlaps itself");
    for (std::size_t other = 0; other < arguments.size(); ++other) {
      Tensors sources = other == written ? Tensors() : tensors_in(arguments[other]);
      if (foreach && sources.size() == destinations.size()) sources = {sources[item]};
      for (const at::Tensor& source : sources) {
        if (elementwise ? is_read_out_of_step(source, destination) : share_bytes(source, destination)) {
          throw IllDefined(InvalidCode::ReadWhileWritten, "it reads elements that it also overwrites");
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

/// Numbers the elements, and reads those numbers with the operator's own indices.
/// Overlapping windows of a pool repeat an index with one value, and any order then gives the same.
bool unpools_two_values_to_one_place(const Operator& op, const Stack& arguments) {
  if (!op.family.starts_with("max_unpool") || arguments[0].toTensor().numel() == 0) return false;
  const at::Tensor values = arguments[0].toTensor().detach().flatten(op.family == "max_unpool2d" ? -2 : -3);
  const auto [places, order] = arguments[1].toTensor().reshape_as(values).sort(-1);
  const at::Tensor sorted = values.gather(-1, order);
  return places.diff().eq(0).logical_and(sorted.slice(-1, 1).ne(sorted.slice(-1, 0, -1))).any().item<bool>();
}

bool repeats_an_index(const Operator& op, const Stack& arguments) {
  if (op.family == "put" && !arguments[3].toBool() && arguments[0].toTensor().numel() > 0)
    return repeats_along(arguments[1].toTensor().flatten().remainder(arguments[0].toTensor().numel()), 0);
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
  // Its gradient goes to the element that its sort has put in that place.
  if (op.family.ends_with("quantile") && arguments[0].toTensor().requires_grad()) {
    const c10::IValue dim = argument_named(op, arguments, "dim");
    const at::Tensor self = arguments[0].toTensor().detach();
    return dim.isNone() ? repeats_along(self.flatten(), 0) : repeats_along(self, dim.toInt());
  }
  if (op.family != "sort" && op.family != "topk" && op.family != "argsort") return false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (op.schema.arguments[i].name == "stable" && arguments[i].isBool() && arguments[i].toBool())
      return false;
  }
  return repeats_along(arguments[0].toTensor(), argument_named(op, arguments, "dim").toInt());
}

bool has_its_memory(const at::Tensor& tensor) {
  return tensor.layout() != c10::kStrided || is_within_its_storage(tensor);
}

/// Eager clamps them, and Inductor takes the operator's name for a promise.
bool has_an_unsafe_index_out_of_range(const Operator& op, const Stack& arguments) {
  if (!op.family.starts_with("_unsafe_masked_index")) return false;
  const at::Tensor& self = arguments[0].toTensor();
  const c10::ArrayRef<c10::IValue> indices = arguments[2].toListRef();
  for (std::int64_t dim = 0; dim < std::min(std::ssize(indices), self.dim()); ++dim) {
    if (!indices[dim].isTensor()) continue;
    const at::Tensor& index = indices[dim].toTensor();
    if (index.lt(-self.size(dim))
            .logical_or(index.ge(self.size(dim)))
            .logical_and(arguments[1].toTensor())
            .any()
            .item<bool>())
      return true;
  }
  return false;
}

constexpr int kHighestDegree = 10'000;

/// Eager takes one step for each degree, and so may never end.
bool has_too_high_a_degree(const Operator& op, const Stack& arguments) {
  if (!op.family.starts_with("special_") || !contains(op.family, "_polynomial_")) return false;
  const c10::IValue& degree = arguments[1];
  return degree.isTensor()
             ? !degree.toTensor().tensor_data().to(at::kDouble).abs().le(kHighestDegree).all().item<bool>()
             : std::abs(degree.toScalar().toDouble()) > kHighestDegree;
}

/// As `embedding` and `gather` can be asked to.
bool makes_a_sparse_gradient(const Operator& op, const Stack& arguments, const Stack& results) {
  if (results.empty() || !results[0].isTensor() || !results[0].toTensor().requires_grad()) return false;
  return std::ranges::any_of(std::array{"sparse", "sparse_grad"}, [&](const char* name) {
    const c10::IValue flag = argument_named(op, arguments, name);
    return flag.isBool() && flag.toBool();
  });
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
  return std::ranges::all_of(addresses_of(part), [&](std::int64_t address) {
    for (std::int64_t byte = 0; byte < width_of(part); byte += static_cast<std::int64_t>(whole_width)) {
      if (!bytes.meets(address * width_of(part) + byte, 1)) return false;
    }
    return true;
  });
}

bool repeats_along(const at::Tensor& tensor, std::int64_t dim) {
  if (dim >= tensor.dim() || dim < -tensor.dim()) return false;
  const at::Tensor keys = std::get<0>(tensor.detach().sort(dim));
  // NaNs come last, and tie with each other.
  const at::Tensor earlier = keys.slice(dim, 0, -1);
  return keys.slice(dim, 1).eq(earlier).logical_or(earlier.isnan()).any().item<bool>();
}

bool are_finite(std::span<const c10::IValue> arguments) {
  return std::ranges::all_of(arguments, [](const c10::IValue& argument) {
    return std::ranges::all_of(tensors_in(argument), [](const at::Tensor& tensor) {
      return tensor.tensor_data().isfinite().all().item<bool>();
    });
  });
}

bool is_written(const Operator& op, const Stack& arguments, std::size_t slot) {
  constexpr std::size_t kTraining = 5;
  const Schema::Slot& declared = op.schema.arguments[slot];
  return declared.written ||
         (declared.name.starts_with("running_") &&
          is_among(op.family, " native_batch_norm batch_norm instance_norm _batch_norm_impl_index ") &&
          arguments[kTraining].toBool());
}

void check_before_running(const Operator& op, const Stack& arguments) {
  const auto is_freed = [](const c10::IValue& value) {
    return (value.isTensor() || value.isList()) && !std::ranges::all_of(tensors_in(value), has_its_memory);
  };
  if (op.family != "resize_storage" && !op.family.starts_with("sym_") &&
      std::ranges::any_of(arguments, is_freed))
    throw IllDefined(InvalidCode::UndefinedMemory, "it uses a tensor whose storage has been freed");
  if (has_an_unsafe_index_out_of_range(op, arguments))
    throw IllDefined(InvalidCode::OutOfRange, "an index that is not masked is out of range");
  avoid_eager_bugs(op, arguments);
  if (has_too_high_a_degree(op, arguments))
    throw IllDefined(InvalidCode::Limit, "past the limit of {} for the degree of a polynomial",
                     kHighestDegree);
  if (op.schema.effect != Schema::Effect::Write || op.pointwise) return;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    if (!slot.written || !slot.keyword_only) continue;
    const Tensors written = tensors_in(arguments[i]);
    if (std::ranges::any_of(written,
                            [&](const at::Tensor& out) { return is_also_read(op, arguments, out); }) ||
        repeats_an_out_beside_a_source(written, arguments[0]))
      throw IllDefined(InvalidCode::ReadWhileWritten, "it reads elements that it also overwrites");
  }
}

void check_result(const at::Tensor& result) {
  if (result.layout() != c10::kStrided || !result.is_cpu() || result.is_nested())
    throw IllDefined(InvalidCode::UnsupportedTensor, "a result is not a strided CPU tensor");
  // LibTorch takes a stride or an offset that has overflowed for a symbol.
  if (result.unsafeGetTensorImpl()->has_symbolic_sizes_strides())
    throw IllDefined(InvalidCode::Limit, "a stride or an offset overflows 64 bits");
  // fill_ with a differentiable value does this, although autograd forbids it everywhere else.
  if (dtype_of(result.scalar_type()) <= DType::Int64 && result.requires_grad())
    throw meets(EagerBug::IntegerRequiresGrad);
  if (std::ranges::any_of(result.sizes(), [](std::int64_t size) { return size < 0; }))
    throw meets(EagerBug::NegativeSize);
  if (result.dim() > limits::kRank)
    throw IllDefined(InvalidCode::Limit, "past the limit of {} dims", limits::kRank);
  if (result.numel() > limits::kElements)
    throw IllDefined(InvalidCode::Limit, "past the limit of {} elements in a tensor", limits::kElements);
  if (!is_within_its_storage(result))
    throw IllDefined(InvalidCode::UndefinedMemory, "a tensor reaches outside its storage");
}

void check_hazards(const Operator& op, const Stack& arguments, const Stack& results) {
  for (std::size_t i = 0; i < arguments.size() && !op.changes_metadata; ++i) {
    if (is_written(op, arguments, i)) check_write(op, arguments, i);
  }
  const bool scatters_a_view = op.family.ends_with("_scatter") && op.family != "masked_scatter";
  if (scatters_a_view && overlaps_itself(results[0].toTensor()))
    throw IllDefined(InvalidCode::OverlappingDestination, "its destination overlaps itself");
  if (op.family == "as_strided_scatter" &&
      ByteSet(addresses_of(arguments[2].toIntVector(), arguments[3].toIntVector(), 0), 1).has_repeat())
    throw IllDefined(InvalidCode::OverlappingDestination, "its destination overlaps itself");
  if (repeats_an_index(op, arguments) || unpools_two_values_to_one_place(op, arguments))
    throw IllDefined(InvalidCode::RepeatedIndex, "it writes through a repeated index without accumulating");
  if (makes_a_sparse_gradient(op, arguments, results))
    throw IllDefined(InvalidCode::UnsupportedTensor, "its gradient is a sparse tensor");
  if (op.family == "_unique2" && arguments[2].toBool() &&
      arguments[0].toTensor().isnan().sum().item<std::int64_t>() > 1)
    throw IllDefined(InvalidCode::Tie, "it says which of several NaNs each is");
  if (orders_ties(op, arguments)) throw IllDefined(InvalidCode::Tie, "it orders equal keys");
}

}  // namespace stridefuzz::oracle
