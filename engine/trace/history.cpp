#include "engine/trace/history.h"

#include "engine/symbolic/overlap.h"
#include "engine/trace/strides.h"
#include "support/errors.h"

namespace stridefuzz::engine {

Ref zero_gradient(Emitter& emit, DType dtype, const Shape& shape) {
  const Ref zero = emit.allocate(dtype, {});
  emit.fill(zero, 0);
  return zero.broadcast_to(shape);
}

Ref strided_gradient(Emitter& emit, const Ref& grad, const Layout& base, const Layout& view) {
  if (view.empty() || base.empty()) return zero_gradient(emit, grad.dtype, base.sizes);
  const SymInt first = min(base.offset, view.offset);
  const Layout flat{{max(base.extent(), view.extent()) - first}, {1}, 0};
  const auto scattered = [&](const Layout& layout, Array values) {
    const Ref memory = emit.allocate(grad.dtype, flat);
    emit.fill(memory, 0);
    emit.accumulate(memory.with({layout.sizes, layout.strides, layout.offset - first}), values);
    return memory.with({base.sizes, base.strides, base.offset - first});
  };
  Ref sums = scattered(view, emit.load(grad));
  if (!may_overlap_itself(base)) return sums;
  const Ref counts = scattered(base, emit.integer(1, base.sizes));
  return emit.materialize(emit.load(sums) / emit.load(counts));
}

Ref fitted_gradient(Emitter& emit, const Ref& grad, const GradNode::Slot& slot) {
  // Eager gives a reduced scalar a gradient of size 1, which still fits where `out=` has taken that dim away.
  if (grad.rank() == 0 && slot.shape.size() == 1 && slot.shape[0] == 1)
    return fitted_gradient(emit, grad.broadcast_to(slot.shape), slot);
  const int added = grad.rank() - static_cast<int>(slot.shape.size());
  if (added < 0) throw Error("a gradient has the wrong shape");
  std::uint32_t summed = (1U << added) - 1;
  for (int dim = added; dim < grad.rank(); ++dim) {
    if (slot.shape[dim - added] == grad.shape()[dim]) continue;
    if (slot.shape[dim - added] != 1) throw Error("a gradient has the wrong shape");
    summed |= 1U << dim;
  }
  if (summed == 0 && grad.dtype == slot.dtype) return grad;
  Ref fitted = emit.materialize(emit.reduce(Math::Add, emit.load(grad), summed).to(slot.dtype));
  for (int dim = 0; dim < added; ++dim) fitted.layout = fitted.layout.without(0);
  return fitted;
}

Ref replayed(Ref base, std::span<const ViewStep> steps) {
  for (const ViewStep& step : steps) {
    const auto* layout = std::get_if<Layout>(&step);
    const auto* flips = std::get_if<Signs>(&step);
    base = layout != nullptr ? base.with(*layout) : flips != nullptr ? base.flipped(*flips) : retyped(base);
  }
  return base;
}

Ref replay_gradient(Emitter& emit, const Ref& grad, const Ref& base, std::span<const ViewStep> steps) {
  if (steps.empty()) return grad;
  const Ref later = replay_gradient(emit, grad, replayed(base, steps.first(1)), steps.subspan(1));
  if (const auto* layout = std::get_if<Layout>(steps.data()))
    return strided_gradient(emit, later, base.layout, *layout);
  // The other steps undo themselves.
  return replayed(emit.copy(later), steps.first(1));
}

Derivative through_view(Derivative write, Layout base, ViewReplay view) {
  base.offset = 0;
  return [write = std::move(write), base = std::move(base), view = std::move(view)](BackwardStep& step,
                                                                                    std::size_t input) {
    Emitter& emit = step.emit;
    Ref whole = emit.allocate(step.grads[0].dtype, base);
    // After set_ or as_strided, the view can lie in the gaps of its base.
    if (!identical(base.extent(), base.elements())) emit.fill(whole.with({{base.extent()}, {1}, 0}), 0);
    emit.store(whole, emit.load(step.grads[0]));
    const Ref part = replayed(whole, view);
    BackwardStep inner{emit, {emit.copy(part)}, step.saved};
    Ref grad = write(inner, input);
    if (input != 0) return grad;
    emit.store(part, emit.load(grad, part.shape()));
    return whole;
  };
}

}  // namespace stridefuzz::engine
