#include "engine/trace/emitter.h"

#include "engine/symbolic/overlap.h"
#include "engine/trace/strides.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

Array cast(Array array, DType target) {
  if (target == array.dtype()) return array;
  const Node& source = array.emitter->node(array);
  const bool undoes_widening = is_half(target) && source.kind == Kind::Map && source.math == Math::Cast &&
                               array.emitter->graph.nodes[source.slots[0]].dtype == target;
  if (undoes_widening) return {array.emitter, source.slots[0]};
  return array.emitter->emit({.kind = Kind::Map,
                              .dtype = target,
                              .math = Math::Cast,
                              .slots = {array.id, kNone, kNone},
                              .layout = {.sizes = array.shape()}});
}

/// As memory of a real dtype holds it.
Array stored_as(Array array, DType target) {
  if (array.imaginary != kNone && target == DType::Bool)
    return array.real().to(target) | array.imag().to(target);
  return cast(is_half(target) ? cast(array.real(), DType::Float32) : array.real(), target);
}

Array widened(Array array) { return is_half(array.dtype()) ? cast(array, DType::Float32) : array; }

}  // namespace

DType part_type(DType dtype) {
  return dtype == DType::Complex64 ? DType::Float32 : dtype == DType::Complex128 ? DType::Float64 : dtype;
}

DType complex_type(DType part) {
  return part_type(part) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

Ref retyped(const Ref& ref) {
  Layout layout = ref.layout;
  if (is_complex(ref.dtype)) {
    for (SymInt& stride : layout.strides) stride = stride * 2;
    layout.offset = layout.offset * 2;
    return {ref.storage,
            part_type(ref.dtype),
            layout.inserted(ref.rank(), 2, 1),
            kNone,
            {.is_neg = ref.signs.is_neg}};
  }
  if (ref.rank() == 0 || layout.sizes.back() != 2) throw Error("complex numbers need a last dim of size 2");
  layout = layout.without(ref.rank() - 1);
  for (SymInt& stride : layout.strides) stride = stride / 2;
  layout.offset = layout.offset / 2;
  return {ref.storage, complex_type(ref.dtype), std::move(layout), kNone, ref.signs};
}

DType Array::dtype() const {
  const DType part = emitter->node(*this).dtype;
  return imaginary == kNone ? part : complex_type(part);
}

Shape Array::shape() const { return emitter->node(*this).shape(); }

Array Array::to(DType target) const {
  if (is_complex(target)) return make_complex(real().to(part_type(target)), imag().to(part_type(target)));
  return widened(stored_as(*this, target));
}

Array Array::like(double value) const {
  return emitter->constant(Number::of_real(value), DType::Float64, dtype(), shape());
}

Array Array::conjugate() const { return imaginary == kNone ? *this : make_complex(real(), -imag()); }

Array map(Math math, Array a, Array b, Array c) {
  if (a.imaginary != kNone || b.imaginary != kNone || c.imaginary != kNone) return map_complex(math, a, b, c);
  const DType dtype = is_comparison(math) ? DType::Bool : math == Math::Select ? b.dtype() : a.dtype();
  return a.emitter->emit({.kind = Kind::Map,
                          .dtype = dtype,
                          .math = math,
                          .slots = {a.id, b.id, c.id},
                          .layout = {.sizes = a.shape()}});
}

Array checked_index(Array index, SymInt size) {
  return map(Math::CheckedIndex, index, index.emitter->integer(size, index.shape()));
}

Array Emitter::emit(Node node) {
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
  const SymInt bytes = max(bytes_of(ref.storage), ref.layout.extent() * element_size(ref.dtype));
  if (resized_storages.contains(ref.storage)) return resize_storage(ref.storage, bytes);
  graph.storages[ref.storage].bytes = bytes;
}

void Emitter::resize_storage(int storage, SymInt bytes) {
  graph.storages[storage].bytes = max(graph.storages[storage].bytes, bytes);
  resized_storages[storage] = bytes;
}

SymInt Emitter::bytes_of(int storage) const {
  const auto resized = resized_storages.find(storage);
  return resized == resized_storages.end() ? graph.storages[storage].bytes : resized->second;
}

Ref Emitter::part_of(const Ref& complex, int part) {
  Ref pairs = retyped(complex);
  pairs.layout = pairs.layout.advanced(complex.rank(), part).without(complex.rank());
  if (complex.displacement != kNone) pairs.displacement = (Array{this, complex.displacement} * 2).id;
  return pairs.flipped({.is_neg = part == 1 && complex.signs.is_conj});
}

Array Emitter::load(const Ref& ref) {
  if (is_complex(ref.dtype)) {
    const Array real = load(part_of(ref, 0));
    return make_complex(real, load(part_of(ref, 1)));
  }
  if (ref.signs.is_neg) return -load(ref.flipped(kNegation));
  return widened(emit({.kind = Kind::Load,
                       .dtype = ref.dtype,
                       .indirect = ref.displacement != kNone,
                       .slots = {ref.displacement, kNone, kNone},
                       .memory = ref.storage,
                       .layout = ref.layout}));
}

void Emitter::store(const Ref& ref, Array value) {
  if (is_complex(ref.dtype)) {
    store(part_of(ref, 0), value.real());
    return store(part_of(ref, 1), value.imag());
  }
  if (ref.signs.is_neg) return store(ref.flipped(kNegation), -value.to(ref.dtype));
  emit({.kind = Kind::Store,
        .dtype = ref.dtype,
        .indirect = ref.displacement != kNone,
        .slots = {stored_as(value, ref.dtype).id, ref.displacement, kNone},
        .memory = ref.storage,
        .layout = ref.layout});
}

void Emitter::accumulate(const Ref& ref, Array value) {
  if (ref.displacement == kNone && !may_overlap_itself(ref.layout))
    return store(ref, load(ref) + value.to(ref.dtype));
  if (is_complex(ref.dtype)) {
    accumulate(part_of(ref, 0), value.real());
    return accumulate(part_of(ref, 1), value.imag());
  }
  if (element_size(ref.dtype) >= 4) {
    store(ref, value);
    graph.nodes.back().accumulates = true;
    return;
  }
  // The device has no atomics this narrow, so the sums are taken at the same places in wider memory.
  Ref wide = ref;
  wide.dtype = is_half(ref.dtype) ? DType::Float32 : DType::Int32;
  wide.storage = add_storage(graph.storages[ref.storage].bytes * (4 / element_size(ref.dtype)));
  store(wide, load(ref));
  accumulate(wide, value.to(ref.dtype));
  store(ref, load(wide));
}

void Emitter::fill(const Ref& ref, double value) {
  store(ref, constant(Number::of_real(value), DType::Float64, ref.dtype, ref.shape()));
}

Ref Emitter::materialize(Array value, DType dtype) {
  const Ref ref = allocate(dtype, contiguous_layout(value.shape()));
  store(ref, value);
  return ref;
}

Ref Emitter::zeros(DType dtype, const Shape& shape) {
  const Ref ref = allocate(dtype, contiguous_layout(shape));
  fill(ref, 0);
  return ref;
}

Array Emitter::constant(Number value, DType from, DType dtype, const Shape& shape) {
  if (is_complex(dtype)) return constant(value, from, part_type(dtype), shape).to(dtype);
  return emit({.kind = Kind::Constant,
               .dtype = is_half(dtype) ? DType::Float32 : dtype,
               .constant = convert(value, from, dtype),
               .layout = {.sizes = shape}});
}

Array Emitter::integer(SymInt value, const Shape& shape) {
  if (value.is_constant()) return constant({value.hint()}, DType::Int64, DType::Int64, shape);
  return index({shape, Shape(shape.size(), 0), value});
}

Array Emitter::index(const Layout& layout) {
  return emit({.kind = Kind::Index, .dtype = DType::Int64, .layout = layout});
}

Array Emitter::position(const Shape& shape, int dim) {
  Layout layout{shape, Shape(shape.size(), 0), 0};
  if (dim < layout.rank()) layout.strides[dim] = 1;
  return index(layout);
}

Array Emitter::reduce(Math math, Array terms, std::uint32_t dims) {
  if (dims == 0) return terms;
  if (terms.imaginary != kNone) {
    // A kernel reduces once.
    const Ref real = materialize(reduce(math, terms.real(), dims));
    const Array imag = load(materialize(reduce(math, terms.imag(), dims)));
    return make_complex(load(real), imag);
  }
  Node result{.kind = Kind::Reduce,
              .dtype = terms.dtype(),
              .math = math,
              .slots = {terms.id, kNone, kNone},
              .reduced = dims,
              .layout = {.sizes = terms.shape()}};
  for (int dim = 0; dim < result.layout.rank(); ++dim) {
    if (result.reduces(dim)) result.layout.sizes[dim] = 1;
  }
  return emit(std::move(result));
}

}  // namespace stridefuzz::engine
