#pragma once

#include "engine/ir/graph.h"

namespace stridefuzz::engine {

/// Elements in memory: a layout over a storage.
struct Ref {
  int storage = kNone;
  DType dtype = DType::Float32;
  Layout layout;

  const Shape& shape() const { return layout.sizes; }
  int rank() const { return layout.rank(); }
  Ref with(Layout other) const { return {storage, dtype, std::move(other)}; }
};

class Emitter;

/// An array node, with operators so that formulas read as formulas.
struct Array {
  Emitter* emitter = nullptr;
  NodeId id = kNone;

  DType dtype() const;
  Array to(DType target) const;
  /// A constant of this array's shape and dtype.
  Array like(double value) const;
};

Array map(Math math, Array a, Array b = {}, Array c = {});
inline Array operator+(Array a, Array b) { return map(Math::Add, a, b); }
inline Array operator-(Array a, Array b) { return map(Math::Subtract, a, b); }
inline Array operator*(Array a, Array b) { return map(Math::Multiply, a, b); }
inline Array operator/(Array a, Array b) { return map(Math::Divide, a, b); }
inline Array operator-(Array a) { return map(Math::Negate, a); }
inline Array operator<(Array a, Array b) { return map(Math::Less, a, b); }
inline Array operator<=(Array a, Array b) { return map(Math::LessEqual, a, b); }
inline Array equals(Array a, Array b) { return map(Math::Equal, a, b); }
inline Array select(Array condition, Array a, Array b) { return map(Math::Select, condition, a, b); }

/// Appends loads, arithmetic and stores to a mutating graph. It knows nothing of tensor objects.
class Emitter {
 public:
  Graph graph;
  int statement = kNone;  // Stamped on every node.

  int add_storage(SymInt bytes);
  /// A new storage that just holds `layout`.
  Ref allocate(DType dtype, Layout layout);
  /// Makes sure that the storage holds `ref`. What it gains is undefined.
  void grow(const Ref& ref);

  Array load(const Ref& ref);
  Array load(const Ref& ref, const Shape& broadcast) {
    return load(ref.with(ref.layout.broadcast_to(broadcast)));
  }
  /// Converts `value` to the dtype of `ref`.
  void store(const Ref& ref, Array value);
  /// Adds `value` to what is there, once for each index even where `ref` overlaps itself.
  void accumulate(const Ref& ref, Array value);
  void fill(const Ref& ref, double value);
  /// `value` in a new, contiguous storage.
  Ref materialize(Array value);

  Array constant(Number value, DType dtype, const Shape& shape);
  Array index(const Layout& layout);
  /// Bit d of `dims` selects dim d, which keeps size 1.
  Array reduce(Math math, Array terms, std::uint32_t dims);

  Array emit(Node node);
  const Node& node(Array array) const { return graph.nodes[array.id]; }
};

}  // namespace stridefuzz::engine
