// Reads and writes at the places that a tensor of integers names.

#include <algorithm>

#include "engine/ops/indexed.h"

namespace stridefuzz::engine {
namespace {

/// For the operators that have a `dim` and one `index`.
Selector along_dim(Selection (*select)(const Shape&, int, const Ref&), const Arguments& args) {
  return [select, dim = args["dim"]](Emitter&, const Shape& tensor, std::span<const Ref> indices) {
    return select(tensor, dim.dim(static_cast<int>(tensor.size())), indices[0]);
  };
}

bool is_mask(const Ref& index) { return index.dtype == DType::Bool || index.dtype == DType::UInt8; }

/// The list of `index` and `index_put`. A mask stands for the coordinates of its true elements.
class Subscripts {
 public:
  Subscripts(Tracer& tracer, Values given) : given_(std::move(given)) {
    for (const Value& item : given_) {
      if (item.is_none()) continue;
      const Ref& ref = tracer[tensors.emplace_back(item.tensor())].ref;
      counts_.push_back(is_mask(ref) ? tracer.measure(count_nonzero(tracer, ref), false) : 0);
    }
  }

  Selection operator()(Emitter& emit, const Shape& tensor, std::span<const Ref> refs,
                       std::vector<Layout>* operands = nullptr) const {
    std::vector<std::optional<Ref>> indices;
    std::size_t next = 0;
    for (const Value& item : given_) {
      if (item.is_none()) {
        indices.emplace_back();
        continue;
      }
      const Ref& ref = refs[next];
      const SymInt count = counts_[next++];
      if (!is_mask(ref)) {
        indices.emplace_back(ref);
        continue;
      }
      const Ref coordinates = coordinates_of(emit, ref, count);
      for (int dim = 0; dim < ref.rank(); ++dim)
        indices.emplace_back(coordinates.with(coordinates.layout.advanced(1, dim).without(1)));
    }
    return subscripted(tensor, indices, operands);
  }

  std::vector<TensorId> tensors;

 private:
  Values given_;
  Shape counts_;
};

/// A mask that is the only index. Eager's backward reads it as it is by then, and a hidden write may have
/// changed its count. These derivatives need no count, and cover all that eager accepts of that.
struct LoneMask {
  /// One of rank 0 counts only where eager `fills`. Elsewhere it indexes no dim, and so chooses all.
  static std::optional<LoneMask> in(const Tracer& tracer, const Arguments& args, bool fills = false) {
    const Values& indices = args["indices"].list();
    const auto first = std::ranges::find_if(indices, &Value::is_tensor);
    if (std::ranges::count_if(indices, &Value::is_tensor) != 1 || !is_mask(tracer[first->tensor()].ref) ||
        (tracer[first->tensor()].ref.rank() == 0 && !fills))
      return std::nullopt;
    return LoneMask{first->tensor(), static_cast<int>(first - indices.begin()),
                    tracer[first->tensor()].ref.rank(), tracer[args.self()].ref.shape()};
  }

  /// Over the dims of `self`.
  Layout laid(Layout mask) const {
    while (dim + mask.rank() < std::ssize(self)) mask = mask.inserted(mask.rank(), 1, 0);
    return mask;
  }

  Array saved(BackwardStep& step) const {
    return step.emit.load(step.saved[0].with(laid(step.saved[0].layout)), self).to(DType::Bool);
  }

  /// The gradient of reading just one row goes to every row that is chosen.
  std::optional<Ref> read_gradient(BackwardStep& step) const {
    Layout row = step.grads[0].layout;
    if (!identical(row.sizes[dim], 1)) return std::nullopt;
    for (int added = 1; added < rank; ++added) row = row.inserted(dim, 1, 0);
    return step.emit.materialize(zero_unless(saved(step), step.emit.load(step.grads[0].with(row), self)));
  }

  std::optional<Ref> write_gradient(BackwardStep& step, std::size_t input, const Shape& values) const {
    Emitter& emit = step.emit;
    if (input == 0) return emit.materialize(zero_if(saved(step), emit.load(step.grads[0])));
    const std::ptrdiff_t rows = std::ssize(values) - 1 - (std::ssize(self) - dim - rank);
    if (rows >= 0 && values[rows] != 1) return std::nullopt;
    Ref sums = emit.materialize(emit.reduce(Math::Add, zero_unless(saved(step), emit.load(step.grads[0])),
                                            ((1U << rank) - 1) << dim));
    for (int removed = 1; removed < rank; ++removed) sums.layout = sums.layout.without(dim);
    return sums;
  }

  TensorId tensor;
  int dim;  // The first that it covers.
  int rank;
  Shape self;
};

Value index(Tracer& tracer, const Arguments& args) {
  const Subscripts subscripts(tracer, args["indices"].list());
  const Layout& self = tracer[args.self()].ref.layout;
  std::vector<Ref> refs;
  for (const TensorId tensor : subscripts.tensors) refs.push_back(tracer[tensor].ref);
  // Eager chooses the strides as for a pointwise operator on `self` and the indices.
  std::vector<Layout> operands(1);
  Emitter unused;
  const Selection selection = subscripts(unused, self.sizes, refs, &operands);
  operands[0] = selection.layout_in(self);
  IndexedRead read{subscripts.tensors, subscripts, pointwise_layout(operands, selection.shape)};
  if (const std::optional<LoneMask> mask = LoneMask::in(tracer, args))
    read.shortcut = [mask](BackwardStep& step, std::size_t) { return mask->read_gradient(step); };
  return read_indexed(tracer, args.self(), read);
}

Value index_put(Tracer& tracer, const Arguments& args, CopyFormat copy) {
  const bool adds = args["accumulate"].flag();
  const Shape values = tracer[args["values"].tensor()].ref.shape();
  const bool fills = !adds && product(values) == 1;
  const std::optional<LoneMask> mask = LoneMask::in(tracer, args, fills);
  // `x[mask] = number` needs no count.
  if (mask && fills) {
    return write_masked(tracer, args.self(), copy, mask->tensor, args["values"],
                        [mask](const Layout& layout) { return mask->laid(layout); });
  }
  const Subscripts subscripts(tracer, args["indices"].list());
  IndexedWrite write{.indices = subscripts.tensors,
                     .select = subscripts,
                     .source = args["values"],
                     .adds = adds,
                     .always_saves_indices = true};
  if (mask)
    write.shortcut = [mask, values](BackwardStep& step, std::size_t input) {
      return mask->write_gradient(step, input, values);
    };
  return write_indexed(tracer, args.self(), copy, write);
}

Value index_select(Tracer& tracer, const Arguments& args) {
  const bool is_scalar = tracer[args.self()].ref.rank() == 0;
  return read_indexed(tracer, args.self(),
                      {{args["index"].tensor()},
                       along_dim(slices_at, args),
                       is_scalar ? std::optional(Layout()) : std::nullopt});
}

Value gather(Tracer& tracer, const Arguments& args) {
  return read_indexed(tracer, args.self(),
                      {.indices = {args["index"].tensor()},
                       .select = along_dim(elements_at, args),
                       .saves_self = true,
                       .crops_gradient = true});
}

Value take(Tracer& tracer, const Arguments& args) {
  const Selector select = [](Emitter& emit, const Shape& tensor, std::span<const Ref> indices) {
    return elements_in_order(emit, tensor, indices[0]);
  };
  return read_indexed(tracer, args.self(),
                      {.indices = {args["index"].tensor()}, .select = select, .saves_self = true});
}

Value embedding(Tracer& tracer, const Arguments& args) {
  const Selector select = [](Emitter&, const Shape& tensor, std::span<const Ref> indices) {
    return subscripted(tensor, {indices[0]});
  };
  const TensorId weight = args["weight"].tensor();
  // The indices may have been replaced since. Eager skips those without a row, so they get a spare one.
  const Shortcut derivative = [shape = tracer[weight].ref.shape()](BackwardStep& step, std::size_t) {
    Emitter& emit = step.emit;
    const Array index = emit.load(step.saved[0]).to(DType::Int64);
    const Array rows = emit.integer(shape[0], index.shape());
    const Ref row = emit.materialize(engine::select((index.like(0) <= index) & (index < rows), index, rows));
    const Ref padded = emit.zeros(step.grads[0].dtype, {shape[0] + 1, shape[1]});
    const Selection chosen = subscripted(padded.shape(), {row});
    emit.accumulate(chosen.in(emit, padded), emit.load(step.grads[0], chosen.shape));
    return std::optional(emit.copy(padded.with(contiguous_layout(shape))));
  };
  return read_indexed(tracer, weight,
                      {.indices = {args["indices"].tensor()}, .select = select, .shortcut = derivative});
}

/// index_add, index_copy and index_fill.
Value write_slices(Tracer& tracer, const Arguments& args, CopyFormat copy) {
  const Value* source = args.find("source");
  return write_indexed(tracer, args.self(), copy,
                       {.indices = {args["index"].tensor()},
                        .select = along_dim(slices_at, args),
                        .source = source != nullptr ? *source : args["value"],
                        .adds = args.find("alpha") != nullptr,
                        .alpha = args.optional("alpha"),
                        .saves_source = source != nullptr});
}

template <bool kAdds>
Value scatter(Tracer& tracer, const Arguments& args, CopyFormat copy) {
  return write_indexed(tracer, args.self(), copy,
                       {.indices = {args["index"].tensor()},
                        .select = along_dim(elements_at, args),
                        .source = args[args.find("src") != nullptr ? "src" : "value"],
                        .adds = kAdds,
                        .crops_source = true});
}

}  // namespace

void add_indexing(Registry& ops) {
  using enum MemoryFormat;
  ops.add("index.Tensor(self, indices)", index);
  ops.add("index_select(self, dim, index)", index_select);
  ops.add("gather(self, dim, index, sparse_grad=False)", gather);
  ops.add("take(self, index)", take);
  ops.add("embedding(weight, indices)", embedding);
  ops.add_out_form("index_select.out", "index_select");
  ops.add_out_form("gather.out", "gather");
  add_both_forms(ops, "index_put", "(self, indices, values, accumulate=False)", Preserve, index_put);
  add_both_forms(ops, "index_add", "(self, dim, index, source, alpha=1)", Contiguous, write_slices);
  add_both_forms(ops, "index_copy", "(self, dim, index, source)", Contiguous, write_slices);
  add_both_forms(ops, "index_fill", ".int_Scalar(self, dim, index, value)", Preserve, write_slices);
  add_both_forms(ops, "scatter", ".src(self, dim, index, src)", Contiguous, scatter<false>);
  add_both_forms(ops, "scatter", ".value(self, dim, index, value)", Contiguous, scatter<false>);
  add_both_forms(ops, "scatter_add", "(self, dim, index, src)", Contiguous, scatter<true>);
}

}  // namespace stridefuzz::engine
