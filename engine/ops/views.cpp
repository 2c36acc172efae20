#include <fmt/format.h>

#include "engine/ops/registry.h"
#include "engine/ops/view_layouts.h"

namespace stridefuzz::engine {
namespace {

using LayoutRule = Layout (*)(const Layout&, const Arguments&);
using PartsRule = std::function<std::vector<Layout>(const Layout&, const Arguments&)>;

/// Every view has the same derivative: take that view of zeros, and add the gradient into it.
Derivative scatter_back(const PartsRule& rule, const Shape& sizes, const Arguments& args) {
  return [rule, sizes, args](BackwardStep& step, std::size_t) {
    Ref whole = step.emit.zeros(step.grads[0].dtype, sizes);
    const std::vector<Layout> parts = rule(whole.layout, args);
    for (std::size_t i = 0; i < parts.size(); ++i)
      step.emit.accumulate(whole.with(parts[i]), step.emit.load(step.grads[i]));
    return whole;
  };
}

Derivative view_derivative(LayoutRule rule, const Layout& self, const Arguments& args) {
  // Only as_strided names addresses, and so depends on the layout that it was given.
  if (rule == view_layouts::as_strided) {
    return [self, view = rule(self, args)](BackwardStep& step, std::size_t) {
      return strided_gradient(step.emit, step.grads[0], self, view);
    };
  }
  if (rule == view_layouts::expand) return [](BackwardStep& step, std::size_t) { return step.grads[0]; };
  return scatter_back(
      [rule](const Layout& layout, const Arguments& given) { return std::vector{rule(layout, given)}; },
      self.sizes, args);
}

enum class Result : std::uint8_t { View, Unrelated, Self };

/// `Unrelated` shares the storage but neither `_base` nor the counter. `Self` changes `self`.
TensorId relayout(Tracer& tracer, TensorId self, LayoutRule rule, const Arguments& args, Result kind) {
  Recording recording(tracer, {self});
  Ref& ref = tracer[self].ref;
  const Derivative derivative = recording.active() ? view_derivative(rule, ref.layout, args) : Derivative();
  Layout layout = rule(ref.layout, args);
  if (kind == Result::Self) {
    ref.layout = std::move(layout);
    tracer.bump(self);
    recording.attach({self}, derivative);  // No element changes, so a base keeps its history.
    return self;
  }
  const TensorId result = kind == Result::View ? tracer.make_view(self, std::move(layout))
                                               : tracer.make_tensor(ref.with(std::move(layout)));
  recording.attach({result}, derivative);
  return result;
}

Trace traced(LayoutRule rule, Result kind = Result::View) {
  return [=](Tracer& tracer, const Arguments& args) {
    return Value{relayout(tracer, args.self(), rule, args, kind)};
  };
}

/// Adds `name` and `name_`.
void add_with_in_place(Registry& ops, std::string_view name, std::string_view rest, LayoutRule rule) {
  ops.add(fmt::format("{}{}", name, rest), traced(rule));
  ops.add(fmt::format("{}_{}", name, rest), traced(rule, Result::Self));
}

Trace traced_parts(const PartsRule& rule, Result kind = Result::View) {
  return [rule, kind](Tracer& tracer, const Arguments& args) {
    Recording recording(tracer, {args.self()});
    const Layout& self = tracer[args.self()].ref.layout;
    std::vector<TensorId> parts;
    Value::List results;
    for (Layout& layout : rule(self, args)) {
      parts.push_back(kind == Result::View
                          ? tracer.make_view(args.self(), std::move(layout), ViewOrigin::MultiOutput)
                          : tracer.make_tensor(tracer[args.self()].ref.with(std::move(layout))));
      results.push_back({parts.back()});
    }
    if (recording.active()) recording.attach(parts, scatter_back(rule, self.sizes, args));
    return Value{std::move(results)};
  };
}

/// A copy of `self` with its gaps and offset, in which `src` replaces one view.
Trace traced_scatter(LayoutRule rule) {
  return [rule](Tracer& tracer, const Arguments& args) {
    Recording recording(tracer, {args.self(), args["src"].tensor()});
    const Ref& self = tracer[args.self()].ref;
    bool is_expanded = false;
    for (int dim = 0; dim < self.rank() && !self.layout.empty(); ++dim)
      is_expanded = is_expanded || (self.shape()[dim] > 1 && self.layout.strides[dim] == 0);
    const SymInt bytes = tracer.bytes_of(self.storage) / element_size(self.dtype) * element_size(self.dtype);
    const Ref ref = is_expanded ? tracer.allocate(self.dtype, layout_like(self.layout))
                                : Ref{tracer.add_storage(bytes), self.dtype, self.layout};
    tracer.store(ref, tracer.load(self));
    tracer.store(ref.with(rule(ref.layout, args)), tracer.load(tracer[args["src"].tensor()].ref));

    const TensorId result = tracer.make_tensor(ref);
    recording.attach({result}, [rule, args](BackwardStep& step, std::size_t input) {
      Ref whole = step.emit.copy(step.grads[0]);
      Ref part = whole.with(rule(whole.layout, args));
      if (input == 0 && rule == view_layouts::as_strided) {
        // Eager keeps the very elements that it should clear, and the engine follows eager.
        whole = step.emit.zeros(whole.dtype, whole.shape());
        step.emit.store(whole.with(part.layout), step.emit.load(part));
      } else if (input == 0) {
        step.emit.fill(part, 0);
      }
      return input == 0 ? whole : part;
    });
    return Value{result};
  };
}

/// Each such step undoes itself, and so is its own derivative.
Trace traced_step(const ViewStep& step) {
  return [step](Tracer& tracer, const Arguments& args) {
    Recording recording(tracer, {args.self()});
    const TensorId result = tracer.make_replayed_view(args.self(), step);
    recording.attach({result}, [step](BackwardStep& backward, std::size_t) {
      return replayed(backward.emit.copy(backward.grads[0]), {&step, 1});
    });
    return Value{result};
  };
}

Value view_as_dtype(Tracer& tracer, const Arguments& args) {
  const Ref& self = tracer[args.self()].ref;
  const DType dtype = args["dtype"].dtype_or(self.dtype);
  return {tracer.make_twin(
      args.self(), {self.storage, dtype,
                    view_layouts::rescaled(self.layout, element_size(self.dtype), element_size(dtype))})};
}

Value reshape(Tracer& tracer, const Arguments& args) {
  const Ref& self = tracer[args.self()].ref;
  if (viewed_layout(self.layout,
                    view_layouts::inferred_sizes(args["shape"].shape(), self.layout.elements()))) {
    return {relayout(tracer, args.self(), view_layouts::view, args, Result::View)};
  }
  const TensorId copy = copy_of(tracer, args.self(), self.dtype, MemoryFormat::Contiguous);
  return {relayout(tracer, copy, view_layouts::view, args, Result::Unrelated)};
}

}  // namespace

void add_views(Registry& ops) {
  namespace layouts = view_layouts;
  ops.add("alias(self)", traced([](const Layout& self, const Arguments&) { return self; }));
  ops.add("view(self, size)", traced(layouts::view));
  ops.add("_unsafe_view(self, size)", traced(layouts::view, Result::Unrelated));
  ops.add("reshape(self, shape)", reshape);
  ops.add("permute(self, dims)", traced(layouts::permute));
  ops.add("expand(self, size, implicit=False)", traced(layouts::expand));
  ops.add("slice.Tensor(self, dim=0, start=None, end=None, step=1)", traced(layouts::slice));
  ops.add("select.int(self, dim, index)", traced(layouts::select));
  ops.add("narrow(self, dim, start, length)", traced(layouts::narrow));
  ops.add("diagonal(self, offset=0, dim1=0, dim2=1)", traced(layouts::diagonal));
  ops.add("unfold(self, dimension, size, step)", traced(layouts::unfold));

  ops.add("slice_scatter(self, src, dim=0, start=None, end=None, step=1)", traced_scatter(layouts::slice));
  ops.add("select_scatter(self, src, dim, index)", traced_scatter(layouts::select));
  ops.add("diagonal_scatter(self, src, offset=0, dim1=0, dim2=1)", traced_scatter(layouts::diagonal));

  ops.add("as_strided_scatter(self, src, size, stride, storage_offset=None)",
          traced_scatter(layouts::as_strided));
  ops.add("view.dtype(self, dtype)", view_as_dtype);
  ops.add("view_as_real(self)", traced_step(Retyping{}));
  ops.add("view_as_complex(self)", traced_step(Retyping{}));
  ops.add("_conj(self)", traced_step(kConjugation));
  ops.add("_neg_view(self)", traced_step(kNegation));
  add_with_in_place(ops, "t", "(self)", layouts::t);
  add_with_in_place(ops, "squeeze", "(self)", layouts::squeeze);
  add_with_in_place(ops, "squeeze", ".dim(self, dim)", layouts::squeeze);
  add_with_in_place(ops, "squeeze", ".dims(self, dim)", layouts::squeeze);
  add_with_in_place(ops, "unsqueeze", "(self, dim)", layouts::unsqueeze);
  add_with_in_place(ops, "as_strided", "(self, size, stride, storage_offset=None)", layouts::as_strided);
  ops.add("transpose.int(self, dim0, dim1)", traced(layouts::transpose));
  ops.add("transpose_(self, dim0, dim1)", traced(layouts::transpose, Result::Self));

  ops.add("unbind.int(self, dim=0)", traced_parts(layouts::unbind));
  ops.add("split.Tensor(self, split_size, dim=0)", traced_parts(layouts::split));
  ops.add("split_with_sizes(self, split_sizes, dim=0)", traced_parts(layouts::split_with_sizes));
  ops.add("unsafe_split.Tensor(self, split_size, dim=0)", traced_parts(layouts::split, Result::Unrelated));
  ops.add("unsafe_split_with_sizes(self, split_sizes, dim=0)",
          traced_parts(layouts::split_with_sizes, Result::Unrelated));
}

}  // namespace stridefuzz::engine
