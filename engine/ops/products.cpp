// Matrix products.

#include "engine/ops/products.h"

#include <algorithm>

#include "engine/ops/registry.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

Layout layout_of(const Factor& factor) {
  Layout result = factor.ref.layout;
  if (result.rank() < 2) throw Error("a factor is no matrix");
  if (factor.adjoint) {
    std::iter_swap(result.sizes.rbegin(), result.sizes.rbegin() + 1);
    std::iter_swap(result.strides.rbegin(), result.strides.rbegin() + 1);
  }
  return result;
}

/// Which factors are vectors. The first then stands for a row, and the second for a column.
struct Vectors {
  bool row = false;
  bool column = false;

  Ref as_matrix(Ref ref) const {
    if (row) ref.layout = ref.layout.inserted(0, 1, 0);
    if (column) ref.layout = ref.layout.inserted(1, 1, 0);
    return ref;
  }

  Ref from_matrix(Ref ref) const {
    if (column) ref.layout = ref.layout.without(1);
    if (row) ref.layout = ref.layout.without(0);
    return ref;
  }
};

Trace matrix_product(Vectors both = {}) {
  return [both, left = Vectors{.row = both.row}, right = Vectors{.column = both.column}](
             Tracer& tracer, const Arguments& args) {
    const TensorId other = args.values()[1].tensor();
    Recording recording(tracer, {args.self(), other});
    const DType dtype = tracer[other].ref.dtype;  // Empty factors may differ in it.
    const TensorId result = tracer.make_tensor(both.from_matrix(product_of(
        tracer, {left.as_matrix(tracer[args.self()].ref)}, {right.as_matrix(tracer[other].ref)}, dtype)));
    if (recording.needs(0)) recording.save(other);
    if (recording.needs(1)) recording.save(args.self());
    recording.attach({result}, [=](BackwardStep& step, std::size_t input) {
      const Ref grad = both.as_matrix(step.grads[0]);
      return input == 0 ? left.from_matrix(product_of(step.emit, {grad},
                                                      {right.as_matrix(step.saved.front()), true}, dtype))
                        : right.from_matrix(product_of(step.emit, {left.as_matrix(step.saved.back()), true},
                                                       {grad}, dtype));
    });
    return Value{result};
  };
}

/// Of two lazily conjugated vectors, eager gives a lazily conjugated number.
Value dot(Tracer& tracer, const Arguments& args) {
  const bool is_lazy = std::ranges::all_of(args.values(), [&](const Value& vector) {
    const std::optional<Ref>& given = tracer[vector.tensor()].unresolved;
    return given && given->signs == kConjugation;
  });
  Value result = matrix_product({.row = true, .column = true})(tracer, args);
  if (!is_lazy) return result;
  const Ref plain = tracer[result.tensor()].ref;
  const Ref lazy = plain.flipped(kConjugation);
  tracer.store(lazy, tracer.load(plain));
  tracer[result.tensor()].ref = lazy;
  return result;
}

Value addmm(Tracer& tracer, const Arguments& args) {
  const Value product = call(tracer, "mm", {args["mat1"], args["mat2"]});
  call(tracer, "mul_.Scalar", {product, args["alpha"]});
  const Value& beta = args["beta"];
  const auto* complex_beta = std::get_if<std::complex<double>>(&beta.held);
  // With a beta of 0 not even a NaN gets through.
  const bool ignores_self = complex_beta != nullptr ? *complex_beta == 0.0 : beta.real() == 0;
  const Value term = ignores_self ? call(tracer, "fill.Scalar", {args["self"], beta}) : args["self"];
  const TensorId sum = call(tracer, "add_.Tensor", {product, term, beta}).tensor();
  // Those steps give the history. But eager rounds only the sum, and the product may be beyond half
  // precision.
  if (const Ref result = tracer[sum].ref; is_half(result.dtype)) {
    const auto times = [&](const Value& factor, const Ref& ref) {
      return tracer.load(ref, result.shape()) * factor.number(tracer, DType::Float32, result.shape());
    };
    const Ref wide = product_of(tracer, {tracer[args["mat1"].tensor()].ref},
                                {tracer[args["mat2"].tensor()].ref}, DType::Float32);
    const Array scaled = times(args["alpha"], wide);
    tracer.store(result, scaled + times(beta, tracer[term.tensor()].ref));
  }
  return {tracer.make_opaque(sum)};
}

}  // namespace

Ref product_of(Emitter& emit, const Factor& left, const Factor& right, DType dtype) {
  // Both are laid over [..., row, term, column].
  const int rank = left.ref.rank();
  const Layout rows = layout_of(left).inserted(rank, 1, 0);
  const Layout columns = layout_of(right).inserted(right.ref.rank() - 2, 1, 0);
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

void add_products(Registry& ops) {
  ops.add("mm(self, mat2)", matrix_product());
  ops.add("bmm(self, mat2)", matrix_product());
  ops.add("mv(self, vec)", matrix_product({.column = true}));
  ops.add("dot(self, tensor)", dot);
  ops.add("addmm(self, mat1, mat2, beta=1, alpha=1)", addmm);
  ops.add_out_form("mm.out", "mm");
}

}  // namespace stridefuzz::engine
