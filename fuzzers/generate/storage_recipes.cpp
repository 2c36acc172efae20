// FSDP keeps a parameter's storage only while it is needed. It grows that, fills it, uses it, and frees it
// again.

#include <array>

#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"
#include "oracle/eager/initial_data.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

void resize_storage(ProgramBuilder& b, Var x, Expr bytes) {
  b.add({"resize_storage", {x, std::move(bytes)}}, false);
}

/// Autograd is not told, since it has saved the tensor.
void grow_and_fill(ProgramBuilder& b, Var x, Var source) {
  const TensorInfo seen = b[x];
  const bool is_counted = seen.offset == 0 && b.random.chance(0.3);
  resize_storage(b, x,
                 times(is_counted ? Expr(b.op("sym_numel", {x}))
                                  : Expr(oracle::storage_needed(seen.sizes, seen.strides, seen.offset)),
                       element_size(seen.dtype)));
  const auto fill = [&] { b.change(x, "copy_", {x, source}); };
  b.has_gradients() ? b.without_grad(fill, {x}) : fill();
}

void free_after_use(ProgramBuilder& b) {
  const Var x = b.random.chance(0.6) ? b.input() : b.any(Compute, b.tensor());
  b.observe({b.any(b.random.one_of({Compute, Compute, View}), x)});
  resize_storage(b, x, 0);
  b.hide(x);
}

/// A view that was taken before must come back to life too.
void gather_around_use(ProgramBuilder& b) {
  const Var weight = b.random.chance(0.8) ? b.input() : b.op("clone", {b.tensor()});
  const auto fits = [&](Var other) {
    return b[other].sizes == b[weight].sizes && b[other].storage != b[weight].storage;
  };
  const std::optional<Var> live = b.tensor_where(fits);
  const Var gathered = live ? *live : b.op("full", {b.sizes(weight), 3});
  const Var used = b.random.chance(0.25) ? b.any(View, weight) : weight;
  if (b.random.chance(0.4)) resize_storage(b, weight, 0);
  grow_and_fill(b, weight, gathered);
  b.observe({b.op("mul.Tensor", {used, b.random.chance(0.5) ? Expr(operand_for(b, used)) : Expr(2)})});
  if (b.random.chance(0.3)) return;
  resize_storage(b, weight, 0);
  b.hide(weight);
}

constexpr auto kStorageRecipes = std::to_array<Recipe>(
    {{"free-after-use", 1, free_after_use}, {"gather-around-use", 3, gather_around_use}});

}  // namespace

std::span<const Recipe> storage_recipes() { return kStorageRecipes; }

void refill_what_is_freed(ProgramBuilder& b, std::size_t inputs) {
  for (std::size_t i = 0; i < inputs; ++i) {
    const auto x = static_cast<Var>(i);
    if (b.is_tensor(x) && b[x].is_freed) grow_and_fill(b, x, b.op("full", {b.sizes(x), 3}));
  }
}

}  // namespace stridefuzz::fuzzers
