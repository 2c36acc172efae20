#pragma once

#include <map>

#include "engine/ir/graph.h"

namespace stridefuzz::engine {

/// Whether a tensor of this dtype can have a gradient.
inline bool is_differentiable(DType dtype) { return dtype >= DType::Float16; }
/// The dtype of each part of a complex number. Any other dtype is its own.
DType part_type(DType dtype);
DType complex_type(DType part);

/// LibTorch's lazy bits: a tensor's values are those in memory, conjugated or negated.
struct Signs {
  bool is_conj = false;
  bool is_neg = false;

  bool operator==(const Signs&) const = default;
  Signs operator^(Signs other) const { return {is_conj != other.is_conj, is_neg != other.is_neg}; }
};

inline constexpr Signs kConjugation{.is_conj = true};
inline constexpr Signs kNegation{.is_neg = true};

/// Elements in memory: a layout over a storage.
struct Ref {
  int storage = kNone;
  DType dtype = DType::Float32;
  Layout layout;
  NodeId displacement = kNone;  // An int64 array that is added to each element's address. No tensor has one.
  Signs signs;

  const Shape& shape() const { return layout.sizes; }
  int rank() const { return layout.rank(); }
  Ref with(Layout other) const { return {storage, dtype, std::move(other), kNone, signs}; }
  Ref broadcast_to(const Shape& sizes) const { return with(layout.broadcast_to(sizes)); }
  /// As a tensor of rank 0.
  Ref first_element() const { return with({.offset = layout.offset}); }
  Ref flipped(Signs flips) const { return {storage, dtype, layout, displacement, signs ^ flips}; }
};

/// The same memory as view_as_real or view_as_complex shows it, whichever applies.
Ref retyped(const Ref& ref);

class Emitter;

/// An array, with operators so that formulas read as formulas. The graph knows neither complex numbers
/// nor arithmetic in half precision: the first is a pair of nodes, and the second is held as float32.
struct Array {
  Emitter* emitter = nullptr;
  NodeId id = kNone;
  NodeId imaginary = kNone;

  bool exists() const { return emitter != nullptr; }
  DType dtype() const;
  Shape shape() const;
  /// Rounded as `target` would round it.
  Array to(DType target) const;
  /// A constant of this array's shape and dtype.
  Array like(double value) const;
  Array real() const { return {emitter, id}; }
  Array imag() const { return imaginary == kNone ? like(0) : Array{emitter, imaginary}; }
  Array conjugate() const;
};

inline Array make_complex(Array real, Array imag) { return {real.emitter, real.id, imag.id}; }

Array map(Math math, Array a, Array b = {}, Array c = {});
/// What `map` does when an operand is complex.
Array map_complex(Math math, Array a, Array b, Array c);

inline Array operator+(Array a, Array b) { return map(Math::Add, a, b); }
inline Array operator-(Array a, Array b) { return map(Math::Subtract, a, b); }
inline Array operator*(Array a, Array b) { return map(Math::Multiply, a, b); }
inline Array operator/(Array a, Array b) { return map(Math::Divide, a, b); }
inline Array operator%(Array a, Array b) { return map(Math::Remainder, a, b); }
inline Array operator+(Array a, double b) { return a + a.like(b); }
inline Array operator-(Array a, double b) { return a - a.like(b); }
inline Array operator-(double a, Array b) { return b.like(a) - b; }
inline Array operator*(Array a, double b) { return a * a.like(b); }
inline Array operator/(double a, Array b) { return b.like(a) / b; }
inline Array operator-(Array a) { return map(Math::Negate, a); }
inline Array operator&(Array a, Array b) { return map(Math::And, a, b); }
inline Array operator|(Array a, Array b) { return map(Math::Or, a, b); }
inline Array operator<(Array a, Array b) { return map(Math::Less, a, b); }
inline Array operator<=(Array a, Array b) { return map(Math::LessEqual, a, b); }
inline Array equals(Array a, Array b) { return map(Math::Equal, a, b); }
inline Array equals(Array a, double b) { return equals(a, a.like(b)); }
inline Array is_nan(Array a) { return map(Math::NotEqual, a, a); }
inline Array select(Array condition, Array a, Array b) { return map(Math::Select, condition, a, b); }
inline Array zero_unless(Array condition, Array a) { return select(condition, a, a.like(0)); }
inline Array zero_if(Array condition, Array a) { return select(condition, a.like(0), a); }
/// For an index that comes from data. One that is not below `size` stops the kernel, as it does in eager.
Array checked_index(Array index, SymInt size);

/// Appends loads, arithmetic and stores to a mutating graph. It knows nothing of tensor objects.
class Emitter {
 public:
  Graph graph;
  int statement = kNone;                   // Stamped on every node.
  std::map<int, SymInt> resized_storages;  // With their present bytes.

  int add_storage(SymInt bytes);
  /// A new storage that just holds `layout`.
  Ref allocate(DType dtype, Layout layout);
  /// Makes sure that the storage holds `ref`. What it gains is undefined.
  void grow(const Ref& ref);
  /// The graph keeps a storage at its largest, so one that shrinks does so only once the call ends.
  void resize_storage(int storage, SymInt bytes);
  SymInt bytes_of(int storage) const;

  Array load(const Ref& ref);
  Array load(const Ref& ref, const Shape& broadcast) { return load(ref.broadcast_to(broadcast)); }
  /// Converts `value` to the dtype of `ref`.
  void store(const Ref& ref, Array value);
  /// Adds `value` to what is there, once for each index even where `ref` overlaps itself.
  void accumulate(const Ref& ref, Array value);
  void fill(const Ref& ref, double value);
  /// `value` in a new, contiguous storage.
  Ref materialize(Array value, DType dtype);
  Ref materialize(Array value) { return materialize(value, value.dtype()); }
  /// A contiguous copy.
  Ref copy(const Ref& ref) { return materialize(load(ref), ref.dtype); }
  Ref zeros(DType dtype, const Shape& shape);

  /// `value` is of type `from`, and is converted.
  Array constant(Number value, DType from, DType dtype, const Shape& shape);
  Array integer(SymInt value, const Shape& shape);
  Array index(const Layout& layout);
  /// Each element's index along one dim.
  Array position(const Shape& shape, int dim);
  /// Bit d of `dims` selects dim d, which keeps size 1.
  Array reduce(Math math, Array terms, std::uint32_t dims);

  Array emit(Node node);
  const Node& node(Array array) const { return graph.nodes[array.id]; }

 private:
  /// Part 0 is the real one.
  Ref part_of(const Ref& complex, int part);
};

}  // namespace stridefuzz::engine
