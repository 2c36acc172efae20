#pragma once

#include "engine/ops/arguments.h"

// Sets of dims, as Emitter::reduce takes them: bit d stands for dim d.
namespace stridefuzz::engine {

inline bool has_dim(std::uint32_t dims, std::size_t dim) { return ((dims >> dim) & 1) != 0; }

/// The dims from `first` up to, but not including, `end`.
inline std::uint32_t dims_between(int first, int end) { return (1U << end) - (1U << first); }

/// The dims that a reduction's `dim` argument names. None and an empty list name all of them.
inline std::uint32_t reduced_dims(const Value& given, int rank) {
  std::uint32_t dims = 0;
  if (!given.is_none()) {
    for (const int dim : given.dims(rank)) dims |= 1U << dim;
  }
  const std::uint32_t all = dims_between(0, rank);
  return dims == 0 ? all : dims & all;
}

/// How many terms each result of a reduction over `dims` has.
inline SymInt term_count(const Shape& shape, std::uint32_t dims) {
  SymInt count = 1;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) count = count * (has_dim(dims, dim) ? shape[dim] : 1);
  return count;
}

inline Ref without_dims(Ref ref, std::uint32_t dims) {
  for (int dim = ref.rank(); dim-- > 0;) {
    if (has_dim(dims, dim)) ref.layout = ref.layout.without(dim);
  }
  return ref;
}

/// Puts `dims` back, each with size 1.
inline Ref with_dims(Ref ref, std::uint32_t dims) {
  for (int dim = 0; (dims >> dim) != 0; ++dim) {
    if (has_dim(dims, dim)) ref.layout = ref.layout.inserted(dim, 1, 0);
  }
  return ref;
}

}  // namespace stridefuzz::engine
