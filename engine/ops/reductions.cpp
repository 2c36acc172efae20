#include "engine/ops/dims.h"
#include "engine/ops/indexed.h"

namespace stridefuzz::engine {
namespace {

/// Which dims one call reduces.
class Reduction {
 public:
  Reduction(const Shape& sizes, const Arguments& args)
      : Reduction(sizes, args, args.find("keepdim") != nullptr && args["keepdim"].flag()) {}

  Reduction(const Shape& sizes, const Arguments& args, bool keeps_dims)
      : sizes_(sizes),
        keeps_dims_(keeps_dims),
        dims_(reduced_dims(args.optional("dim"), static_cast<int>(sizes.size()))) {}

  Ref fold(Emitter& emit, Math math, Array terms) const { return fold(emit, math, terms, terms.dtype()); }
  Ref fold(Emitter& emit, Math math, Array terms, DType dtype) const {
    Shape sizes;
    for (std::size_t dim = 0; dim < sizes_.size(); ++dim) {
      if (!reduces(dim) || keeps_dims_) sizes.push_back(reduces(dim) ? 1 : sizes_[dim]);
    }
    const Ref result = emit.allocate(dtype, contiguous_layout(sizes));
    emit.store(with_all_dims(result), emit.reduce(math, terms, dims_));
    return result;
  }

  /// How many terms each result has.
  SymInt count() const { return term_count(sizes_, dims_); }

  /// A result, repeated along the reduced dims.
  Ref spread(const Ref& result) const { return with_all_dims(result).broadcast_to(sizes_); }

  Ref with_all_dims(const Ref& result) const { return keeps_dims_ ? result : with_dims(result, dims_); }

 private:
  bool reduces(std::size_t dim) const { return has_dim(dims_, dim); }

  Shape sizes_;
  bool keeps_dims_;
  std::uint32_t dims_;
};

Value sum(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const Reduction reduction(self.shape(), args);
  const DType dtype = args["dtype"].dtype_or(is_differentiable(self.dtype) ? self.dtype : DType::Int64);
  const TensorId result =
      tracer.make_tensor(reduction.fold(tracer, Math::Add, tracer.load(self).to(dtype), dtype));
  recording.attach({result},
                   [reduction](BackwardStep& step, std::size_t) { return reduction.spread(step.grads[0]); });
  return {result};
}

Value mean(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const Reduction reduction(self.shape(), args);
  const DType dtype = args["dtype"].dtype_or(self.dtype);
  const auto averaged = [count = reduction.count()](Emitter& emit, const Ref& total) {
    const Array value = emit.load(total);
    return value / emit.integer(count, total.shape()).to(value.dtype());
  };
  const Ref total = reduction.fold(tracer, Math::Add, tracer.load(self).to(dtype));
  const TensorId result = tracer.make_tensor(tracer.materialize(averaged(tracer, total), dtype));
  recording.attach({result}, [=](BackwardStep& step, std::size_t) {
    return reduction.spread(step.emit.materialize(averaged(step.emit, step.grads[0])));
  });
  return {result};
}

/// The first index of the extreme, or of a NaN.
Trace place_of_extreme(Math math) {
  return [math](Tracer& tracer, const Arguments& args) {
    const Ref& self = tracer[args.self()].ref;
    const Reduction reduction(self.shape(), args);
    const Array best = tracer.load(reduction.spread(reduction.fold(tracer, math, tracer.load(self))));
    const Array value = tracer.load(self);
    const Array place = args["dim"].is_none() ? tracer.index(contiguous_layout(self.shape()))
                                              : tracer.position(self.shape(), args["dim"].dim(self.rank()));
    const Array candidate =
        select(equals(value, best) | is_nan(value), place, tracer.integer(INT64_MAX, self.shape()));
    return Value{tracer.make_tensor(reduction.fold(tracer, Math::Min, candidate))};
  };
}

/// The extreme along one dim is read at its first index, which alone gets the gradient.
Trace extreme_and_place(Math math) {
  return [math](Tracer& tracer, const Arguments& args) {
    const Value place = place_of_extreme(math)(tracer, args);
    const Selector select = [args](Emitter&, const Shape& tensor, std::span<const Ref> indices) {
      const int dim = args["dim"].dim(static_cast<int>(tensor.size()));
      Selection selection = elements_at(tensor, dim, indices[0]);
      for (int axis = dim; axis < indices[0].rank() && !args["keepdim"].flag(); ++axis)
        selection.dims[axis] = axis + 1;
      return selection;
    };
    return Value{Values{read_indexed(tracer, args.self(),
                                     {.indices = {place.tensor()}, .select = select, .crops_gradient = true}),
                        place}};
  };
}

Trace truth(Math math) {
  return [math](Tracer& tracer, const Arguments& args) {
    const Ref& self = tracer[args.self()].ref;
    const DType dtype = self.dtype == DType::UInt8 ? self.dtype : DType::Bool;
    return Value{tracer.make_tensor(
        Reduction(self.shape(), args).fold(tracer, math, tracer.load(self).to(DType::Bool), dtype))};
  };
}

/// The elements that tie for the extreme share its gradient equally. Where none equals it, `amax` gives NaN,
/// and the `max` of all elements does not.
Trace extreme(Math math) {
  return [math](Tracer& tracer, const Arguments& args) {
    Recording recording(tracer, {args.self()});
    const Ref& self = tracer[args.self()].ref;
    const Reduction reduction(self.shape(), args);
    const TensorId result = tracer.make_tensor(reduction.fold(tracer, math, tracer.load(self), self.dtype));
    recording.save(args.self());
    recording.save_result(result);
    recording.attach({result}, [reduction, args](BackwardStep& step, std::size_t) {
      Emitter& emit = step.emit;
      const Ref best = reduction.with_all_dims(step.saved[1]);
      // The saved input may have been given another shape, and eager then goes by that.
      const Shape shape = broadcast_shape({step.saved[0].layout, best.layout});
      const Ref grad = reduction.with_all_dims(step.grads[0]);
      const bool is_total = args.find("dim") == nullptr;
      const Array term = emit.load(step.saved[0], shape);
      const Array winner = emit.load(best, shape);
      const Array wins =
          is_total ? equals(term, winner) | (is_nan(term) & is_nan(winner)) : equals(term, winner);
      const Ref winners = Reduction(shape, args, true).fold(emit, Math::Add, wins.to(grad.dtype));
      const Array share = emit.load(grad, shape) / emit.load(winners, shape);
      return emit.materialize(is_total ? zero_unless(wins, share) : share * wins.to(grad.dtype));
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
  ops.add("max(self)", extreme(Math::Max));
  ops.add("min(self)", extreme(Math::Min));
  ops.add("max.dim(self, dim, keepdim=False)", extreme_and_place(Math::Max));
  ops.add("min.dim(self, dim, keepdim=False)", extreme_and_place(Math::Min));
  ops.add("mean(self, dtype=None)", mean);
  ops.add("mean.dim(self, dim, keepdim=False, dtype=None)", mean);
  ops.add("argmax(self, dim=None, keepdim=False)", place_of_extreme(Math::Max));
  ops.add("argmin(self, dim=None, keepdim=False)", place_of_extreme(Math::Min));
  ops.add("any(self)", truth(Math::Max));
  ops.add("any.dim(self, dim, keepdim=False)", truth(Math::Max));
  ops.add("all(self)", truth(Math::Min));
  ops.add("all.dim(self, dim, keepdim=False)", truth(Math::Min));
  ops.add_out_form("sum.IntList_out", "sum.dim_IntList");
  ops.add_out_form("amax.out", "amax");
}

}  // namespace stridefuzz::engine
