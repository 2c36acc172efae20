#include "engine/ops/emitter.h"

#include "engine/ops/strides.h"
#include "engine/symbolic/overlap.h"
#include "support/errors.h"

namespace stridefuzz::engine {

using Kind = Node::Kind;

DType Array::dtype() const { return emitter->node(*this).dtype; }

Array Array::to(DType target) const {
  if (target == dtype()) return *this;
  return emitter->emit({.kind = Kind::Map,
                        .dtype = target,
                        .math = Math::Cast,
                        .slots = {id, kNone, kNone},
                        .layout = {.sizes = emitter->node(*this).shape()}});
}

Array Array::like(double value) const {
  return emitter->constant(convert(Number::of_real(value), DType::Float64, dtype()), dtype(),
                           emitter->node(*this).shape());
}

Array map(Math math, Array a, Array b, Array c) {
  const DType dtype = is_comparison(math) ? DType::Bool : math == Math::Select ? b.dtype() : a.dtype();
  return a.emitter->emit({.kind = Kind::Map,
                          .dtype = dtype,
                          .math = math,
                          .slots = {a.id, b.id, c.id},
                          .layout = {.sizes = a.emitter->node(a).shape()}});
}

Array Emitter::emit(Node node) {
  if (!is_supported(node.dtype)) throw Refusal("the engine does not compute in {}", node.dtype);
  node.statement = statement;
  return {this, append(graph.nodes, std::move(node))};
}

int Emitter::add_storage(SymInt bytes) {
  graph.storages.push_back({bytes});
  return static_cast<int>(graph.storages.size()) - 1;
}

Ref Emitter::allocate(DType dtype, Layout layout) {
  const int storage = add_storage(layout.extent() * element_size(dtype));
  return {storage, dtype, std::move(layout)};
}

void Emitter::grow(const Ref& ref) {
  SymInt& bytes = graph.storages[ref.storage].bytes;
  bytes = max(bytes, ref.layout.extent() * element_size(ref.dtype));
}

Array Emitter::load(const Ref& ref) {
  return emit({.kind = Kind::Load, .dtype = ref.dtype, .memory = ref.storage, .layout = ref.layout});
}

void Emitter::store(const Ref& ref, Array value) {
  emit({.kind = Kind::Store,
        .dtype = ref.dtype,
        .slots = {value.to(ref.dtype).id, kNone, kNone},
        .memory = ref.storage,
        .layout = ref.layout});
}

void Emitter::accumulate(const Ref& ref, Array value) {
  if (!may_overlap_itself(ref.layout)) return store(ref, load(ref) + value.to(ref.dtype));
  store(ref, value);
  graph.nodes.back().accumulates = true;
}

void Emitter::fill(const Ref& ref, double value) {
  store(ref, constant(Number::of_real(value), DType::Float64, ref.shape()));
}

Ref Emitter::materialize(Array value) {
  const Ref ref = allocate(value.dtype(), contiguous_layout(node(value).shape()));
  store(ref, value);
  return ref;
}

Array Emitter::constant(Number value, DType dtype, const Shape& shape) {
  return emit({.kind = Kind::Constant, .dtype = dtype, .constant = value, .layout = {.sizes = shape}});
}

Array Emitter::index(const Layout& layout) {
  return emit({.kind = Kind::Index, .dtype = DType::Int64, .layout = layout});
}

Array Emitter::reduce(Math math, Array terms, std::uint32_t dims) {
  if (dims == 0) return terms;
  Node result{.kind = Kind::Reduce,
              .dtype = terms.dtype(),
              .math = math,
              .slots = {terms.id, kNone, kNone},
              .reduced = dims,
              .layout = {.sizes = node(terms).shape()}};
  for (int dim = 0; dim < result.layout.rank(); ++dim) {
    if (result.reduces(dim)) result.layout.sizes[dim] = 1;
  }
  return emit(std::move(result));
}

}  // namespace stridefuzz::engine
