#include "oracle/validity/reach.h"

#include <ATen/ExpandUtils.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oracle/validity/families.h"

namespace stridefuzz::oracle {
namespace {

class Spreading {
 public:
  Spreading(const Invocation& call, const Pick& is_picked, Mark mark, Operands& results)
      : call_(call),
        family_(without_foreach(call.op.family)),
        is_picked_(is_picked),
        mark_(mark),
        results_(results) {}

  void run() {
    if (std::ranges::none_of(call_.sources(), [&](const Operand& source) { return has_picked(source); }))
      return;
    const bool is_foreach = family_ != call_.op.family;
    const bool is_elementwise = call_.op.pointwise || is_foreach || is_untagged_pointwise(family_);
    // Items that alias read what earlier ones wrote.
    if (!call_.op.is_custom && (call_.storages.empty() || !is_foreach)) {
      const bool chooses = is_among(family_, " where masked_fill ");
      if ((chooses || (!is_elementwise && passes_nan_on(family_))) && by_running()) return;
      if (is_elementwise && by_broadcasting(is_foreach)) return;
      if (works_on_rows(family_) && by_rows()) return;
    }
    for (Operand& result : results_) result.add_to_all(mark_);
  }

 private:
  bool has_picked(const Operand& operand) const {
    for (std::size_t i = 0; i < operand.values.size(); ++i) {
      if (is_picked_(operand, i)) return true;
    }
    return false;
  }

  /// An `out` that is also an operand may have been resized since it was read.
  static bool has_kept_its_sizes(const Operand& operand) {
    return !operand.tensor.defined() || operand.tensor.numel() == std::ssize(operand.values);
  }

  bool lends_only_its_type(const Operand& operand) const {
    return is_among(family_, " copy zero ") ? operand.name == "self"
                                            : is_cast(family_) && operand.name == "other";
  }

  bool by_broadcasting(bool is_foreach) {
    for (const Operand& operand : call_.operands) {
      if (lends_only_its_type(operand) || !has_picked(operand)) continue;
      for (std::size_t item = 0; item < results_.size(); ++item) {
        if (is_foreach && operand.item && *operand.item != item) continue;
        Operand& result = results_[item];
        if (!has_kept_its_sizes(operand) || !at::is_expandable_to(sizes_of(operand), sizes_of(result)))
          return false;
        const Ints from = broadcast_indices(sizes_of(operand), sizes_of(result));
        for (std::size_t i = 0; i < from.size(); ++i) {
          if (is_picked_(operand, from[i])) result.add(mark_, i);
        }
      }
    }
    return true;
  }

  bool by_rows() {
    const Operand& operand = call_.operands[0];
    if (call_.operands.size() > 1 || !has_kept_its_sizes(operand)) return false;
    const Ints rows = sizes_across_rows(call_.op, call_.arguments, sizes_of(operand));
    std::vector<bool> is_reached(std::reduce(rows.begin(), rows.end(), std::int64_t{1}, std::multiplies()));
    const Ints row_of = broadcast_indices(rows, sizes_of(operand));
    for (std::size_t i = 0; i < row_of.size(); ++i) {
      if (is_picked_(operand, i)) is_reached[row_of[i]] = true;
    }
    for (Operand& result : results_) {
      const Ints sizes = result.values.size() == is_reached.size() ? rows : sizes_of(result);
      if (!at::is_expandable_to(rows, sizes)) return false;
      const Ints from = broadcast_indices(rows, sizes);
      for (std::size_t i = 0; i < from.size(); ++i) {
        if (is_reached[from[i]]) result.add(mark_, i);
      }
    }
    return true;
  }

  /// Runs the operator with NaN for the picked elements and 1 for the others, and sees where NaN comes out.
  bool by_running() {
    const PreciseRun probe(call_, Widening::AllData);
    if (std::ranges::any_of(call_.sources(), [&](const Operand& source) {
          return !probe.is_widened(source) && has_picked(source);
        }))
      return false;
    const std::optional<Parts> parts =
        probe([&](const Operand& operand, std::size_t part, double value) -> double {
          if (is_picked_(operand, part / parts_of(operand.dtype))) return NAN;
          // Only some kernels let an `alpha` of 0 stop a NaN.
          return operand.is_number && std::isfinite(value) && operand.name != "alpha" ? value : 1;
        });
    std::size_t expected = 0;
    for (const Operand& result : results_) expected += result.values.size() * parts_of(result.dtype);
    if (!parts || parts->size() != expected) return false;

    std::size_t at = 0;
    for (Operand& result : results_) {
      // The indices of the winners go with their values, which come first.
      const std::size_t first = returns_indices(family_) ? 0 : at;
      const std::size_t count = result.values.size() * parts_of(result.dtype);
      for (std::size_t part = 0; part < count; ++part) {
        if (std::isnan((*parts)[first + part])) result.add(mark_, part / parts_of(result.dtype));
      }
      at += count;
    }
    mark_what_padding_reaches();
    return true;
  }

  /// The kernel that ran may skip the padding, and another may multiply it.
  void mark_what_padding_reaches() {
    if (!is_padded_convolution(call_.op, call_.arguments)) return;
    const auto meets_padding = [&](const Operand& operand) {
      return (family_ == "convolution_backward" || operand.name == "weight") && has_picked(operand);
    };
    if (std::ranges::none_of(call_.operands, meets_padding)) return;
    for (Operand& result : results_) {
      if (result.tensor.dim() > 1) result.add_to_all(mark_);
    }
  }

  const Invocation& call_;
  std::string_view family_;
  const Pick& is_picked_;
  Mark mark_;
  Operands& results_;
};

}  // namespace

void spread(const Invocation& call, const Pick& is_picked, Mark mark, Operands& results) {
  if (!results.empty()) Spreading(call, is_picked, mark, results).run();
}

Mark excuses_that_decide(const Invocation& call, const Stack& returned) {
  const std::string_view family = without_foreach(call.op.family);
  const bool returns_numbers = !returned.empty() && returned[0].isScalar();
  const bool returns_integers = !returned.empty() && returned[0].isTensor() &&
                                c10::isIntegralType(returned[0].toTensor().scalar_type(), true);
  const auto decides = [&](const Operand& operand) {
    if (returns_numbers || is_index(operand)) return true;
    if (returns_integers && is_divisor(family, operand.name)) return true;
    if (family == "masked_select") return operand.name == "mask";
    return call.op.schema.depends_on_data && family != "index";
  };
  Mark excuses = 0;
  for (const Operand& operand : call.operands) {
    if (operand.has(kExcuses) && decides(operand)) excuses |= union_of(operand.marks) & kExcuses;
  }
  return excuses;
}

Ints sizes_of(const Operand& operand) {
  return operand.tensor.defined() ? operand.tensor.sizes().vec() : Ints();
}

Ints broadcast_indices(const Ints& from, const Ints& to) {
  Ints strides(to.size(), 0);
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= from.size(); ++back) {
    const std::int64_t size = from[from.size() - back];
    if (size != 1) strides[to.size() - back] = stride;
    stride *= size;
  }
  return addresses_of(to, strides, 0);
}

Ints sizes_across_rows(const Operator& op, const Stack& arguments, Ints sizes) {
  const c10::IValue named = argument_named(op, arguments, "dim");
  const Ints dims = named.isInt() ? Ints{named.toInt()} : named.isIntList() ? named.toIntVector() : Ints();
  for (std::int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    if (dims.empty() || std::ranges::count(dims, dim) + std::ranges::count(dims, dim - std::ssize(sizes)) > 0)
      sizes[dim] = 1;
  }
  return sizes;
}

}  // namespace stridefuzz::oracle
