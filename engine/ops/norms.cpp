// Variance, and the norms. Each norm sees its input under other sizes, in which it is one formula.

#include <cfloat>

#include "engine/ops/layers.h"

namespace stridefuzz::engine {
namespace {

Trace variance(bool takes_root) {
  return [takes_root](Tracer& tracer, const Arguments& args) {
    require_floating(tracer, {args["self"]});
    Recording recording(tracer, {args.self()});
    const Ref self = tracer[args.self()].ref;
    const std::uint32_t dims = reduced_dims(args["dim"], self.rank());
    const double correction = args["correction"].is_none() ? 1 : args["correction"].real();
    const std::uint32_t dropped = args["keepdim"].flag() ? 0 : dims;
    const bool is_total = args["dim"].is_none() || self.rank() == 0;

    // The squares may be beyond float32 where the result is not.
    const Array wide = tracer.load(self).to(DType::Float64);
    const Array deviation = wide - mean_along(wide, dims);
    const Array squares = tracer.load(without_dims(folded(Math::Add, deviation * deviation, dims), dropped));
    // Without elements it is 0 / 0, even where a negative correction would leave degrees of freedom.
    const Array freedom = count_over(self.shape(), dims, squares) - (self.layout.empty() ? 0 : correction);
    const Array value = squares / map(Math::Max, freedom, squares.like(0));
    const TensorId result =
        tracer.make_tensor(tracer.materialize(takes_root ? map(Math::Sqrt, value) : value, self.dtype));
    recording.save(args.self());
    if (takes_root) recording.save_result(result);
    recording.attach({result}, [=](BackwardStep& step, std::size_t) {
      const Array x = step.emit.load(step.saved[0]);
      Array grad = step.emit.load(with_dims(step.grads[0], dropped), x.shape());
      if (takes_root) {
        const Array root = step.emit.load(with_dims(step.saved[1], dropped), x.shape());
        grad = zero_if(equals(root, 0), grad / (root + root));
      }
      const Array centred = x - mean_along(x, dims);
      const Array left = count_over(x.shape(), dims, x) - correction;
      const Array slope = 2 / left * grad * centred;
      if (!is_total) return step.emit.materialize(slope);
      return step.emit.materialize(
          select(left <= left.like(0), grad / x.like(0) * (centred / centred), slope));
    });
    return Value{result};
  };
}

/// How one norm sees its input.
struct Grouping {
  Shape sizes;
  std::uint32_t pooled;  // The dims that one mean is taken over.
  std::uint32_t shared;  // Those along which a weight stays the same.

  Shape collapsed(std::uint32_t dims) const {
    Shape shape = sizes;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) shape[dim] = has_dim(dims, dim) ? 1 : shape[dim];
    return shape;
  }
  Array load(Emitter& emit, const Ref& ref, std::uint32_t constant_along = 0) const {
    return emit.load(reshaped(emit, ref, collapsed(constant_along)), sizes);
  }
};

struct Norm {
  Grouping grouping;
  Layout layout;     // Of the result.
  Shape statistics;  // The sizes of the mean and of the reciprocal deviation, as it returns them.
  bool uses_running_statistics = false;
  bool saves_bias = false;
  bool statistics_have_gradients = false;
};

struct Moments {
  Ref mean;
  Ref variance;
};

Moments moments_of(Array x, std::uint32_t dims) {
  Emitter& emit = *x.emitter;
  const auto mean_of = [&](Array terms) {
    const Array total = emit.load(folded(Math::Add, terms, dims));
    return emit.materialize(total / count_over(terms.shape(), dims, total));
  };
  const Ref mean = Layout{.sizes = x.shape()}.empty() ? folded(Math::Add, x, dims) : mean_of(x);
  const Array deviation = x - emit.load(mean, x.shape());
  return {mean, mean_of(deviation * deviation)};
}

Array inverse_deviation(Array variance, double eps) { return 1 / map(Math::Sqrt, variance + eps); }

/// `saved` are the places of the input, the weight, and the running statistics.
Derivative norm_derivative(const Norm& norm, const std::vector<int>& saved, double eps,
                           const Shape& input_sizes, const Shape& weight_sizes) {
  return [=, grouping = norm.grouping](BackwardStep& step, std::size_t input) {
    Emitter& emit = step.emit;
    const auto statistic = [&](const Ref& ref) { return grouping.load(emit, ref, grouping.pooled); };
    const auto sent = [&](Array term) {
      return norm.statistics_have_gradients ? step.if_sent(0, term) : term;
    };
    const bool is_fixed = norm.uses_running_statistics;
    const Array mean = statistic(is_fixed ? step.saved[saved[2]] : step.saved.rbegin()[1]);
    const Array scale =
        is_fixed ? inverse_deviation(statistic(step.saved[saved[3]]), eps) : statistic(step.saved.back());
    const Array unit = (grouping.load(emit, step.saved[0]) - mean) * scale;
    Array grad = grouping.load(emit, step.grads[0]);
    if (input > 0)
      return reshaped(emit, folded(Math::Add, input == 1 ? sent(grad * unit) : grad, grouping.shared),
                      weight_sizes);
    if (saved[1] != kNone) grad = grad * grouping.load(emit, step.saved[saved[1]], grouping.shared);
    if (!is_fixed)
      grad = grad - mean_along(grad, grouping.pooled) - unit * mean_along(grad * unit, grouping.pooled);
    grad = sent(grad * scale);
    if (norm.statistics_have_gradients) {
      // In half precision it may overflow.
      const Array cube = (scale * scale * scale).to(step.saved[0].dtype);
      // Eager takes this mean anew, which shows after a write that autograd has not seen.
      const Array x = grouping.load(emit, step.saved[0]);
      const Array from_statistics =
          statistic(step.grads[1]) -
          step.if_sent(2, statistic(step.grads[2]) * cube * (x - mean_along(x, grouping.pooled)));
      grad = grad + from_statistics / count_over(grouping.sizes, grouping.pooled, grad);
    }
    return reshaped(emit, emit.materialize(grad), input_sizes);
  };
}

Value normalize(Tracer& tracer, const Arguments& args, const Norm& norm, const Moments& moments) {
  const Value &input = args["input"], &weight = args["weight"], &bias = args["bias"];
  const Grouping& grouping = norm.grouping;
  Recording recording(tracer, {input.tensor(), weight.tensor_or_none(), bias.tensor_or_none()});
  const auto ref_of = [&](const Value& tensor) { return tracer[tensor.tensor()].ref; };
  const double eps = args["eps"].real();
  const Ref scale = tracer.materialize(inverse_deviation(tracer.load(moments.variance), eps));
  Array value =
      (grouping.load(tracer, ref_of(input)) - grouping.load(tracer, moments.mean, grouping.pooled)) *
      grouping.load(tracer, scale, grouping.pooled);
  if (weight.is_tensor()) value = value * grouping.load(tracer, ref_of(weight), grouping.shared);
  if (bias.is_tensor()) value = value + grouping.load(tracer, ref_of(bias), grouping.shared);
  const TensorId result = tracer.make_tensor(laid_out(value, ref_of(input).dtype, norm.layout));

  // With parameters of a wider dtype than the input, the statistics have theirs.
  const Value& widest = weight.is_tensor() ? weight : bias.is_tensor() ? bias : input;
  const auto returned = [&](const Ref& statistic) {
    return tracer.make_tensor(
        norm.uses_running_statistics
            ? tracer.zeros(ref_of(widest).dtype, {0})
            : laid_out(tracer.load(statistic), ref_of(widest).dtype, contiguous_layout(norm.statistics)));
  };
  const TensorId mean = returned(moments.mean);
  const TensorId rstd = returned(scale);
  const std::vector<int> saved =
      save_all(recording, {input, weight, args.optional("running_mean"), args.optional("running_var"),
                           norm.saves_bias ? bias : Value()});
  recording.save_result(mean);
  recording.save_result(rstd);
  recording.attach(norm.statistics_have_gradients ? std::vector{result, mean, rstd} : std::vector{result},
                   norm_derivative(norm, saved, eps, ref_of(input).shape(), ref_of(widest).shape()));
  return {Values{{result}, {mean}, {rstd}}};
}

const Ref& input_of(const Tracer& tracer, const Arguments& args) {
  require_floating(tracer, {args["input"]});
  return tracer[args["input"].tensor()].ref;
}

Value layer_norm(Tracer& tracer, const Arguments& args) {
  const Ref& input = input_of(tracer, args);
  const int first = input.rank() - static_cast<int>(args["normalized_shape"].shape().size());
  const Grouping grouping{input.shape(), dims_between(first, input.rank()), dims_between(0, first)};
  return normalize(tracer, args,
                   {grouping, contiguous_layout(input.shape()), grouping.collapsed(grouping.pooled), false,
                    /*saves_bias=*/true},
                   moments_of(tracer.load(input), grouping.pooled));
}

Value group_norm(Tracer& tracer, const Arguments& args) {
  const Ref& input = input_of(tracer, args);
  const SymInt groups = args["group"].integer();
  const Grouping grouping{
      {args["N"].integer(), groups, args["C"].integer() / groups, args["HxW"].integer()}, 0b1100, 0b1001};
  return normalize(tracer, args,
                   {grouping,
                    fresh_layout(input.shape(), suggested_format(input.layout)),
                    {grouping.sizes[0], groups},
                    false,
                    false,
                    /*statistics_have_gradients=*/true},
                   moments_of(grouping.load(tracer, input), grouping.pooled));
}

/// It updates the running statistics without saying so, and so moves no counter.
Value batch_norm(Tracer& tracer, const Arguments& args) {
  const Ref input = input_of(tracer, args);
  const std::uint32_t others = dims_between(0, input.rank()) & ~0b10U;
  const MemoryFormat format = is_contiguous(input.layout) ? MemoryFormat::Contiguous
                              : input.rank() > 3 && is_contiguous(input.layout, MemoryFormat::ChannelsLast)
                                  ? MemoryFormat::ChannelsLast
                                  : suggested_format(input.layout);
  const Norm norm{{input.shape(), others, others},
                  fresh_layout(input.shape(), format),
                  {input.shape().at(1)},
                  !args["training"].flag()};
  const std::array running{args["running_mean"].tensor_or_none(), args["running_var"].tensor_or_none()};
  if (norm.uses_running_statistics)
    return normalize(tracer, args, norm, {tracer[running[0]].ref, tracer[running[1]].ref});

  const Moments moments = moments_of(tracer.load(input), others);
  const double momentum = args["momentum"].real();
  for (std::size_t i = 0; i < running.size(); ++i) {
    if (running[i] == TensorId::None) continue;
    Array value = tracer.load(without_dims(i == 0 ? moments.mean : moments.variance, others));
    const Array count = count_over(input.shape(), others, value);
    if (i == 1) value = value * count / (count - 1);
    tracer.store(tracer[running[i]].ref,
                 value * momentum + tracer.load(tracer[running[i]].ref) * (1 - momentum));
    tracer.note_write(running[i], /*bumps=*/false);
  }
  return normalize(tracer, args, norm, moments);
}

/// A composite, as in eager.
Value rms_norm(Tracer& tracer, const Arguments& args) {
  const Ref input = input_of(tracer, args);
  const DType wide = opmath_dtype(input.dtype);
  Shape dims;
  while (dims.size() < args["normalized_shape"].shape().size())
    dims.emplace_back(input.rank() - 1 - std::ssize(dims));
  const Value x = call(tracer, "to.dtype", {args["input"], dtype_value(wide)});
  const Value squares =
      call(tracer, "mean.dim", {call(tracer, "pow.Tensor_Scalar", {x, {SymInt(2)}}), list_of(dims), {true}});
  const double eps = !args["eps"].is_none()   ? args["eps"].real()
                     : wide == DType::Float64 ? DBL_EPSILON
                                              : FLT_EPSILON;
  Value result =
      call(tracer, "mul.Tensor", {x, call(tracer, "rsqrt", {call(tracer, "add_.Scalar", {squares, {eps}})})});
  if (args["weight"].is_tensor()) result = call(tracer, "mul.Tensor", {result, args["weight"]});
  if (suggested_format(input.layout) == MemoryFormat::Contiguous)
    result = call(tracer, "contiguous", {result});
  return call(tracer, "type_as", {result, args["input"]});
}

}  // namespace

void add_norms(Registry& ops) {
  ops.add("var.correction(self, dim=None, correction=None, keepdim=False)", variance(false));
  ops.add("std.correction(self, dim=None, correction=None, keepdim=False)", variance(true));
  ops.add("native_layer_norm(input, normalized_shape, weight, bias, eps)", layer_norm);
  ops.add("layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05, cudnn_enable=True)",
          [](Tracer& tracer, const Arguments& args) { return layer_norm(tracer, args).list()[0]; });
  ops.add("rms_norm(input, normalized_shape, weight=None, eps=None)", rms_norm);
  ops.add("native_group_norm(input, weight, bias, N, C, HxW, group, eps)", group_norm);
  ops.add("native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)",
          batch_norm);
}

}  // namespace stridefuzz::engine
