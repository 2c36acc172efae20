// Operators whose sizes, or whose results as numbers, depend on the data.

#include <bit>

#include "engine/ops/registry.h"
#include "engine/ops/selection.h"
#include "engine/ops/sorting.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

SymInt measured_count(Tracer& tracer, const Ref& mask) {
  return tracer.measure(count_nonzero(tracer, mask), false);
}

Value nonzero(Tracer& tracer, const Arguments& args) {
  const Ref& self = tracer[args.self()].ref;
  return {tracer.make_tensor(coordinates_of(tracer, self, measured_count(tracer, self)))};
}

Ref masked_select_gradient(BackwardStep& step, std::size_t /*input*/) {
  Emitter& emit = step.emit;
  const Ref& grad = step.grads[0];
  const Shape shape = broadcast_shape({step.saved[0].layout, step.saved[1].layout});
  if (grad.layout.empty()) return zero_gradient(emit, grad.dtype, shape);
  const Ref mask = step.saved[1].broadcast_to(shape);
  const Array spread = emit.load(one_for_each_chosen(emit, grad.shape(), mask).in(emit, grad));
  return emit.materialize(zero_unless(emit.load(mask).to(DType::Bool), spread));
}

Value masked_select(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const Ref& given = tracer[args["mask"].tensor()].ref;
  const Ref mask = given.broadcast_to(broadcast_shape({self.layout, given.layout}));
  const Ref chosen = tracer.allocate(self.dtype, {{measured_count(tracer, mask)}, {1}, 0});
  compact(tracer, mask, running_count(tracer, mask), tracer.load(self, mask.shape()), chosen);
  const TensorId result = tracer.make_tensor(chosen);
  recording.save(args.self());
  recording.save(args["mask"].tensor());
  recording.attach({result}, masked_select_gradient);
  return {result};
}

/// In sorted order, an element's place in the result is how often the value has changed up to it.
Value unique(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref self = tracer.copy(tracer[args.self()].ref);
  const SymInt size = self.layout.elements();
  const auto flat = [&](const Ref& ref) { return ref.with({{size}, {1}, 0}); };
  const Selection in_order = slices_at({size}, 0, sorted_order(tracer, flat(self), 0, false));
  const Ref sorted = tracer.materialize(tracer.load(in_order.in(tracer, flat(self))));
  const Array position = tracer.position({size}, 0);
  const Ref before = tracer.materialize(map(Math::Max, position - 1, position.like(0)));
  // Each NaN is distinct.
  const Ref is_first = tracer.materialize(
      equals(position, 0) |
      map(Math::NotEqual, tracer.load(sorted), tracer.load(slices_at({size}, 0, before).in(tracer, sorted))));
  const Ref places = tracer.allocate(DType::Int64, flat(self).layout);
  tracer.store(in_order.in(tracer, places), tracer.load(running_count(tracer, is_first)) - 1);

  const Ref values = tracer.allocate(self.dtype, {{measured_count(tracer, is_first)}, {1}, 0});
  const Selection selection = slices_at(values.shape(), 0, places);
  const Array value = tracer.load(flat(self));
  tracer.store(selection.in(tracer, values),
               zero_if(equals(value, 0), value));  // Both zeros go to one place.
  const Ref counts = tracer.zeros(DType::Int64, args["return_counts"].flag() ? values.shape() : Shape{0});
  if (args["return_counts"].flag())
    tracer.accumulate(selection.in(tracer, counts), tracer.integer(1, {size}));
  const Ref inverse =
      args["return_inverse"].flag() ? places.with(self.layout) : tracer.zeros(DType::Int64, {0});

  const TensorId result = tracer.make_tensor(values);
  recording.attach({result}, [](BackwardStep&, std::size_t) -> Ref {
    throw Error("the derivative of unique is not implemented");
  });
  return {Values{{result}, {tracer.make_tensor(inverse)}, {tracer.make_tensor(counts)}}};
}

/// An integer becomes a symbol. Any other value has a compilation of its own.
Value item(Tracer& tracer, const Arguments& args) {
  const Ref& self = tracer[args.self()].ref;
  const Array element = tracer.load(self.first_element());
  const auto real = [&](Array part) {
    return std::bit_cast<double>(tracer.measure(tracer.materialize(part, DType::Float64), true).hint());
  };
  if (is_complex(self.dtype)) return {std::complex<double>{real(element.real()), real(element.imag())}};
  if (is_floating(self.dtype)) return {real(element)};
  const SymInt number = tracer.measure(tracer.materialize(element, DType::Int64), false);
  return self.dtype == DType::Bool ? Value{number.hint() != 0} : Value{number};
}

}  // namespace

void add_data_dependent(Registry& ops) {
  ops.add("nonzero(self)", nonzero);
  ops.add("masked_select(self, mask)", masked_select);
  ops.add("_unique2(self, sorted=True, return_inverse=False, return_counts=False)", unique);
  ops.add("item(self)", item);
  ops.add("_local_scalar_dense(self)", item);
}

}  // namespace stridefuzz::engine
