#include "engine/ops/registry.h"

namespace stridefuzz::engine {
namespace {

/// Which dims one call reduces.
class Reduction {
 public:
  Reduction(const Shape& sizes, const Arguments& args)
      : Reduction(sizes, args, args.find("keepdim") != nullptr && args["keepdim"].flag()) {}

  Reduction(const Shape& sizes, const Arguments& args, bool keeps_dims)
      : sizes_(sizes), keeps_dims_(keeps_dims) {
    const int rank = static_cast<int>(sizes.size());
    const std::uint32_t all = (1U << rank) - 1;
    if (const Value* chosen = args.find("dim"); chosen != nullptr && !chosen->is_none()) {
      for (const int dim : chosen->dims(rank)) dims_ |= 1U << dim;
    }
    dims_ = dims_ == 0 ? all : dims_ & all;
  }

  Ref fold(Emitter& emit, Math math, Array terms) const {
    Shape sizes;
    for (std::size_t dim = 0; dim < sizes_.size(); ++dim) {
      if (!reduces(dim) || keeps_dims_) sizes.push_back(reduces(dim) ? 1 : sizes_[dim]);
    }
    const Ref result = emit.allocate(terms.dtype(), contiguous_layout(sizes));
    emit.store(with_all_dims(result), emit.reduce(math, terms, dims_));
    return result;
  }

  /// A result, repeated along the reduced dims.
  Ref spread(const Ref& result) const {
    return result.with(with_all_dims(result).layout.broadcast_to(sizes_));
  }

  Ref with_all_dims(Ref result) const {
    for (int dim = 0; dim < std::ssize(sizes_) && !keeps_dims_; ++dim) {
      if (reduces(dim)) result.layout = result.layout.inserted(dim, 1, 0);
    }
    return result;
  }

 private:
  bool reduces(std::size_t dim) const { return ((dims_ >> dim) & 1) != 0; }

  Shape sizes_;
  bool keeps_dims_;
  std::uint32_t dims_ = 0;
};

Value sum(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const Reduction reduction(self.shape(), args);
  const DType dtype = args["dtype"].dtype_or(is_floating(self.dtype) ? self.dtype : DType::Int64);
  const TensorId result = tracer.make_tensor(reduction.fold(tracer, Math::Add, tracer.load(self).to(dtype)));
  recording.attach({result},
                   [reduction](BackwardStep& step, std::size_t) { return reduction.spread(step.grads[0]); });
  return {result};
}

/// The elements that tie for the extreme share its gradient equally.
Trace extreme(Math math) {
  return [math](Tracer& tracer, const Arguments& args) {
    Recording recording(tracer, {args.self()});
    const Ref& self = tracer[args.self()].ref;
    const Reduction reduction(self.shape(), args);
    const TensorId result = tracer.make_tensor(reduction.fold(tracer, math, tracer.load(self)));
    recording.save(args.self());
    recording.save_result(result);
    recording.attach({result}, [reduction, args](BackwardStep& step, std::size_t) {
      Emitter& emit = step.emit;
      const Ref best = reduction.with_all_dims(step.saved[1]);
      // The saved input may have been given another shape, and eager then goes by that.
      const Shape shape = broadcast_shape({step.saved[0].layout, best.layout});
      const Ref grad = reduction.with_all_dims(step.grads[0]);
      const auto wins = [&] {
        return equals(emit.load(step.saved[0], shape), emit.load(best, shape)).to(grad.dtype);
      };
      const Ref winners = Reduction(shape, args, true).fold(emit, Math::Add, wins());
      return emit.materialize(emit.load(grad, shape) / emit.load(winners, shape) * wins());
    });
    return Value{result};
  };
}

}  // namespace

void add_reductions(Registry& ops) {
  ops.add("sum(self, dtype=None)", sum);
  ops.add("sum.dim_IntList(self, dim, keepdim=False, dtype=None)", sum);
  ops.add("amax(self, dim=[], keepdim=False)", extreme(Math::Max));
  ops.add("amin(self, dim=[], keepdim=False)", extreme(Math::Min));
}

}  // namespace stridefuzz::engine
