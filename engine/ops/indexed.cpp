#include "engine/ops/indexed.h"

#include <fmt/format.h>

#include <numeric>

#include "engine/symbolic/overlap.h"

namespace stridefuzz::engine {
namespace {

std::vector<Ref> refs_of(const Tracer& tracer, const std::vector<TensorId>& tensors) {
  std::vector<Ref> refs;
  for (const TensorId tensor : tensors) refs.push_back(tracer[tensor].ref);
  return refs;
}

/// The first `shape` elements along each dim.
Layout cropped(const Layout& layout, const Shape& shape) {
  Selection corner{shape, std::vector<int>(shape.size())};
  std::iota(corner.dims.begin(), corner.dims.end(), 0);
  return corner.layout_in(layout);
}

Array source_of(Tracer& tracer, const IndexedWrite& write, DType dtype, const Shape& shape) {
  if (!write.source.is_tensor()) return write.source.number(tracer, dtype, shape);
  const Ref& source = tracer[write.source.tensor()].ref;
  const Array value = tracer
                          .load(source.with(write.crops_source ? cropped(source.layout, shape)
                                                               : source.layout.broadcast_to(shape)))
                          .to(dtype);
  return write.alpha.is_none() ? value : value * write.alpha.number(tracer, dtype, shape);
}

/// Where a write goes: to `self`, or to a copy of it that is broadcast to `shape`.
Ref destination(Tracer& tracer, TensorId self, CopyFormat copy, const Shape& shape) {
  const Ref& ref = tracer[self].ref;
  if (!copy) return ref;
  Ref fresh = tracer.allocate(ref.dtype, layout_like(ref.layout.broadcast_to(shape), *copy));
  tracer.store(fresh, tracer.load(ref, shape));
  return fresh;
}

Value finish_write(Tracer& tracer, TensorId self, const Ref& written, Recording& recording,
                   Derivative derivative) {
  if (written.storage != tracer[self].ref.storage) {
    const TensorId result = tracer.make_tensor(written);
    recording.attach({result}, std::move(derivative));
    return {result};
  }
  tracer.note_write(self);
  recording.rebase(self, std::move(derivative));
  return {self};
}

}  // namespace

Value read_indexed(Tracer& tracer, TensorId self, const IndexedRead& read) {
  Recording recording(tracer, {self});
  const Ref& source = tracer[self].ref;
  const Selection selection = read.select(tracer, source.shape(), refs_of(tracer, read.indices));
  const Ref copy = tracer.allocate(source.dtype, read.layout.value_or(contiguous_layout(selection.shape)));
  tracer.store(copy.broadcast_to(selection.shape), tracer.load(selection.in(tracer, source)));
  const TensorId result = tracer.make_tensor(copy);

  for (const TensorId index : read.indices) recording.save(index);
  if (read.saves_self) recording.save(self);
  recording.attach({result}, [read, shape = source.shape()](BackwardStep& step, std::size_t) {
    if (const std::optional<Ref> direct = read.shortcut ? read.shortcut(step, 0) : std::nullopt)
      return *direct;
    Ref whole = step.emit.zeros(step.grads[0].dtype, read.saves_self ? step.saved.back().shape() : shape);
    const Selection chosen =
        read.select(step.emit, whole.shape(), std::span(step.saved).first(read.indices.size()));
    const Ref& grad = step.grads[0];
    step.emit.accumulate(
        chosen.in(step.emit, whole),
        step.emit.load(read.crops_gradient ? grad.with(cropped(grad.layout, chosen.shape)) : grad,
                       chosen.shape));
    return whole;
  });
  return {result};
}

Value write_indexed(Tracer& tracer, TensorId self, CopyFormat copy, const IndexedWrite& write) {
  Recording recording(tracer, {self, write.source.tensor_or_none()});
  if (!write.adds || write.always_saves_indices || recording.needs(1)) {
    for (const TensorId index : write.indices) recording.save(index);
  }
  if (write.saves_source && recording.needs(1)) recording.save(write.source.tensor());

  const Ref target = destination(tracer, self, copy, tracer[self].ref.shape());
  const Selection selection = write.select(tracer, target.shape(), refs_of(tracer, write.indices));
  // Eager does not look at the indices of an empty tensor.
  if (!Layout{.sizes = selection.shape}.empty() && !target.layout.empty()) {
    const Array value = source_of(tracer, write, target.dtype, selection.shape);
    const Ref chosen = selection.in(tracer, target);
    write.adds ? tracer.accumulate(chosen, value) : tracer.store(chosen, value);
  }

  const bool expands = write.saves_source && tracer[write.source.tensor()].ref.rank() > 0;
  return finish_write(
      tracer, self, target, recording, [write, expands](BackwardStep& step, std::size_t input) {
        Emitter& emit = step.emit;
        Ref grad = step.grads[0];
        if (input == 0 && write.adds) return grad;
        if (const std::optional<Ref> direct = write.shortcut ? write.shortcut(step, input) : std::nullopt)
          return *direct;
        const Selection chosen =
            write.select(emit, grad.shape(), std::span(step.saved).first(write.indices.size()));
        if (input == 0) {
          grad = emit.copy(grad);
          emit.fill(chosen.in(emit, grad), 0);
          return grad;
        }
        const Array picked = emit.load(chosen.in(emit, grad));
        const Ref part = emit.materialize(
            write.alpha.is_none() ? picked
                                  : picked * write.alpha.number(emit, grad.dtype, chosen.shape).conjugate());
        // Eager expands it to the source as that is by now.
        return expands && step.saved.back().rank() >= part.rank()
                   ? part.broadcast_to(step.saved.back().shape())
                   : part;
      });
}

Value write_masked(Tracer& tracer, TensorId self, CopyFormat copy, TensorId mask, const Value& value,
                   const std::function<Layout(const Layout&)>& lay) {
  Recording recording(tracer, {self, value.tensor_or_none()}, tracer[self].ref.dtype);
  recording.save(mask);
  const auto laid = [lay](const Ref& ref) { return lay ? ref.with(lay(ref.layout)) : ref; };
  const Ref holds = laid(tracer[mask].ref);
  const Shape shape = broadcast_shape({tracer[self].ref.layout, holds.layout});
  const Ref target = destination(tracer, self, copy, shape);

  Array chosen = tracer.load(holds, shape).to(DType::Bool);
  if (may_overlap_itself(target.layout)) {
    // An element is written if any of its indices is chosen, and all their threads must agree on that.
    const Ref votes = tracer.allocate(DType::Int32, target.layout);
    tracer.fill(votes, 0);
    tracer.accumulate(votes, chosen);
    chosen = tracer.load(votes).to(DType::Bool);
  }
  const Ref* filler = value.is_tensor() ? &tracer[value.tensor()].ref : nullptr;
  const Array fill = filler != nullptr ? tracer.load(filler->first_element(), shape).to(target.dtype)
                                       : value.number(tracer, target.dtype, shape);
  tracer.store(target, select(chosen, fill, tracer.load(target)));

  return finish_write(tracer, self, target, recording, [laid](BackwardStep& step, std::size_t input) {
    const Ref saved = laid(step.saved[0]);
    const Shape both = broadcast_shape({step.grads[0].layout, saved.layout});
    const Array filled = step.emit.load(saved, both).to(DType::Bool);
    const Array grad = step.emit.load(step.grads[0], both);
    return step.emit.materialize(input == 0 ? zero_if(filled, grad) : zero_unless(filled, grad));
  });
}

Value write_in_order(Tracer& tracer, TensorId self, CopyFormat copy, TensorId mask, TensorId source) {
  Recording recording(tracer, {self, source});
  recording.save(mask);
  const Ref& values = tracer[source].ref;
  const Shape shape = broadcast_shape({tracer[self].ref.layout, tracer[mask].ref.layout});
  const Ref target = destination(tracer, self, copy, shape);
  if (!values.layout.empty()) {
    const Ref holds = tracer[mask].ref.broadcast_to(shape);
    const Array next = tracer.load(one_for_each_chosen(tracer, values.shape(), holds).in(tracer, values));
    tracer.store(target, select(tracer.load(holds).to(DType::Bool), next, tracer.load(target)));
  }

  return finish_write(
      tracer, self, target, recording, [sizes = values.shape()](BackwardStep& step, std::size_t input) {
        Emitter& emit = step.emit;
        const Shape both = broadcast_shape({step.grads[0].layout, step.saved[0].layout});
        const Ref holds = step.saved[0].broadcast_to(both);
        const Array chosen = emit.load(holds).to(DType::Bool);
        const Array grad = emit.load(step.grads[0], both);
        if (input == 0) return emit.materialize(zero_if(chosen, grad));
        Ref whole = emit.zeros(step.grads[0].dtype, sizes);
        if (!whole.layout.empty())
          emit.accumulate(one_for_each_chosen(emit, sizes, holds).in(emit, whole), zero_unless(chosen, grad));
        return whole;
      });
}

void add_both_forms(Registry& ops, std::string_view name, std::string_view rest, MemoryFormat format,
                    Value (*write)(Tracer&, const Arguments&, CopyFormat)) {
  ops.add(fmt::format("{}{}", name, rest),
          [=](Tracer& tracer, const Arguments& args) { return write(tracer, args, format); });
  ops.add(fmt::format("{}_{}", name, rest),
          [=](Tracer& tracer, const Arguments& args) { return write(tracer, args, std::nullopt); });
}

}  // namespace stridefuzz::engine
