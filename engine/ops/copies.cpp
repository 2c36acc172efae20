#include <fmt/format.h>

#include <algorithm>

#include "engine/ops/promotion.h"
#include "engine/ops/registry.h"
#include "engine/ops/view_layouts.h"

// Operators that move elements without computing on them.
namespace stridefuzz::engine {
namespace {

/// For a write that replaces `self` by its second input.
Ref replaced_gradient(BackwardStep& step, std::size_t input) {
  const Ref& grad = step.grads[0];
  return input == 0 ? zero_gradient(step.emit, grad.dtype, grad.shape()) : grad;
}

Recording record_replacement(Tracer& tracer, TensorId self, const Value& source) {
  return {tracer,
          {self, is_differentiable(tracer[self].ref.dtype) ? source.tensor_or_none() : TensorId::None}};
}

Array replacement_for(Tracer& tracer, const Ref& ref, const Value& source) {
  return source.is_tensor() ? tracer.load(tracer[source.tensor()].ref, ref.shape())
                            : source.number(tracer, ref.dtype, ref.shape());
}

Value overwrite(Tracer& tracer, TensorId self, const Value& source) {
  Recording recording = record_replacement(tracer, self, source);
  tracer.write(self, replacement_for(tracer, tracer[self].ref, source));
  recording.rebase(self, replaced_gradient);
  return {self};
}

/// It must not read `self`, whose elements may be undefined.
Value filled(Tracer& tracer, const Arguments& args) {
  Recording recording = record_replacement(tracer, args.self(), args["value"]);
  const Ref& self = tracer[args.self()].ref;
  const Ref ref = tracer.allocate(self.dtype, layout_like(self.layout));
  tracer.store(ref, replacement_for(tracer, ref, args["value"]));
  const TensorId result = tracer.make_tensor(ref);
  recording.attach({result}, replaced_gradient);
  return {result};
}

Value converted(Tracer& tracer, const Arguments& args) {
  const Ref& self = tracer[args.self()].ref;
  const DType dtype = args["dtype"].dtype_or(self.dtype);
  const MemoryFormat format = args["memory_format"].format_or(MemoryFormat::Preserve);
  const bool may_return_self = args.find("copy") != nullptr && !args["copy"].flag();
  if (may_return_self && dtype == self.dtype &&
      (format == MemoryFormat::Preserve || format == suggested_format(self.layout))) {
    return {args.self()};
  }
  return {copy_of(tracer, args.self(), dtype, format)};
}

Value flip(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const std::vector<int> dims = args["dims"].dims(self.rank());
  const Ref ref = tracer.allocate(self.dtype, layout_like(self.layout));
  tracer.store(ref, tracer.load(self.with(view_layouts::flipped(self.layout, dims))));
  const TensorId result = tracer.make_tensor(ref);
  recording.attach({result}, [dims](BackwardStep& step, std::size_t) {
    return step.emit.copy(step.grads[0].with(view_layouts::flipped(step.grads[0].layout, dims)));
  });
  return {result};
}

Value cat(Tracer& tracer, const Arguments& args) {
  const Values& given = args["tensors"].list();
  std::vector<TensorId> inputs;
  std::vector<Layout> layouts;
  for (const Value& input : given) layouts.push_back(tracer[inputs.emplace_back(input.tensor())].ref.layout);
  Recording recording(tracer, inputs);

  // A tensor of shape [0] joins any other, and adds nothing.
  const auto takes_part = [](const Layout& layout) { return layout.rank() != 1 || layout.sizes[0] != 0; };
  const auto first = std::ranges::find_if(layouts, takes_part);
  Shape sizes = first == layouts.end() ? Shape{0} : first->sizes;
  const int dim = first == layouts.end() ? 0 : args["dim"].dim(first->rank());
  Shape starts{0};
  for (const Layout& layout : layouts)
    starts.push_back(starts.back() + (takes_part(layout) ? layout.sizes[dim] : 0));
  sizes[dim] = starts.back();

  const bool channels_last = std::ranges::all_of(
      layouts, [](const Layout& layout) { return suggested_format(layout) == MemoryFormat::ChannelsLast; });
  const Ref ref = tracer.allocate(
      result_dtype(tracer, given),
      fresh_layout(sizes, channels_last ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous));
  const auto part_of = [dim, starts](const Ref& whole, std::size_t i) {
    return whole.with(view_layouts::narrowed(whole.layout, dim, starts[i], starts[i + 1] - starts[i]));
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Ref part = part_of(ref, i);
    if (takes_part(layouts[i])) tracer.store(part, tracer.load(tracer[inputs[i]].ref, part.shape()));
  }

  const TensorId result = tracer.make_tensor(ref);
  recording.attach({result}, [=](BackwardStep& step, std::size_t i) {
    return takes_part(layouts[i]) ? part_of(step.grads[0], i)
                                  : zero_gradient(step.emit, step.grads[0].dtype, {0});
  });
  return {result};
}

/// `pads` has two margins for each dim, from the last one on. Those of this sign are cut off.
Layout trimmed(Layout layout, const Shape& pads, int sign) {
  for (std::size_t i = 0; i < pads.size(); i += 2) {
    const int dim = layout.rank() - 1 - static_cast<int>(i / 2);
    const SymInt before = max(pads[i] * sign, 0);
    layout =
        view_layouts::narrowed(layout, dim, before, layout.sizes[dim] - before - max(pads[i + 1] * sign, 0));
  }
  return layout;
}

Value pad(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const Shape pads = args["pad"].shape();
  const Layout kept = trimmed(self.layout, pads, -1);
  Shape sizes = self.shape();
  for (std::size_t i = 0; i < pads.size(); ++i) {
    SymInt& size = sizes[sizes.size() - 1 - i / 2];
    size = size + pads[i];
  }
  const bool grows = std::ranges::any_of(pads, [](SymInt margin) { return static_cast<bool>(margin > 0); });
  const Ref ref = tracer.allocate(
      self.dtype, grows ? fresh_layout(sizes, suggested_format(self.layout)) : layout_like(kept));
  tracer.store(ref, args["value"].number(tracer, ref.dtype, sizes));
  tracer.store(ref.with(trimmed(ref.layout, pads, 1)), tracer.load(self.with(kept)));

  const TensorId result = tracer.make_tensor(ref);
  recording.attach({result}, [pads, shape = self.shape()](BackwardStep& step, std::size_t) {
    const Ref& grad = step.grads[0];
    Ref whole = step.emit.zeros(grad.dtype, shape);
    step.emit.store(whole.with(trimmed(whole.layout, pads, -1)),
                    step.emit.load(grad.with(trimmed(grad.layout, pads, 1))));
    return whole;
  });
  return {result};
}

Value diag_embed(Tracer& tracer, const Arguments& args) {
  Recording recording(tracer, {args.self()});
  const Ref& self = tracer[args.self()].ref;
  const int first = args["dim1"].dim(self.rank() + 1);
  const int second = args["dim2"].dim(self.rank() + 1);
  const SymInt offset = args["offset"].integer();
  const SymInt side = self.shape().at(self.rank() - 1) + max(offset, -offset);
  Shape sizes(self.shape().begin(), self.shape().end() - 1);
  for (const int dim : {std::min(first, second), std::max(first, second)})
    sizes.insert(sizes.begin() + dim, side);
  const Ref ref = tracer.zeros(self.dtype, sizes);
  tracer.store(ref.with(view_layouts::diagonal(ref.layout, args)), tracer.load(self));

  const TensorId result = tracer.make_tensor(ref);
  recording.attach({result}, [args](BackwardStep& step, std::size_t) {
    return step.grads[0].with(view_layouts::diagonal(step.grads[0].layout, args));
  });
  return {result};
}

}  // namespace

TensorId copy_of(Tracer& tracer, TensorId self, DType dtype, MemoryFormat format) {
  Recording recording(tracer, {self}, dtype);
  const Ref& source = tracer[self].ref;
  const Ref ref = tracer.allocate(dtype, layout_like(source.layout, format));
  tracer.store(ref, tracer.load(source));
  const TensorId result = tracer.make_tensor(ref);
  recording.attach({result}, [](BackwardStep& step, std::size_t) { return step.grads[0]; });
  return result;
}

void add_copies(Registry& ops) {
  ops.add("copy_(self, src, non_blocking=False)",
          [](Tracer& tracer, const Arguments& args) { return overwrite(tracer, args.self(), args["src"]); });
  ops.add("zero_(self)",
          [](Tracer& tracer, const Arguments& args) { return overwrite(tracer, args.self(), {false}); });
  for (const char* signature : {"fill_.Scalar(self, value)", "fill_.Tensor(self, value)"}) {
    ops.add(signature, [](Tracer& tracer, const Arguments& args) {
      return overwrite(tracer, args.self(), args["value"]);
    });
  }
  ops.add("fill.Scalar(self, value)", filled);
  ops.add("fill.Tensor(self, value)", filled);

  ops.add("clone(self, memory_format=None)", [](Tracer& tracer, const Arguments& args) {
    return Value{copy_of(tracer, args.self(), tracer[args.self()].ref.dtype,
                         args["memory_format"].format_or(MemoryFormat::Preserve))};
  });
  ops.add("contiguous(self, memory_format=contiguous_format)", [](Tracer& tracer, const Arguments& args) {
    const Ref& self = tracer[args.self()].ref;
    const MemoryFormat format = args["memory_format"].format_or(MemoryFormat::Contiguous);
    return Value{is_contiguous(self.layout, format) ? args.self()
                                                    : copy_of(tracer, args.self(), self.dtype, format)};
  });
  ops.add("to.dtype(self, dtype, non_blocking=False, copy=False, memory_format=None)", converted);
  ops.add(fmt::format("to.dtype_layout(self, {}, non_blocking=False, copy=False, memory_format=None)",
                      kTensorOptions),
          converted);
  ops.add(fmt::format("_to_copy(self, {}, non_blocking=False, memory_format=None)", kTensorOptions),
          converted);
  ops.add("flip(self, dims)", flip);
  ops.add("constant_pad_nd(self, pad, value=0)", pad);
  ops.add("diag_embed(self, offset=0, dim1=-2, dim2=-1)", diag_embed);
  ops.add("cat(tensors, dim=0)", cat);
  ops.add_out_form("cat.out", "cat");
}

}  // namespace stridefuzz::engine
