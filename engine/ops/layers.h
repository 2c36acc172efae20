#pragma once

#include "engine/ops/dims.h"
#include "engine/ops/registry.h"

// What the layers of a network have in common: norms.cpp, windows.cpp, attention.cpp and losses.cpp.
namespace stridefuzz::engine {

/// The dtype in which a layer computes on tensors of a floating `dtype`.
inline DType opmath_dtype(DType dtype) { return dtype == DType::Float64 ? dtype : DType::Float32; }

/// `math` folded over `dims`, which keep size 1.
inline Ref folded(Math math, Array terms, std::uint32_t dims) {
  return terms.emitter->materialize(terms.emitter->reduce(math, terms, dims));
}

/// The same, at every index of `terms`.
inline Array along(Math math, Array terms, std::uint32_t dims) {
  return terms.emitter->load(folded(math, terms, dims), terms.shape());
}

/// How many terms each result of a fold over `dims` has, at every index of `like`.
inline Array count_over(const Shape& shape, std::uint32_t dims, Array like) {
  return like.emitter->integer(term_count(shape, dims), like.shape()).to(like.dtype());
}

inline Array mean_along(Array terms, std::uint32_t dims) {
  return along(Math::Add, terms, dims) / count_over(terms.shape(), dims, terms);
}

/// The same elements under other sizes, from a copy if the strides cannot give that.
Ref reshaped(Emitter& emit, const Ref& ref, const Shape& sizes);

/// A new storage with that layout, which may have other sizes than `value` for the same elements.
Ref laid_out(Array value, DType dtype, const Layout& layout);

/// Throws Refusal unless each tensor among `tensors` is a real floating one.
void require_floating(const Tracer& tracer, const Values& tensors);

/// Saves those that are tensors, and gives the place of each in BackwardStep::saved, or kNone.
std::vector<int> save_all(Recording& recording, const Values& tensors);

}  // namespace stridefuzz::engine
