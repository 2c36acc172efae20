#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "oracle/checks/each.h"

namespace stridefuzz::oracle::checks {
namespace {

using Tensor = const TensorObservation&;

template <typename T>
Difference unless_equal(const Sides& sides, std::size_t place, std::string_view what, const T& want,
                        const T& got) {
  if (want == got) return std::nullopt;
  return fmt::format("{} has {} {} in eager, and {} on the target", sides.name(place), what, want, got);
}

/// Compares `read(tensor)` over the first `places` places.
template <typename Read>
Difference property(const Sides& sides, std::size_t places, std::string_view what, const Read& read) {
  return first_among(sides, 0, places, [&](std::size_t place, Tensor eager, Tensor target) {
    return unless_equal(sides, place, what, std::invoke(read, eager), std::invoke(read, target));
  });
}

bool is_empty(Tensor tensor) { return std::ranges::count(tensor.sizes, 0) > 0; }

Difference significant_strides_of(const Sides& sides, std::size_t place, Tensor eager, Tensor target) {
  for (std::size_t dim = 0; eager.sizes == target.sizes && !is_empty(eager) && dim < eager.sizes.size();
       ++dim) {
    if (eager.sizes[dim] > 1 && eager.strides[dim] != target.strides[dim])
      return unless_equal(sides, place, "strides", eager.strides, target.strides);
  }
  return std::nullopt;
}

/// Where `applies(eager's change, its input)` and the target disagrees on whether the counter moved at all.
template <typename Applies>
Difference counter_movement(const Sides& sides, const Applies& applies) {
  return first_among(sides, 0, sides.inputs(), [&](std::size_t i, Tensor eager, Tensor target) -> Difference {
    const std::int64_t want = eager.version - sides.eager.inputs[i].version_on_entry;
    const std::int64_t got = target.version - sides.target.inputs[i].version_on_entry;
    if (!applies(want, sides.eager.inputs[i]) || (want == 0) == (got == 0)) return std::nullopt;
    return fmt::format("the version counter of {} moves by {} in eager, and by {} on the target",
                       sides.name(i), want, got);
  });
}

}  // namespace

Difference dtypes(const Sides& sides) {
  return property(sides, sides.handles(), "dtype", [](Tensor tensor) { return tensor.values.dtype; });
}

Difference sizes(const Sides& sides) {
  return property(sides, sides.handles(), "sizes", &TensorObservation::sizes);
}
Difference requires_grad(const Sides& sides) {
  return property(sides, sides.handles(), "requires_grad", &TensorObservation::requires_grad);
}
Difference versions(const Sides& sides) {
  return property(sides, 2 * sides.handles(), "version", &TensorObservation::version);
}

Difference is_leaf(const Sides& sides) {
  return property(sides, sides.handles(), "is_leaf", [](Tensor tensor) {
    return !tensor.is_leaf ? "an error" : *tensor.is_leaf ? std::string_view("true") : "false";
  });
}

Difference version_moves(const Sides& sides) {
  return counter_movement(sides, [](std::int64_t change, const InputObservation& input) {
    return change != 0 && input.data_changed;
  });
}

Difference version_stays(const Sides& sides) {
  return counter_movement(sides, [](std::int64_t change, const InputObservation&) { return change == 0; });
}

Difference input_layouts(const Sides& sides) {
  return first_among(
      sides, 0, sides.handles(), [&](std::size_t place, Tensor eager, Tensor target) -> Difference {
        if (!eager.is_on_input_storage() || is_empty(eager)) return std::nullopt;
        const Difference strides = significant_strides_of(sides, place, eager, target);
        return strides ? strides : unless_equal(sides, place, "offset", eager.offset, target.offset);
      });
}

Difference significant_strides(const Sides& sides) {
  return first_among(sides, 0, sides.handles(), [&](std::size_t place, Tensor eager, Tensor target) {
    return significant_strides_of(sides, place, eager, target);
  });
}

Difference layouts(const Sides& sides) {
  const std::size_t all = 2 * sides.handles();
  if (Difference difference = property(sides, all, "sizes", &TensorObservation::sizes)) return difference;
  if (Difference difference = property(sides, all, "strides", &TensorObservation::strides)) return difference;
  if (Difference difference = property(sides, all, "offset", &TensorObservation::offset)) return difference;
  return property(sides, all, "a storage of bytes", &TensorObservation::storage_bytes);
}

}  // namespace stridefuzz::oracle::checks
