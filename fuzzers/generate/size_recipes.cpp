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

constexpr auto kRecipes = std::to_array<Recipe>({
    {"squeeze-computed-size", 2, squeeze_computed_size},
    {"use-empty-view", 2, use_empty_view},
    {"broadcast-computed-size", 1, broadcast_computed_size},
    {"layout-as-number", 2, layout_as_number},
});

}  // namespace

std::span<const Recipe> size_recipes() { return kRecipes; }

}  // namespace stridefuzz::fuzzers
