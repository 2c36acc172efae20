#pragma once

#include "engine/ops/registry.h"
#include "engine/ops/selection.h"

// What indexed reads and writes have in common. indexing.cpp and masks.cpp have the operators.
namespace stridefuzz::engine {

/// Makes the selection from the index tensors. The backward calls it again, on what it saved.
using Selector = std::function<Selection(Emitter&, const Shape& tensor, std::span<const Ref> indices)>;

/// A derivative that takes the place of the usual one, wherever it gives a result.
using Shortcut = std::function<std::optional<Ref>(BackwardStep&, std::size_t input)>;

struct IndexedRead {
  std::vector<TensorId> indices;
  Selector select;
  std::optional<Layout> layout;  // Of the result, unless that is contiguous.
  bool saves_self = false;
  bool crops_gradient = false;  // To an index that has shrunk since it was saved.
  Shortcut shortcut;
};

Value read_indexed(Tracer& tracer, TensorId self, const IndexedRead& read);

struct IndexedWrite {
  std::vector<TensorId> indices;
  Selector select;
  Value source;  // A tensor or a number.
  bool adds = false;
  Value alpha;
  bool crops_source = false;  // It may be larger than the selection, and does not broadcast.
  bool saves_source = false;
  bool always_saves_indices = false;  // Also where no gradient needs them.
  Shortcut shortcut;
};

/// The memory format of the copy of `self` that an operator writes to, or nothing if it writes in place.
using CopyFormat = std::optional<MemoryFormat>;

/// Returns the tensor that it wrote: `self`, or the copy.
Value write_indexed(Tracer& tracer, TensorId self, CopyFormat copy, const IndexedWrite& write);

/// Likewise, for the elements where a mask holds. `lay` puts the mask over the dims of `self`.
Value write_masked(Tracer& tracer, TensorId self, CopyFormat copy, TensorId mask, const Value& value,
                   const std::function<Layout(const Layout&)>& lay = {});

/// Likewise, with the elements of `source` in their logical order.
Value write_in_order(Tracer& tracer, TensorId self, CopyFormat copy, TensorId mask, TensorId source);

/// Adds `name` + `rest`, which writes to a copy of the given format, and its in-place form.
void add_both_forms(Registry& ops, std::string_view name, std::string_view rest, MemoryFormat format,
                    Value (*write)(Tracer&, const Arguments&, CopyFormat));

}  // namespace stridefuzz::engine
