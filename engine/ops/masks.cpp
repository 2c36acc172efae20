// Operators that replace some elements and keep the rest.

#include "engine/ops/indexed.h"

namespace stridefuzz::engine {
namespace {

Value masked_fill(Tracer& tracer, const Arguments& args, CopyFormat copy) {
  return write_masked(tracer, args.self(), copy, args["mask"].tensor(), args["value"]);
}

Value masked_scatter(Tracer& tracer, const Arguments& args, CopyFormat copy) {
  return write_in_order(tracer, args.self(), copy, args["mask"].tensor(), args["source"].tensor());
}

/// `kSide` is 1 to keep the upper triangle, and -1 for the lower.
template <int kSide>
Value triangle(Tracer& tracer, const Arguments& args, CopyFormat copy) {
  // Any diagonal beyond the matrix acts alike, and one at the end of the range would overflow the index.
  constexpr std::int64_t kBeyondAnySize = std::int64_t{1} << 61;
  const SymInt given = args["diagonal"].integer();
  const SymInt diagonal = given < 0 ? max(given, -kBeyondAnySize) : min(given, kBeyondAnySize);
  const auto kept = [diagonal](Emitter& emit, const Ref& matrix) {
    Layout distance{matrix.shape(), Shape(matrix.rank(), 0), -diagonal * kSide};
    distance.strides.at(matrix.rank() - 2) = -kSide;
    distance.strides.back() = kSide;
    const Array inside = emit.index(distance);
    return zero_if(inside < inside.like(0), emit.load(matrix));
  };
  Recording recording(tracer, {args.self()});
  const Derivative derivative = [kept](BackwardStep& step, std::size_t) {
    return step.emit.materialize(kept(step.emit, step.grads[0]));
  };
  const Ref& self = tracer[args.self()].ref;
  if (!copy) {
    tracer.write(args.self(), kept(tracer, self));
    recording.rebase(args.self(), derivative);
    return {args.self()};
  }
  const TensorId result = tracer.make_tensor(tracer.materialize(kept(tracer, self), self.dtype));
  recording.attach({result}, derivative);
  return {result};
}

}  // namespace

void add_masks(Registry& ops) {
  using enum MemoryFormat;
  add_both_forms(ops, "masked_fill", ".Scalar(self, mask, value)", Contiguous, masked_fill);
  add_both_forms(ops, "masked_fill", ".Tensor(self, mask, value)", Contiguous, masked_fill);
  add_both_forms(ops, "masked_scatter", "(self, mask, source)", Contiguous, masked_scatter);
  add_both_forms(ops, "triu", "(self, diagonal=0)", Contiguous, triangle<1>);
  add_both_forms(ops, "tril", "(self, diagonal=0)", Contiguous, triangle<-1>);
}

}  // namespace stridefuzz::engine
