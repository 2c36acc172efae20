#include <array>

#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

/// The same values as `x`, in what must be other memory.
Var needless_copy(ProgramBuilder& b, Var x) {
  switch (b.random.index(8)) {
    case 0: return b.op("mul.Tensor", {x, 1});
    case 1: return b.op(b.random.one_of({"add.Tensor", "sub.Tensor"}), {x, 0});
    case 2: return b.op("div.Tensor", {x, 1});
    case 3: return b.op("cat", {Expr::list({x})});
    case 4: return b.op("_to_copy", {x});
    case 5: return b.op("flip", {b.op("flip", {x, Ints{0}}), Ints{0}});
    default: return b.op("clone", {x});
  }
}

/// Dropping the copy would make a write to one show in the other.
void copy_that_matters(ProgramBuilder& b) {
  const Var x = b.random.chance(0.3) ? b.any(View, b.tensor()) : b.tensor();
  const Var copy = needless_copy(b, x);
  if (b.random.chance(0.6)) b.any(Write, b.random.one_of({x, copy}));
  b.observe({b.random.chance(0.6) ? copy : b.any(View, copy), x});
}

/// Dropping the copy would show the offset and strides of its source.
void address_a_copy(ProgramBuilder& b) {
  const Var copy = needless_copy(b, b.any(View, b.tensor()));
  b.observe({b.any(Compute, b.op("as_strided", strided_window(b, copy)))});
}

/// Equal expressions are not one tensor, and are not even equal across a write.
void repeated_expression(ProgramBuilder& b) {
  const Var x = writable(b);
  const std::string op = b.random.one_of({"add.Tensor", "mul.Tensor"});
  const Expr other = b.random.chance(0.5) ? number_for(b, x) : Expr(operand_for(b, x));
  const Var first = b.op(op, {x, other});
  if (b.random.chance(0.6)) b.any(Write, b.random.one_of({x, first, b.any(View, x)}));
  b.observe({first, b.op(op, {x, other})});
}

/// A view of everything is still another object.
void full_slice(ProgramBuilder& b) {
  const Var x = writable(b);
  const int dim = any_dim(b, x);
  const Var whole = b.random.chance(0.5) ? b.op("slice.Tensor", {x, dim, 0, b.size(x, dim)})
                                         : b.op("view", {x, b.sizes(x)});
  b.observe({b.any(b.random.one_of({Write, Write, Relayout}), whole), x});
}

/// Only the temporary keeps this from reading what it has just written.
void copy_from_moved_self(ProgramBuilder& b) {
  const Var x = writable(b);
  const int dim = any_dim(b, x);
  Var to = x;
  Var from = x;
  if (b.random.chance(0.5)) {
    const std::array ends{b.op("slice.Tensor", {x, dim, 1}), b.op("slice.Tensor", {x, dim, 0, -1})};
    const std::size_t first = b.random.index(2);
    to = ends[first];
    from = needless_copy(b, ends[1 - first]);
  } else if (b.random.chance(0.6)) {
    from = b.op("flip", {x, Ints{dim}});
  } else {
    from = b.random.chance(0.5) ? needless_copy(b, b.op("transpose.int", {x, 0, -1}))
                                : b.op("sum.dim_IntList", {x, Ints{dim}, true});
  }
  b.change(to, b.random.one_of({"copy_", "copy_", "add_.Tensor"}), {to, from});
  b.observe({x});
}

/// The first copy overwrites what the second must read.
void swap_through_temporary(ProgramBuilder& b) {
  const Var x = writable(b);
  const Var y = operand_for(b, x);
  const Var kept = needless_copy(b, x);
  b.change(x, "copy_", {x, y});
  b.change(y, "copy_", {y, kept});
  b.observe({x, y});
}

/// Long enough to fuse, and to reuse buffers.
void chain_of_computations(ProgramBuilder& b) {
  Var x = b.tensor();
  for (int length = b.random.one_of({2, 3, 4}); length > 0; --length) {
    x = b.any(b.random.one_of({Compute, Compute, Compute, View, Write}), x);
  }
  b.observe({x});
}

constexpr auto kOptimizerRecipes = std::to_array<Recipe>({
    {"copy-that-matters", 4, copy_that_matters},
    {"address-a-copy", 1, address_a_copy},
    {"repeated-expression", 2, repeated_expression},
    {"full-slice", 1, full_slice},
    {"copy-from-moved-self", 3, copy_from_moved_self},
    {"swap-through-temporary", 1, swap_through_temporary},
    {"chain-of-computations", 3, chain_of_computations},
});

}  // namespace

std::span<const Recipe> optimizer_recipes() { return kOptimizerRecipes; }

}  // namespace stridefuzz::fuzzers
