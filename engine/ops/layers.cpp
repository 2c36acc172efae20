#include "engine/ops/layers.h"

#include "support/errors.h"

namespace stridefuzz::engine {

Ref reshaped(Emitter& emit, const Ref& ref, const Shape& sizes) {
  if (ref.layout.elements() != product(sizes))
    throw Refusal("the engine takes a parameter only of the size that its input asks for");
  if (const std::optional<Layout> view = viewed_layout(ref.layout, sizes)) return ref.with(*view);
  return emit.copy(ref).with(contiguous_layout(sizes));
}

Ref laid_out(Array value, DType dtype, const Layout& layout) {
  Emitter& emit = *value.emitter;
  Ref result = emit.allocate(dtype, layout);
  if (const std::optional<Layout> view = viewed_layout(layout, value.shape())) {
    emit.store(result.with(*view), value);
  } else {
    emit.store(result, emit.load(reshaped(emit, emit.materialize(value), layout.sizes)));
  }
  return result;
}

void require_floating(const Tracer& tracer, const Values& tensors) {
  for (const Value& tensor : tensors) {
    if (tensor.is_tensor() && !is_floating(tracer[tensor.tensor()].ref.dtype))
      throw Refusal("the engine has this operator only for real floating tensors");
  }
}

std::vector<int> save_all(Recording& recording, const Values& tensors) {
  std::vector<int> places;
  int count = 0;
  for (const Value& tensor : tensors) {
    places.push_back(tensor.is_tensor() ? count++ : kNone);
    if (tensor.is_tensor()) recording.save(tensor.tensor());
  }
  return places;
}

}  // namespace stridefuzz::engine
