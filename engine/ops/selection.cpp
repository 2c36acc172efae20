#include "engine/ops/selection.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/view_layouts.h"
#include "engine/trace/strides.h"

namespace stridefuzz::engine {

Layout Selection::layout_in(const Layout& tensor) const {
  Layout layout{shape, {}, tensor.offset};
  for (const int dim : dims)
    layout.strides.push_back(dim == kNone || dim >= tensor.rank() ? 0 : tensor.strides[dim]);
  return layout;
}

Ref Selection::in(Emitter& emit, const Ref& tensor) const {
  Array displacement = emit.integer(0, shape);
  for (const auto& [dim, ref] : indices) {
    if (dim >= tensor.rank()) continue;
    const Array given = emit.load(ref).to(DType::Int64);
    const Array index = given + zero_unless(given < given.like(0), emit.integer(tensor.shape()[dim], shape));
    displacement = displacement + checked_index(index, tensor.shape()[dim]) *
                                      emit.integer(tensor.layout.strides[dim], shape);
  }
  return {tensor.storage, tensor.dtype, layout_in(tensor.layout), displacement.id, tensor.signs};
}

Selection slices_at(const Shape& tensor, int dim, const Ref& index) {
  Selection selection{tensor.empty() ? Shape(1) : tensor};
  selection.shape[dim] = index.layout.elements();
  selection.dims.resize(selection.shape.size());
  std::iota(selection.dims.begin(), selection.dims.end(), 0);
  selection.dims[dim] = kNone;
  Layout layout{selection.shape, Shape(selection.shape.size(), 0), index.layout.offset};
  if (index.rank() > 0) layout.strides[dim] = index.layout.strides[0];
  selection.indices.push_back({dim, index.with(std::move(layout))});
  return selection;
}

Selection elements_at(const Shape& /*tensor*/, int dim, const Ref& index) {
  Selection selection{index.shape(), {}, {{dim, index}}};
  for (int axis = 0; axis < index.rank(); ++axis) selection.dims.push_back(axis == dim ? kNone : axis);
  return selection;
}

Selection elements_in_order(Emitter& emit, const Shape& tensor, const Ref& index) {
  Selection selection{index.shape(), std::vector(index.rank(), kNone)};
  Array rest = emit.load(index);
  rest = rest + zero_unless(rest < rest.like(0), emit.integer(product(tensor), index.shape()));
  for (int dim = static_cast<int>(tensor.size()) - 1; dim >= 0; --dim) {
    const Array size = emit.integer(tensor[dim], index.shape());
    selection.indices.push_back({dim, emit.materialize(dim == 0 ? rest : rest % size)});
    rest = rest / size;
  }
  return selection;
}

Selection one_for_each_chosen(Emitter& emit, const Shape& tensor, const Ref& mask) {
  const Array chosen = emit.load(mask).to(DType::Bool);
  return elements_in_order(emit, tensor,
                           emit.materialize(zero_unless(chosen, emit.load(running_count(emit, mask)) - 1)));
}

Selection subscripted(const Shape& tensor, const std::vector<std::optional<Ref>>& indices,
                      std::vector<Layout>* operands) {
  std::vector<int> indexed;
  std::vector<Layout> layouts;
  Selection selection;
  for (int dim = 0; dim < std::ssize(tensor); ++dim) {
    if (dim < std::ssize(indices) && indices[dim]) {
      indexed.push_back(dim);
      layouts.push_back(indices[dim]->layout);
    } else {
      selection.dims.push_back(dim);
      selection.shape.push_back(tensor[dim]);
    }
  }
  if (indexed.empty()) return selection;  // A mask of rank 0 indexes no dim.

  // The indices' common shape stands where they do, or first if they are not neighbours.
  const Shape common = broadcast_shape(layouts);
  const int place = indexed.back() - indexed.front() + 1 == std::ssize(indexed) ? indexed.front() : 0;
  Shape padded(selection.shape.size(), 1);
  padded.insert(padded.begin() + place, common.begin(), common.end());
  selection.shape.insert(selection.shape.begin() + place, common.begin(), common.end());
  selection.dims.insert(selection.dims.begin() + place, common.size(), kNone);
  for (const int dim : indexed) {
    const Ref& index = *indices[dim];
    const Layout expanded = index.layout.broadcast_to(common);
    Layout spread{selection.shape, Shape(padded.size(), 0), expanded.offset};
    std::ranges::copy(expanded.strides, spread.strides.begin() + place);
    selection.indices.push_back({dim, index.with(std::move(spread))});
    if (operands != nullptr)
      operands->push_back(
          viewed_layout(index.dtype == DType::Int64 ? expanded : layout_like(expanded), padded).value());
  }
  return selection;
}

/// Hillis and Steele: each round doubles how far back a sum reaches.
void take_prefix_sums(Emitter& emit, const Ref& terms, int dim) {
  for (std::int64_t reach = 1; dim < terms.rank() && reach < terms.shape()[dim]; reach *= 2) {
    const auto from = [&](SymInt start) {
      return terms.with(view_layouts::narrowed(terms.layout, dim, start, terms.shape()[dim] - reach));
    };
    emit.accumulate(from(reach), emit.load(from(0)));
  }
}

Ref running_count(Emitter& emit, const Ref& mask) {
  Ref counts = emit.materialize(emit.load(mask).to(DType::Bool), DType::Int64);
  take_prefix_sums(emit, counts.with({{mask.layout.elements()}, {1}, 0}), 0);
  return counts;
}

void compact(Emitter& emit, const Ref& mask, const Ref& counts, Array values, const Ref& result) {
  // A kernel cannot leave a store out, so those that are not chosen all put a zero in a spare slot.
  const SymInt count = result.shape()[0];
  const Ref slots = emit.allocate(result.dtype, {{count + 1}, {1}, 0});
  const Array chosen = emit.load(mask).to(DType::Bool);
  const Layout first_slot{mask.shape(), Shape(mask.rank(), 0), 0};
  emit.store({slots.storage, slots.dtype, first_slot, zero_unless(chosen, emit.load(counts)).id},
             zero_unless(chosen, values));
  emit.store(result, emit.load(slots.with({{count}, {1}, 1})));
}

Ref coordinates_of(Emitter& emit, const Ref& mask, SymInt count) {
  Ref coordinates = emit.allocate(DType::Int64, {{count, mask.rank()}, {1, count}, 0});
  const Ref counts = running_count(emit, mask);
  for (int dim = 0; dim < mask.rank(); ++dim) {
    compact(emit, mask, counts, emit.position(mask.shape(), dim),
            coordinates.with(coordinates.layout.advanced(1, dim).without(1)));
  }
  return coordinates;
}

Ref count_nonzero(Emitter& emit, const Ref& ref) {
  return emit.materialize(
      emit.reduce(Math::Add, emit.load(ref).to(DType::Bool).to(DType::Int64), (1U << ref.rank()) - 1));
}

}  // namespace stridefuzz::engine
