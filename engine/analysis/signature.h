#pragma once

#include <optional>
#include <vector>

#include "corpus/format/case.h"
#include "engine/symbolic/shapes.h"
#include "engine/trace/tracer.h"

namespace stridefuzz::engine {

/// All that compilation may know about one tensor object. It holds no data.
struct TensorFacts {
  DType dtype = DType::Float32;
  Ints sizes;
  Ints strides;
  std::int64_t offset = 0;
  int storage = kNone;  // kNone for a base that is not itself an argument: `fn` cannot reach its data.
  int counter = 0;
  int base = kNone;  // An index into Signature::tensors.
  ViewOrigin origin = ViewOrigin::Plain;
  bool is_grad_leaf = false;
  bool has_grad_fn = false;
  bool grad_fn_is_stale = false;
  Signs signs;

  struct Placement {
    Ints sizes;
    Ints strides;
    std::int64_t offset = 0;
  };
  /// Where the steps that made a conjugated or retyped view lead, if set_ has moved it since.
  std::optional<Placement> as_made;
  /// Those steps read an overlapping base by strides, so that its indices share each gradient.
  bool is_made_by_strides = false;
};

/// The arguments of one call. Storages and counters are numbered in order of appearance.
struct Signature {
  std::vector<TensorFacts> tensors;  // Each distinct argument, and then their bases.
  std::vector<int> arguments;        // Indices into `tensors`.
  Ints storage_bytes;

  /// Dtypes, ranks and every kind of aliasing. A compilation serves one structure only.
  Ints structure() const;
  /// The sizes, strides and offsets, in the order in which `bind_inputs` numbers them.
  Ints facts() const;
};

/// Puts the signature's tensors into an empty tracer, and returns what each fact must equal.
/// When `dynamic`, sizes and strides above 1 become symbols, and so does every offset.
Shape bind_inputs(const Signature& signature, const std::vector<std::string>& names, bool dynamic,
                  Shapes& shapes, Tracer& tracer);

}  // namespace stridefuzz::engine
