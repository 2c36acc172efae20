// Operators that run along one dim and keep the shape.

#include <fmt/format.h>

#include "engine/ops/layers.h"
#include "engine/ops/selection.h"
#include "engine/ops/view_layouts.h"

namespace stridefuzz::engine {
namespace {

Value cumsum(Tracer& tracer, const Arguments& args, bool in_place) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const int dim = args["dim"].dim(self.rank());
  const DType dtype =
      args["dtype"].dtype_or(in_place || is_differentiable(self.dtype) ? self.dtype : DType::Int64);
  const Ref sums = tracer.materialize(tracer.load(self).to(dtype));
  take_prefix_sums(tracer, sums, dim);
  const Derivative derivative = [dim](BackwardStep& step, std::size_t) {
    Ref grad = step.emit.materialize(step.emit.load(step.grads[0]));
    take_prefix_sums(step.emit, grad.with(view_layouts::flipped(grad.layout, {dim})), dim);
    return grad;
  };
  if (in_place) {
    tracer.write(args.self(), tracer.load(sums));
    recording.rebase(args.self(), derivative);
    return {args.self()};
  }
  const TensorId result = tracer.make_tensor(tracer.materialize(tracer.load(sums), dtype));
  recording.attach({result}, derivative);
  return {result};
}

Trace softmax(bool logarithmic) {
  return [logarithmic](Tracer& tracer, const Arguments& args) {
    const DType dtype = args.optional("dtype").dtype_or(tracer[args.self()].ref.dtype);
    Recording recording(tracer, {args.self()});
    const Array value = tracer.load(tracer[args.self()].ref).to(dtype);
    const int rank = tracer[args.self()].ref.rank();
    const std::uint32_t dim = rank == 0 ? 0 : 1U << args["dim"].dim(rank);
    const Array shifted = value - along(Math::Max, value, dim);
    const Array total = along(Math::Add, map(Math::Exp, shifted), dim);
    const TensorId result = tracer.make_tensor(tracer.materialize(
        logarithmic ? shifted - map(Math::Log, total) : map(Math::Exp, shifted) / total, dtype));
    recording.save_result(result);
    recording.attach({result}, [logarithmic, dim, dtype](BackwardStep& step, std::size_t) {
      const Array grad = step.emit.load(step.grads[0]).to(dtype);
      const Array saved = step.emit.load(step.saved[0]);
      return step.emit.materialize(logarithmic ? grad - map(Math::Exp, saved) * along(Math::Add, grad, dim)
                                               : saved * (grad - along(Math::Add, grad * saved, dim)));
    });
    return Value{result};
  };
}

}  // namespace

void add_scans(Registry& ops) {
  ops.add("cumsum(self, dim, dtype=None)",
          [](Tracer& tracer, const Arguments& args) { return cumsum(tracer, args, false); });
  ops.add("cumsum_(self, dim, dtype=None)",
          [](Tracer& tracer, const Arguments& args) { return cumsum(tracer, args, true); });
  ops.add_out_form("cumsum.out", "cumsum");
  for (const std::string_view name : {"softmax", "log_softmax"}) {
    ops.add(fmt::format("{}.int(self, dim, dtype=None)", name), softmax(name != "softmax"));
    ops.add(fmt::format("_{}(self, dim, half_to_float)", name), softmax(name != "softmax"));
  }
}

}  // namespace stridefuzz::engine
