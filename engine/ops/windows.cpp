// Convolution and pooling. Each pads its input, and sees that as one window for each result.

#include <limits>

#include "engine/ops/layers.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// Over the last dims of a tensor.
struct Windows {
  Shape input;
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  Shape output;

  int rank() const { return static_cast<int>(kernel.size()); }
  SymInt span(int dim) const { return dilation[dim] * (kernel[dim] - 1) + 1; }

  /// With `ceils`, a last window may hang over the end, if it begins before the padding does.
  void fit_output(bool ceils) {
    for (int dim = 0; dim < rank(); ++dim) {
      SymInt count =
          (input[dim] + 2 * padding[dim] - span(dim) + (ceils ? stride[dim] - 1 : 0)) / stride[dim] + 1;
      if (ceils && (count - 1) * stride[dim] >= input[dim] + padding[dim]) count = count - 1;
      output.push_back(count);
    }
  }

  /// A new storage that is `fill` everywhere, and holds every window.
  Ref canvas(Emitter& emit, DType dtype, Shape leading, double fill) const {
    for (int dim = 0; dim < rank(); ++dim) leading.push_back(input[dim] + 2 * padding[dim] + stride[dim]);
    Ref whole = emit.allocate(dtype, contiguous_layout(leading));
    emit.fill(whole, fill);
    return whole;
  }

  /// The part of a canvas that is the input.
  Ref inside(const Ref& canvas) const {
    Layout layout = canvas.layout;
    for (int dim = 0, at = canvas.rank() - rank(); dim < rank(); ++dim, ++at) {
      layout = layout.advanced(at, padding[dim]);
      layout.sizes[at] = input[dim];
    }
    return canvas.with(layout);
  }

  /// A canvas as [leading..., output..., kernel...].
  Ref unfolded(const Ref& canvas) const {
    Layout layout = canvas.layout;
    for (int dim = 0, at = canvas.rank() - rank(); dim < rank(); ++dim, ++at) {
      layout = layout.inserted(layout.rank(), kernel[dim], dilation[dim] * layout.strides[at]);
      layout.sizes[at] = output[dim];
      layout.strides[at] = layout.strides[at] * stride[dim];
    }
    return canvas.with(layout);
  }

  Ref unfolded(Array values, double fill) const {
    const Shape shape = values.shape();
    const Ref whole = canvas(*values.emitter, values.dtype(), {shape.begin(), shape.end() - rank()}, fill);
    values.emitter->store(inside(whole), values);
    return unfolded(whole);
  }

  /// The reverse: each element of the input gets the sum of the `terms` that lie on it.
  Ref overlaid(Array terms) const {
    const Shape shape = terms.shape();
    const Ref whole =
        canvas(*terms.emitter, terms.dtype(), {shape.begin(), shape.end() - 2 * std::ptrdiff_t{rank()}}, 0);
    terms.emitter->accumulate(unfolded(whole), terms);
    return inside(whole);
  }
};

/// One number stands for all dims.
Shape for_each_dim(const Value& given, std::size_t rank) {
  const Shape numbers = given.shape();
  return numbers.size() == 1 ? Shape(rank, numbers[0]) : numbers;
}

Ref with_unit_dims(Ref ref, int at, int count) {
  while (count-- > 0) ref.layout = ref.layout.inserted(at, 1, 0);
  return ref;
}

Ref without_unit_dims(Ref ref, int at, int count) {
  while (count-- > 0) ref.layout = ref.layout.without(at);
  return ref;
}

Ref split_in_groups(Ref ref, int dim, SymInt groups) {
  Layout& layout = ref.layout;
  layout.sizes[dim] = layout.sizes[dim] / groups;
  layout = layout.inserted(dim, groups, layout.strides[dim] * layout.sizes[dim]);
  return ref;
}

/// An image, a weight and a response are laid over [batch, group, out, in, output..., kernel...]. Any of them
/// is the product of the other two, summed over the dims that it lacks. That gives the derivatives and the
/// transpose.
struct Convolution {
  Windows windows;
  SymInt groups;

  int rank() const { return windows.rank(); }

  Ref image(Emitter& emit, const Ref& ref) const {
    return with_unit_dims(windows.unfolded(emit.load(split_in_groups(ref, 1, groups)), 0), 2, 1);
  }
  Ref weight(const Ref& ref) const {
    return with_unit_dims(with_unit_dims(split_in_groups(ref, 0, groups), 3, rank()), 0, 1);
  }
  Ref response(const Ref& ref) const {
    return with_unit_dims(with_unit_dims(split_in_groups(ref, 1, groups), 3 + rank(), rank()), 3, 1);
  }

  static Ref contracted(Emitter& emit, const Ref& a, const Ref& b, std::uint32_t dims) {
    const Shape shape = broadcast_shape({a.layout, b.layout});
    return folded(Math::Add, emit.load(a, shape) * emit.load(b, shape), dims);
  }

  static Shape joined(Shape first, const Shape& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  Ref response_to(Emitter& emit, const Ref& given, const Ref& weights) const {
    const Ref sums = contracted(emit, image(emit, given), weight(weights),
                                0b1000 | dims_between(4 + rank(), 4 + 2 * rank()));
    return reshaped(emit, sums, joined({given.shape()[0], weights.shape()[0]}, windows.output));
  }

  Ref image_from(Emitter& emit, const Ref& given, const Ref& weights) const {
    const Ref terms = without_unit_dims(contracted(emit, response(given), weight(weights), 0b100), 2, 1);
    return reshaped(emit, windows.overlaid(emit.load(terms)),
                    joined({given.shape()[0], groups * weights.shape()[1]}, windows.input));
  }

  Ref weight_from(Emitter& emit, const Ref& images, const Ref& responses, const Shape& sizes) const {
    return reshaped(
        emit, contracted(emit, image(emit, images), response(responses), 1 | dims_between(4, 4 + rank())),
        sizes);
  }
};

/// Eager computes it in so many `parts`, which it joins.
Layout layout_of_response(const Layout& input, const Layout& weight, Shape sizes, SymInt parts) {
  if (input.rank() == 3) {  // Eager makes a signal contiguous, and then takes it for an image of one row.
    const auto as_a_row = [](const Layout& layout) {
      return layout.inserted(2, 1, layout.sizes[2] * layout.strides[2]);
    };
    sizes.insert(sizes.begin() + 2, 1);
    return layout_of_response(as_a_row(is_contiguous(input) ? input : contiguous_layout(input.sizes)),
                              as_a_row(weight), sizes, parts)
        .without(2);
  }
  const bool has_channels_last = suggested_format(input) == MemoryFormat::ChannelsLast ||
                                 suggested_format(weight) == MemoryFormat::ChannelsLast;
  if (has_channels_last && input.rank() > 4)
    throw Refusal("the engine has no convolution of volumes with their channels last");
  if (!has_channels_last) return contiguous_layout(sizes);
  Shape part = sizes;
  part[1] = part[1] / parts;
  return fresh_layout(sizes, parts == 1 ? MemoryFormat::ChannelsLast
                                        : suggested_format(fresh_layout(part, MemoryFormat::ChannelsLast)));
}

Value convolution(Tracer& tracer, const Arguments& args) {
  const Value &input = args["input"], &weight = args["weight"], &bias = args["bias"];
  require_floating(tracer, {input});
  Recording recording(tracer, {input.tensor(), weight.tensor(), bias.tensor_or_none()});
  const Ref x = tracer[input.tensor()].ref;
  const Ref w = tracer[weight.tensor()].ref;
  if (x.layout.empty() || w.layout.empty()) throw Refusal("the engine has no convolution of an empty tensor");
  const std::size_t rank = w.shape().size() - 2;
  const bool is_transposed = args["transposed"].flag();
  Windows windows{{x.shape().begin() + 2, x.shape().end()},
                  {w.shape().begin() + 2, w.shape().end()},
                  for_each_dim(args["stride"], rank),
                  for_each_dim(args["padding"], rank),
                  for_each_dim(args["dilation"], rank)};
  if (is_transposed) {
    windows.output = windows.input;
    for (int dim = 0; dim < windows.rank(); ++dim)
      windows.input[dim] = (windows.output[dim] - 1) * windows.stride[dim] + windows.span(dim) -
                           2 * windows.padding[dim] + for_each_dim(args["output_padding"], rank)[dim];
  } else {
    windows.fit_output(false);
  }
  const Convolution op{windows, args["groups"].integer()};

  const Ref sums = is_transposed ? op.image_from(tracer, x, w) : op.response_to(tracer, x, w);
  Array value = tracer.load(sums);
  if (bias.is_tensor())
    value = value + tracer.load(with_unit_dims(tracer[bias.tensor()].ref, 1, windows.rank()), sums.shape());
  const Layout layout =
      layout_of_response(x.layout, w.layout, sums.shape(), x.dtype == DType::Float32 ? 1 : op.groups);
  if (is_half(x.dtype) &&
      !equal(layout.strides, layout_of_response(x.layout, w.layout, sums.shape(), 1).strides))
    throw Refusal("eager's strides for this convolution depend on the processor");
  const TensorId result = tracer.make_tensor(laid_out(value, x.dtype, layout));
  save_all(recording, {input, weight});
  recording.attach({result}, [op, is_transposed](BackwardStep& step, std::size_t of) {
    Emitter& emit = step.emit;
    const Ref &grad = step.grads[0], &given = step.saved[0], &weights = step.saved[1];
    // All of it is padding then, whose zeros would turn an infinity into NaN.
    if (of < 2 && grad.layout.empty()) return emit.zeros(grad.dtype, step.saved[of].shape());
    if (of == 0)
      return is_transposed ? op.response_to(emit, grad, weights) : op.image_from(emit, grad, weights);
    if (of == 1)
      return op.weight_from(emit, is_transposed ? grad : given, is_transposed ? given : grad,
                            weights.shape());
    return reshaped(emit, folded(Math::Add, emit.load(grad), dims_between(0, grad.rank()) & ~0b10U),
                    {grad.shape()[1]});
  });
  return {result};
}

struct Pooling {
  Pooling(const Tracer& tracer, const Arguments& args) : self(tracer[args.self()].ref) {
    require_floating(tracer, {args["self"]});
    const Shape kernel = for_each_dim(args["kernel_size"], 2);
    const Value* dilation = args.find("dilation");
    windows = {{self.shape().end() - 2, self.shape().end()},
               kernel,
               args["stride"].shape().empty() ? kernel : for_each_dim(args["stride"], 2),
               for_each_dim(args["padding"], 2),
               dilation != nullptr ? for_each_dim(*dilation, 2) : Shape(2, 1)};
    windows.fit_output(args["ceil_mode"].flag());
  }

  static Ref fold(Math math, Array terms) {
    const int rank = static_cast<int>(terms.shape().size()) - 2;
    return without_unit_dims(folded(math, terms, dims_between(rank, rank + 2)), rank, 2);
  }
  TensorId result(Tracer& tracer, Array value, DType dtype) const {
    return tracer.make_tensor(
        laid_out(value, dtype, fresh_layout(value.shape(), suggested_format(self.layout))));
  }

  Ref self;
  Windows windows;
};

/// The index is that of the first maximum in its plane, or of the last NaN.
Value max_pool(Tracer& tracer, const Arguments& args) {
  const Pooling pooling(tracer, args);
  const auto& [self, windows] = pooling;
  Recording recording(tracer, {args.self()});
  const Array terms =
      tracer.load(windows.unfolded(tracer.load(self), -std::numeric_limits<double>::infinity()));
  const Array places =
      tracer.load(windows.unfolded(tracer.index(contiguous_layout(windows.input)), -1), terms.shape());
  const Ref best = Pooling::fold(Math::Max, terms);
  const Array is_best = equals(terms, tracer.load(with_unit_dims(best, best.rank(), 2), terms.shape())) &
                        (places.like(0) <= places);
  const Array first = tracer.load(
      Pooling::fold(Math::Min, select(is_best, places, tracer.integer(INT64_MAX, terms.shape()))));
  const Array last_nan = tracer.load(Pooling::fold(Math::Max, zero_unless(is_nan(terms), places)));
  const TensorId result = pooling.result(tracer, tracer.load(best), self.dtype);
  const TensorId indices =
      pooling.result(tracer, select(is_nan(tracer.load(best)), last_nan, first), DType::Int64);
  recording.save(args.self());
  recording.save(indices);
  recording.attach({result}, [sizes = self.shape()](BackwardStep& step, std::size_t) {
    Emitter& emit = step.emit;
    Ref whole = emit.zeros(step.grads[0].dtype, sizes);
    Layout planes = whole.layout;
    planes.sizes = step.grads[0].shape();
    planes.strides.rbegin()[0] = planes.strides.rbegin()[1] = 0;
    const Array winner = checked_index(emit.load(step.saved[1]), sizes.rbegin()[0] * sizes.rbegin()[1]);
    emit.accumulate({whole.storage, whole.dtype, planes, winner.id}, emit.load(step.grads[0]));
    return whole;
  });
  return {Values{{result}, {indices}}};
}

Value average_pool(Tracer& tracer, const Arguments& args) {
  const Pooling pooling(tracer, args);
  Recording recording(tracer, {args.self()});
  const auto averaged = [pooling, args](Array totals) {
    Emitter& emit = *totals.emitter;
    if (!args["divisor_override"].is_none())
      return totals / args["divisor_override"].number(emit, totals.dtype(), totals.shape());
    Windows counted = pooling.windows;
    for (int dim = 0; dim < counted.rank() && args["count_include_pad"].flag(); ++dim)
      counted.input[dim] = counted.input[dim] + 2 * std::exchange(counted.padding[dim], 0);
    const Ref counts =
        Pooling::fold(Math::Add, emit.load(counted.unfolded(emit.integer(1, counted.input), 0)));
    return totals / emit.load(counts, totals.shape()).to(totals.dtype());
  };
  const Ref windows = pooling.windows.unfolded(tracer.load(pooling.self), 0);
  const TensorId result = pooling.result(
      tracer, averaged(tracer.load(Pooling::fold(Math::Add, tracer.load(windows)))), pooling.self.dtype);
  recording.save(args.self());
  recording.attach({result}, [=](BackwardStep& step, std::size_t) {
    const Ref shares = step.emit.materialize(averaged(step.emit.load(step.grads[0])));
    return pooling.windows.overlaid(
        step.emit.load(with_unit_dims(shares, shares.rank(), 2), windows.shape()));
  });
  return {result};
}

}  // namespace

void add_windows(Registry& ops) {
  ops.add("convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)",
          convolution);
  ops.add("max_pool2d_with_indices(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False)",
          max_pool);
  ops.add(
      "avg_pool2d(self, kernel_size, stride=[], padding=0, ceil_mode=False, count_include_pad=True, "
      "divisor_override=None)",
      average_pool);
}

}  // namespace stridefuzz::engine
