// A merge sort. Each round is one kernel, in which an element finds its place in the neighbouring run by
// bisection.

#include "engine/ops/sorting.h"

#include "engine/ops/indexed.h"
#include "engine/ops/view_layouts.h"

namespace stridefuzz::engine {
namespace {

Array precedes(Array a, Array b) {
  if (a.dtype() == DType::Bool) return a.to(DType::Int32) < b.to(DType::Int32);
  return (a < b) | (is_nan(b) & equals(a, a));
}

/// For each element, the one at `index` along `dim`.
Ref at(const Ref& ref, int dim, Array index) {
  Layout layout = ref.layout;
  const Array displacement =
      index * index.emitter->integer(std::exchange(layout.strides[dim], 0), layout.sizes);
  return {ref.storage, ref.dtype, layout, displacement.id, ref.signs};
}

/// Where each element goes, as sorted runs of `width` are merged in pairs.
Array merged_place(Emitter& emit, const Ref& keys, int dim, std::int64_t width, bool descending) {
  const auto integer = [&](SymInt value) { return emit.integer(value, keys.shape()); };
  const Array size = integer(keys.shape()[dim]);
  const Array own = emit.load(keys);
  const Array place = emit.position(keys.shape(), dim);
  const Array pair = place - place % integer(2 * width);
  const Array is_first = place - pair < integer(width);
  const Array other_run = pair + zero_unless(is_first, integer(width));
  const Array end = map(Math::Min, other_run + integer(width), size);
  Array passed = other_run;
  for (std::int64_t step = width; step > 0; step /= 2) {
    const Array next = passed + integer(step);
    const Array other = emit.load(at(keys, dim, map(Math::Min, next, size) - 1));
    const Array is_before = descending ? precedes(own, other) : precedes(other, own);
    const Array is_after = descending ? precedes(other, own) : precedes(own, other);
    passed = select((next <= end) & select(is_first, is_before, equals(is_after, 0)), next, passed);
  }
  return pair + place % integer(width) + (passed - other_run);
}

/// The values are read at the indices, which so carry the gradient.
Value values_and_indices(Tracer& tracer, TensorId self, int dim, const Ref& order, const Layout& layout) {
  const Ref places = tracer.allocate(DType::Int64, layout);
  tracer.store(places, tracer.load(order));
  const TensorId indices = tracer.make_tensor(places);
  const Selector select = [dim](Emitter&, const Shape& tensor, std::span<const Ref> saved) {
    return elements_at(tensor, dim, saved[0]);
  };
  return {
      Values{read_indexed(tracer, self,
                          {.indices = {indices}, .select = select, .layout = layout, .crops_gradient = true}),
             {indices}}};
}

Value sort(Tracer& tracer, const Arguments& args) {
  const Ref self = tracer[args.self()].ref;
  const int dim = args["dim"].dim(self.rank());
  return values_and_indices(tracer, args.self(), dim,
                            sorted_order(tracer, self, dim, args["descending"].flag()),
                            layout_like(self.layout));
}

Value topk(Tracer& tracer, const Arguments& args) {
  const Ref self = tracer[args.self()].ref;
  const int dim = args["dim"].dim(self.rank());
  Ref order = sorted_order(tracer, self, dim, args["largest"].flag());
  if (self.rank() > 0) order.layout = view_layouts::narrowed(order.layout, dim, 0, args["k"].integer());
  return values_and_indices(tracer, args.self(), dim, order, contiguous_layout(order.shape()));
}

}  // namespace

Ref sorted_order(Emitter& emit, const Ref& keys, int dim, bool descending) {
  if (keys.rank() == 0) return emit.zeros(DType::Int64, {});
  Ref order = emit.materialize(emit.position(keys.shape(), dim));
  Ref sorted = emit.copy(keys);
  for (std::int64_t width = 1; width < keys.shape()[dim]; width *= 2) {
    const Array place = merged_place(emit, sorted, dim, width, descending);
    for (Ref* ref : {&order, &sorted}) {
      const Ref merged = emit.allocate(ref->dtype, ref->layout);
      emit.store(at(merged, dim, place), emit.load(*ref));
      *ref = merged;
    }
  }
  return order;
}

void add_sorting(Registry& ops) {
  ops.add("sort(self, dim=-1, descending=False)", sort);
  ops.add("sort.stable(self, stable, dim=-1, descending=False)", sort);
  ops.add("argsort(self, dim=-1, descending=False)",
          [](Tracer& tracer, const Arguments& args) { return sort(tracer, args).list()[1]; });
  ops.add("topk(self, k, dim=-1, largest=True, sorted=True)", topk);
}

}  // namespace stridefuzz::engine
