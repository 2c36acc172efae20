// Operators that are composed of others, as they are in eager.

#include <algorithm>
#include <numeric>

#include "engine/ops/registry.h"
#include "engine/ops/view_layouts.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

using T = Tracer&;
using A = const Arguments&;

const Shape& shape_of(T tracer, const Value& tensor) { return tracer[tensor.tensor()].ref.shape(); }
int rank_of(T tracer, const Value& tensor) { return tracer[tensor.tensor()].ref.rank(); }
Value opaque(T tracer, const Value& result) { return {tracer.make_opaque(result.tensor())}; }

Value contiguous_copy(T tracer, const Value& tensor) {
  return {copy_of(tracer, tensor.tensor(), tracer[tensor.tensor()].ref.dtype, MemoryFormat::Contiguous)};
}

Value movedim(T tracer, A args) {
  const int rank = rank_of(tracer, args["self"]);
  if (rank == 0) return call(tracer, "alias", {args["self"]});
  const std::vector<int> sources = args["source"].dims(rank);
  const std::vector<int> destinations = args["destination"].dims(rank);
  Shape order;
  int staying = 0;
  for (int dim = 0; dim < rank; ++dim) {
    const auto moved = std::ranges::find(destinations, dim);
    while (std::ranges::count(sources, staying) > 0) ++staying;
    order.emplace_back(moved != destinations.end() ? sources.at(moved - destinations.begin()) : staying++);
  }
  return call(tracer, "permute", {args["self"], list_of(order)});
}

Value flatten(T tracer, A args) {
  Shape sizes = shape_of(tracer, args["self"]);
  if (sizes.empty()) return call(tracer, "reshape", {args["self"], list_of({1})});
  const auto first = sizes.begin() + args["start_dim"].dim(rank_of(tracer, args["self"]));
  const auto last = sizes.begin() + args["end_dim"].dim(rank_of(tracer, args["self"]));
  if (first == last) return args["self"];
  *last = product({first, last + 1});
  sizes.erase(first, last);
  return call(tracer, "reshape", {args["self"], list_of(sizes)});
}

Value unflatten(T tracer, A args) {
  Shape sizes = shape_of(tracer, args["self"]);
  const auto place = sizes.begin() + args["dim"].dim(rank_of(tracer, args["self"]));
  const Shape parts = view_layouts::inferred_sizes(args["sizes"].shape(), *place);
  sizes.insert(sizes.erase(place), parts.begin(), parts.end());
  return call(tracer, "view", {args["self"], list_of(sizes)});
}

Trace chunk(const char* split, const char* split_with_sizes) {
  return [=](T tracer, A args) {
    const SymInt size = shape_of(tracer, args["self"]).at(args["dim"].dim(rank_of(tracer, args["self"])));
    const SymInt chunks = args["chunks"].integer();
    if (size == 0)
      return call(tracer, split_with_sizes,
                  {args["self"], list_of(Shape(chunks.specialized(), 0)), args["dim"]});
    return call(tracer, split, {args["self"], {(size - 1) / chunks + 1}, args["dim"]});
  };
}

Value stack(T tracer, A args) {
  Values parts = args["tensors"].list();
  Shape sizes = shape_of(tracer, parts.at(0));
  const int dim = args["dim"].dim(static_cast<int>(sizes.size()) + 1);
  if (dim == std::ssize(sizes)) {
    for (Value& part : parts) part = call(tracer, "unsqueeze", {part, {SymInt(dim)}});
    return call(tracer, "cat", {{parts}, {SymInt(dim)}});
  }
  sizes.insert(sizes.begin() + dim, std::ssize(parts));
  return opaque(tracer,
                call(tracer, "view", {call(tracer, "cat", {{parts}, {SymInt(dim)}}), list_of(sizes)}));
}

Value repeat(T tracer, A args) {
  const Shape repeats = args["repeats"].shape();
  Shape sizes = shape_of(tracer, args["self"]);
  sizes.insert(sizes.begin(), repeats.size() - sizes.size(), 1);
  Shape spaced;
  Shape tiled;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    spaced.insert(spaced.end(), {1, sizes[dim]});
    tiled.insert(tiled.end(), {repeats[dim], sizes[dim]});
    sizes[dim] = sizes[dim] * repeats[dim];
  }
  const Value tiles =
      call(tracer, "expand", {call(tracer, "view", {args["self"], list_of(spaced)}), list_of(tiled)});
  return call(tracer, "_unsafe_view", {contiguous_copy(tracer, tiles), list_of(sizes)});
}

Value rolled(T tracer, const Value& self, SymInt shift, int dim) {
  if (tracer[self.tensor()].ref.layout.empty()) return call(tracer, "clone", {self});
  const SymInt size = shape_of(tracer, self).at(dim);
  const SymInt start = -shift % size;
  const Value tail = call(tracer, "narrow", {self, {SymInt(dim)}, {start}, {size - start}});
  const Value head = call(tracer, "narrow", {self, {SymInt(dim)}, {SymInt(0)}, {start}});
  return call(tracer, "cat", {{Values{tail, head}}, {SymInt(dim)}});
}

Value roll(T tracer, A args) {
  if (tracer[args.self()].ref.layout.empty() && !args["dims"].shape().empty())
    return call(tracer, "clone", {args["self"]});
  const Shape shifts = args["shifts"].shape();
  const std::vector<int> dims = args["dims"].dims(rank_of(tracer, args["self"]));
  Value result = args["self"];
  for (std::size_t i = 0; i < dims.size(); ++i) result = rolled(tracer, result, shifts.at(i), dims[i]);
  if (!dims.empty()) return result;
  const Shape sizes = shape_of(tracer, result);
  const Value flat = call(tracer, "view", {call(tracer, "contiguous", {result}), list_of({product(sizes)})});
  return opaque(tracer, call(tracer, "view", {rolled(tracer, flat, shifts.at(0), 0), list_of(sizes)}));
}

Value fill_diagonal(T tracer, A args) {
  const Layout self = tracer[args.self()].ref.layout;
  const SymInt stride = std::accumulate(self.strides.begin(), self.strides.end(), SymInt(0));
  const auto fill = [&](SymInt length, SymInt skipped) {
    const Value line = call(tracer, "as_strided",
                            {args["self"], list_of({length}), list_of({stride}), {self.offset + skipped}});
    call(tracer, "fill_.Scalar", {line, args["fill_value"]});
  };
  const SymInt width = self.sizes.at(1);
  fill(min(self.sizes[0], width), 0);
  if (args["wrap"].flag() && self.rank() == 2 && self.sizes[0] > width + 1)
    fill((self.elements() + width) / (width + 1) - width, self.strides[0] * (width + 1));
  return args["self"];
}

Value sum_to_size(T tracer, A args) {
  const Shape wanted = args["size"].shape();
  if (wanted.empty()) return call(tracer, "sum", {args["self"]});
  const Shape sizes = shape_of(tracer, args["self"]);
  const std::ptrdiff_t leading = std::ssize(sizes) - std::ssize(wanted);
  Shape dims;
  for (std::ptrdiff_t dim = 0; dim < std::ssize(sizes); ++dim) {
    if (dim < leading || (wanted[dim - leading] == 1 && sizes[dim] != 1)) dims.emplace_back(dim);
  }
  const Value sums =
      dims.empty() ? args["self"] : call(tracer, "sum.dim_IntList", {args["self"], list_of(dims), {true}});
  return leading > 0 ? call(tracer, "view", {sums, args["size"]}) : sums;
}

Trace part_of_complex(int part) {
  return [part](T tracer, A args) {
    if (!is_complex(tracer[args.self()].ref.dtype)) return args["self"];
    const bool is_conj = tracer[args.self()].ref.signs.is_conj;
    Value pairs =
        call(tracer, "view_as_real", {is_conj ? call(tracer, "_conj", {args["self"]}) : args["self"]});
    if (is_conj && part == 1) pairs = call(tracer, "_neg_view", {pairs});
    return call(tracer, "select.int", {pairs, {SymInt(-1)}, {SymInt(part)}});
  };
}

Value split_into(T tracer, A args) {
  const Ref self = tracer[args.self()].ref;
  const std::vector<Layout> parts = view_layouts::split_with_sizes(self.layout, args);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const TensorId out = args["out"].list().at(i).tensor();
    if (!equal(tracer[out].ref.shape(), parts[i].sizes)) tracer.bump(out);  // Here the resize counts too.
    write_out(
        tracer, out, [&] { return contiguous_layout(parts[i].sizes); }, tracer.load(self.with(parts[i])));
  }
  return {};
}

/// Adds `view` with `_copy` after its name.
void add_copying(Registry& ops, std::string_view view) {
  const std::size_t dot = std::min(view.find('.'), view.size());
  const std::string name = std::string(view).insert(dot, "_copy");
  // Unlike `view`, view_copy takes any strides.
  ops.add(name, ops.at(view).parameters, [callee = view == "view" ? "reshape" : view](T tracer, A args) {
    Value viewed = call(tracer, callee, args.values());
    if (viewed.is_tensor()) return contiguous_copy(tracer, viewed);
    for (Value& part : std::get<Values>(viewed.held)) part = contiguous_copy(tracer, part);
    return viewed;
  });
}

/// Calls that give their argument back, at least for some arguments.
void add_identities(Registry& ops) {
  ops.add("positive(self)", [](T, A args) { return args["self"]; });
  ops.add("resolve_conj(self)", [](T tracer, A args) {
    return tracer[args.self()].ref.signs.is_conj ? call(tracer, "clone", {args["self"]}) : args["self"];
  });
  ops.add("resolve_neg(self)", [](T tracer, A args) {
    return tracer[args.self()].ref.signs.is_neg ? call(tracer, "clone", {args["self"]}) : args["self"];
  });
  ops.add("conj(self)", [](T tracer, A args) {
    return is_complex(tracer[args.self()].ref.dtype) ? call(tracer, "_conj", {args["self"]}) : args["self"];
  });
  ops.add("dropout(input, p, train)", [](T, A args) {
    if (args["p"].real() != 0 && args["train"].flag()) throw Refusal("the engine draws no random numbers");
    return args["input"];
  });
  ops.add("atleast_1d(self)", [](T tracer, A args) {
    return rank_of(tracer, args["self"]) > 0 ? args["self"]
                                             : call(tracer, "flatten.using_ints", {args["self"]});
  });
  ops.add("type_as(self, other)", [](T tracer, A args) {
    return call(tracer, "to.dtype", {args["self"], dtype_value(tracer[args["other"].tensor()].ref.dtype)});
  });
  ops.add("sum_to_size(self, size)", sum_to_size);
  ops.add("real(self)", part_of_complex(0));
  ops.add("flatten.using_ints(self, start_dim=0, end_dim=-1)", flatten);
}

}  // namespace

void add_composites(Registry& ops) {
  add_identities(ops);
  ops.add("imag(self)", part_of_complex(1));
  ops.add("movedim.int(self, source, destination)", movedim);
  ops.add("movedim.intlist(self, source, destination)", movedim);
  ops.add("unflatten.int(self, dim, sizes)", unflatten);
  ops.add("expand_as(self, other)", [](T tracer, A args) {
    return call(tracer, "expand", {args["self"], list_of(shape_of(tracer, args["other"]))});
  });
  ops.add("view_as(self, other)", [](T tracer, A args) {
    return call(tracer, "view", {args["self"], list_of(shape_of(tracer, args["other"]))});
  });
  ops.add("chunk(self, chunks, dim=0)", chunk("split.Tensor", "split_with_sizes"));
  ops.add("unsafe_chunk(self, chunks, dim=0)", chunk("unsafe_split.Tensor", "unsafe_split_with_sizes"));
  ops.add("stack(tensors, dim=0)", stack);
  ops.add("repeat(self, repeats)", repeat);
  ops.add("roll(self, shifts, dims=[])", roll);
  ops.add("fill_diagonal_(self, fill_value, wrap=False)", fill_diagonal);
  ops.add("resize_as_(self, the_template)", [](T tracer, A args) {
    return call(tracer, "resize_", {args["self"], list_of(shape_of(tracer, args["the_template"]))});
  });
  ops.add("isnan(self)",
          [](T tracer, A args) { return call(tracer, "ne.Tensor", {args["self"], args["self"]}); });
  ops.add("count_nonzero(self, dim=None)", [](T tracer, A args) {
    return call(tracer, "sum.dim_IntList", {call(tracer, "ne.Scalar", {args["self"], {false}}), args["dim"]});
  });
  ops.add("square(self)",
          [](T tracer, A args) { return call(tracer, "pow.Tensor_Scalar", {args["self"], {SymInt(2)}}); });
  ops.add("lift_fresh_copy(self)", [](T tracer, A args) { return contiguous_copy(tracer, args["self"]); });
  ops.add("split_with_sizes_copy.out(self, split_sizes, dim=0, out)", split_into);
  for (const std::string_view view :
       {"alias",         "view",         "view.dtype",       "view_as_real", "view_as_complex", "t",
        "transpose.int", "permute",      "squeeze",          "squeeze.dim",  "squeeze.dims",    "unsqueeze",
        "expand",        "slice.Tensor", "select.int",       "narrow",       "diagonal",        "unfold",
        "as_strided",    "split.Tensor", "split_with_sizes", "unbind.int"})
    add_copying(ops, view);
}

}  // namespace stridefuzz::engine
