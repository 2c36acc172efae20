#pragma once

#include <optional>

#include "engine/trace/emitter.h"

namespace stridefuzz::engine {

/// Elements of a tensor that index tensors choose. Every indexed read and write is one of these, and
/// its derivative is the same selection in the gradient.
struct Selection {
  struct Index {
    int dim;  // Of the tensor.
    Ref ref;  // Of the selection's shape.
  };

  Shape shape;
  std::vector<int> dims;  // For each axis of `shape`, the dim of the tensor that it walks, or kNone.
  std::vector<Index> indices;

  /// Without what the indices add.
  Layout layout_in(const Layout& tensor) const;
  Ref in(Emitter& emit, const Ref& tensor) const;
};

/// Whole slices along `dim`, as for index_select. `index` has at most one dim.
Selection slices_at(const Shape& tensor, int dim, const Ref& index);

/// An element for each of `index`, as for gather.
Selection elements_at(const Shape& tensor, int dim, const Ref& index);

/// An element for each of `index`, which counts in logical order, as for take.
Selection elements_in_order(Emitter& emit, const Shape& tensor, const Ref& index);

/// For each element of `mask` that holds, the next one in logical order. The others name the first.
Selection one_for_each_chosen(Emitter& emit, const Shape& tensor, const Ref& mask);

/// As in `tensor[:, i, j]`, with integer indices. `operands` gets the layouts that eager iterates over.
Selection subscripted(const Shape& tensor, const std::vector<std::optional<Ref>>& indices,
                      std::vector<Layout>* operands = nullptr);

/// Replaces each element by the sum of it and all before it along `dim`.
void take_prefix_sums(Emitter& emit, const Ref& terms, int dim);

/// For each element of `mask`, how many are true up to and including it, in logical order.
Ref running_count(Emitter& emit, const Ref& mask);

/// Puts the `values` for which `mask` holds into `result`, which has one dim of just that size.
void compact(Emitter& emit, const Ref& mask, const Ref& counts, Array values, const Ref& result);

/// The result of `nonzero`, for a mask with `count` true elements.
Ref coordinates_of(Emitter& emit, const Ref& mask, SymInt count);

/// How many elements are not zero, in a storage of its own.
Ref count_nonzero(Emitter& emit, const Ref& ref);

}  // namespace stridefuzz::engine
