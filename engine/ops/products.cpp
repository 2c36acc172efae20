// Matrix products.

#include "engine/ops/registry.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// A matrix, or a batch of them. Its adjoint is the conjugate of its transpose.
struct Factor {
  const Ref& ref;
  bool adjoint = false;

  Layout layout() const {
    Layout result = ref.layout;
    if (result.rank() < 2) throw Error("a factor is no matrix");
    if (adjoint) {
      std::iter_swap(result.sizes.rbegin(), result.sizes.rbegin() + 1);
      std::iter_swap(result.strides.rbegin(), result.strides.rbegin() + 1);
    }
    return result;
  }
};

Ref product_of(Emitter& emit, const Factor& left, const Factor& right, DType dtype) {
  // Both are laid over [..., row, term, column].
  const int rank = left.ref.rank();
  const Layout rows = left.layout().inserted(rank, 1, 0);
  const Layout columns = right.layout().inserted(right.ref.rank() - 2, 1, 0);
  const Shape shape = broadcast_shape({rows, columns});
  const auto load = [&](const Factor& factor, const Layout& layout) {
    const Array value = emit.load(factor.ref.with(layout), shape).to(dtype);
    return factor.adjoint ? value.conjugate() : value;
  };
  const Array first = load(left, rows);
  Ref result =
      emit.materialize(emit.reduce(Math::Add, first * load(right, columns), 1U << (rank - 1)), dtype);
  result.layout = result.layout.without(rank - 1);
  return result;
}

Value matrix_product(Tracer& tracer, const Arguments& args) {
  const TensorId other = args["mat2"].tensor();
  Recording recording(tracer, {args.self(), other});
  const DType dtype = tracer[other].ref.dtype;  // Empty factors may differ in it.
  const TensorId result =
      tracer.make_tensor(product_of(tracer, {tracer[args.self()].ref}, {tracer[other].ref}, dtype));
  if (recording.needs(0)) recording.save(other);
  if (recording.needs(1)) recording.save(args.self());
  recording.attach({result}, [dtype](BackwardStep& step, std::size_t input) {
    return input == 0 ? product_of(step.emit, {step.grads[0]}, {step.saved.front(), true}, dtype)
                      : product_of(step.emit, {step.saved.back(), true}, {step.grads[0]}, dtype);
  });
  return {result};
}

Value addmm(Tracer& tracer, const Arguments& args) {
  const Value product = call(tracer, "mm", {args["mat1"], args["mat2"]});
  call(tracer, "mul_.Scalar", {product, args["alpha"]});
  // With a beta of 0 not even a NaN gets through.
  const Value term =
      args["beta"].real() == 0 ? call(tracer, "fill.Scalar", {args["self"], args["beta"]}) : args["self"];
  return {tracer.make_opaque(call(tracer, "add_.Tensor", {product, term, args["beta"]}).tensor())};
}

}  // namespace

void add_products(Registry& ops) {
  ops.add("mm(self, mat2)", matrix_product);
  ops.add("bmm(self, mat2)", matrix_product);
  ops.add("addmm(self, mat1, mat2, beta=1, alpha=1)", addmm);
  ops.add_out_form("mm.out", "mm");
}

}  // namespace stridefuzz::engine
