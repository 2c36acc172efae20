#include "engine/symbolic/overlap.h"

#include <algorithm>

namespace stridefuzz::engine {
namespace {

/// Conditions that prove something together. They become guards only if all of them hold.
class Proof {
 public:
  bool need(const Condition& condition) {
    conditions_.push_back(condition);
    return condition.hint();
  }

  bool accept() const {
    return std::ranges::all_of(conditions_, &Condition::hint) && std::ranges::all_of(conditions_, assume);
  }

 private:
  std::vector<Condition> conditions_;
};

/// The bytes of a layout, walked from the lowest with rising, non-negative steps.
struct Footprint {
  struct Axis {
    SymInt size;
    SymInt step;
  };
  SymInt first;
  std::vector<Axis> axes;
};

Footprint footprint_of(const Layout& layout, int width, Proof& proof) {
  Footprint footprint{.first = layout.offset * width};
  for (int dim = 0; dim < layout.rank(); ++dim) {
    const SymInt size = layout.sizes[dim];
    SymInt step = layout.strides[dim] * width;
    if (size.hint() == 1 && proof.need(size == 1)) continue;
    if (step.hint() < 0) {
      footprint.first = footprint.first + (size - 1) * step;
      step = -step;
    }
    proof.need(step >= 0);
    footprint.axes.push_back({size, step});
  }
  std::ranges::stable_sort(footprint.axes, {}, [](const Footprint::Axis& axis) { return axis.step.hint(); });
  return footprint;
}

bool surely_empty(const Layout& layout) {
  return std::ranges::any_of(layout.sizes, [](SymInt size) { return size.hint() == 0 && size == 0; });
}

/// How many bytes the axes span, leaving out those that move by whole periods (0 leaves out none).
SymInt span_of(const Footprint& footprint, int width, SymInt period, Proof& proof) {
  SymInt span = width;
  for (const auto& [size, step] : footprint.axes) {
    const bool whole_periods = period.hint() > 0 && step.hint() % period.hint() == 0;
    if (whole_periods) {
      proof.need(step % period == 0);
    } else {
      span = span + (size - 1) * step;
    }
  }
  return span;
}

}  // namespace

bool may_overlap_itself(const Layout& layout) {
  if (surely_empty(layout)) return false;
  Proof proof;
  SymInt reach = 0;
  for (const auto& [size, step] : footprint_of(layout, 1, proof).axes) {
    proof.need(step > reach);
    reach = reach + (size - 1) * step;
  }
  return !proof.accept();
}

bool may_overlap(const Layout& a, int a_width, const Layout& b, int b_width) {
  if (surely_empty(a) || surely_empty(b)) return false;
  Proof signs;
  const Footprint left = footprint_of(a, a_width, signs);
  const Footprint right = footprint_of(b, b_width, signs);
  const SymInt gap = right.first - left.first;

  Proof ranges = signs;
  ranges.need(gap.hint() >= 0 ? gap >= span_of(left, a_width, 0, ranges)
                              : -gap >= span_of(right, b_width, 0, ranges));
  if (ranges.accept()) return false;

  // Interleaved layouts, such as two columns, keep to different parts of each period.
  return std::ranges::none_of(left.axes, [&](const Footprint::Axis& axis) {
    const SymInt period = axis.step;
    if (period.hint() == 0 || gap.hint() % period.hint() == 0) return false;
    Proof phases = signs;
    phases.need(period > 0);
    const SymInt phase = gap % period;
    phases.need(phase >= span_of(left, a_width, period, phases));
    phases.need(phase + span_of(right, b_width, period, phases) <= period);
    return phases.accept();
  });
}

}  // namespace stridefuzz::engine
