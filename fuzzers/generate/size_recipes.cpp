#include <array>

#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

Var with_dims(ProgramBuilder& b) {
  return b.tensor_where([&](Var x) { return b[x].rank() > 0; }).value_or(b.tensor());
}

/// A slice whose size is `size` in the smallest call, and more in the others.
Var shrunk_to(ProgramBuilder& b, Var x, int dim, std::int64_t size) {
  const std::int64_t excess = std::max<std::int64_t>(b.smallest_size(x, dim) - size, 0);
  if (b.random.chance(0.5)) return b.op("slice.Tensor", {x, dim, excess});
  return b.op("narrow", {x, dim, 0, minus(b.size(x, dim), excess)});
}

/// The rank of the result depends on whether a computed size is 1.
void squeeze_computed_size(ProgramBuilder& b) {
  const Var x = with_dims(b);
  const int dim = any_dim(b, x);
  const Var thin = shrunk_to(b, x, dim, 1);
  const Var squeezed = b.random.chance(0.7) ? b.op("squeeze.dim", {thin, dim}) : b.op("squeeze", {thin});
  b.observe({b.any(b.random.one_of({Compute, Write, View}), squeezed)});
}

/// An empty tensor still has strides, an offset, a storage and a counter.
void use_empty_view(ProgramBuilder& b) {
  const Var x = with_dims(b);
  Var empty = shrunk_to(b, x, any_dim(b, x), 0);
  if (b.random.chance(0.5)) empty = b.any(View, empty);
  b.observe({b.any(b.random.one_of({Compute, Compute, Write, View, Relayout, Factory}), empty)});
}

/// A computed size of 1 broadcasts where any other would not.
void broadcast_computed_size(ProgramBuilder& b) {
  const Var x = with_dims(b);
  b.observe({b.op(b.random.one_of({"add.Tensor", "mul.Tensor"}),
                  {shrunk_to(b, x, any_dim(b, x), 1), operand_for(b, x)})});
}

/// A size, stride or offset as a number must be that of this call, and of this moment.
void layout_as_number(ProgramBuilder& b) {
  const Var x = with_dims(b);
  const Var number = b.random.chance(0.3)
                         ? b.op(b.random.one_of({"sym_storage_offset", "sym_numel"}), {x})
                         : b.op(b.random.one_of({"sym_size.int", "sym_stride.int"}), {x, any_dim(b, x)});
  if (b.is_tensor(number)) return;
  using Kind = Expr::Kind;
  const Kind kind = b.random.one_of(
      {Kind::Add, Kind::Subtract, Kind::Multiply, Kind::FloorDivide, Kind::Modulo, Kind::Min, Kind::Max});
  const Expr value =
      b.random.chance(0.3)
          ? Expr(number)
          : Expr::binary(kind, number, b.random.chance(0.3) ? b.size(x, 0) : Expr(b.random.between(1, 3)));
  b.observe({b.random.chance(0.6) ? b.op("add.Tensor", {b.tensor(), value})
                                  : b.op("slice.Tensor", {x, any_dim(b, x), value})});
}

/// It holds for none of the small integers that inputs have, for one, or for several.
Var sparse_mask(ProgramBuilder& b, Var x) {
  return b.op(b.random.one_of({"eq.Scalar", "eq.Scalar", "lt.Scalar"}), {x, b.random.between(1, 4)});
}

/// A size that only the data knows decides a rank, strides and broadcasting like any other.
void size_from_data(ProgramBuilder& b) {
  const Var x = b.tensor_where([&](Var any) { return b[any].elements() <= 40; }).value_or(b.tensor());
  const Var mask = sparse_mask(b, x);
  Var found = b.random.chance(0.4) ? b.op("nonzero", {mask}) : b.op("masked_select", {x, mask});
  if (b.random.chance(0.2)) found = b.add({"_unique2", {found}}, true).value_or(std::vector{found}).front();
  if (b.random.chance(0.5))
    found = b.random.chance(0.5) ? b.op("squeeze", {found}) : b.op("squeeze.dim", {found, 0});
  b.observe({b.any(b.random.one_of({Compute, Compute, View, Write, Factory}), found)});
}

/// And so does a number that is read from a tensor.
void number_from_data(ProgramBuilder& b) {
  const Var x = with_dims(b);
  const bool counts = b.random.chance(0.8);
  const Var number = b.op(b.random.chance(0.8) ? "item" : "_local_scalar_dense",
                          {b.op("sum", {counts ? sparse_mask(b, x) : x})});
  if (b.is_tensor(number)) return;
  const std::size_t use = counts ? b.random.index(5) : 0;
  const Var made = use == 0   ? b.op("mul.Tensor", {b.tensor(), number})
                   : use == 1 ? b.op("new_ones", {x, Expr::list({2, number})})
                   : use == 2 ? b.op("as_strided", {x, Ints{2}, Expr::list({number})})
                              : b.op("slice.Tensor", {x, any_dim(b, x), 0, number});
  b.observe({b.any(b.random.one_of({Compute, View, Write}),
                   b.random.chance(0.4) ? b.op("squeeze", {made}) : made)});
}

/// An `out` that is too small takes its new sizes from where it starts, and its storage may have to grow.
void grow_an_out(ProgramBuilder& b) {
  const Var base = writable(b);
  const Var out =
      b.random.chance(0.3) ? b.op("new_empty", {base, Ints{0}}) : shrunk_to(b, base, any_dim(b, base), 0);
  const Var source = stranger_to(b, base);
  b.change(out, "add.out", {source, operand_for(b, source)}, {{"out", out}});
  b.observe({out, base});
}

/// Factors of about one tile, which no input is likely to make. They are windows on a few values, repeated.
void multiply_tiles(ProgramBuilder& b) {
  constexpr std::int64_t kLongest = 24;
  const Var few = b.op("slice.Tensor", {b.op("flatten.using_ints", {b.tensor()}), 0, 0, 5});
  if (b[few].rank() != 1 || b.smallest_size(few, 0) == 0) return;
  const Var pool = b.op("repeat", {few, Ints{kLongest * (kLongest + 1) / b.smallest_size(few, 0)}});
  const auto matrix = [&](std::int64_t rows, std::int64_t columns) {
    return b.op("as_strided",
                {pool, Ints{rows, columns}, b.random.chance(0.5) ? Ints{columns, 1} : Ints{1, rows},
                 b.random.between(0, 3)});
  };
  const std::int64_t terms = b.random.between(16, kLongest);
  const Var left = matrix(b.random.between(16, kLongest), terms);
  const Var product = b.op("mm", {left, matrix(terms, b.random.between(16, kLongest))});
  b.observe({b.any(b.random.one_of({Compute, View, Write}), product), product});
}

constexpr auto kSizeRecipes = std::to_array<Recipe>({
    {"squeeze-computed-size", 2, squeeze_computed_size},
    {"use-empty-view", 2, use_empty_view},
    {"broadcast-computed-size", 1, broadcast_computed_size},
    {"layout-as-number", 2, layout_as_number},
    {"size-from-data", 1.5, size_from_data},
    {"number-from-data", 1, number_from_data},
    {"grow-an-out", 0.6, grow_an_out},
    {"multiply-tiles", 0.15, multiply_tiles},
});

}  // namespace

std::span<const Recipe> size_recipes() { return kSizeRecipes; }

}  // namespace stridefuzz::fuzzers
