#include <array>

#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

Var differentiable(ProgramBuilder& b) {
  return b.tensor_where([&](Var x) { return b[x].requires_grad; }).value_or(b.tensor());
}

/// A new tensor with a history, whose backward saves nothing of it.
Var intermediate(ProgramBuilder& b) {
  const Var x = differentiable(b);
  return b.op("mul.Tensor", {x, b.random.chance(0.5) ? number_for(b, x) : Expr(operand_for(b, x))});
}

/// The base's history must take the write in, for just the elements of the view.
void differentiable_write(ProgramBuilder& b) {
  const Var base = b.random.chance(0.5) ? writable(b) : intermediate(b);
  const Var sibling = b.any(View, base);
  const Var view = b.any(View, base);
  b.change(view, b.random.one_of({"mul_.Tensor", "add_.Tensor", "copy_"}), {view, operand_for(b, view)});
  b.observe({b.random.one_of({base, sibling})});
}

/// The values change, and the gradient's formula does not.
void write_behind_history(ProgramBuilder& b) {
  const Var x = b.random.chance(0.5) ? differentiable(b) : intermediate(b);
  if (b.random.chance(0.5)) {
    b.without_grad([&] { b.any(Write, b.random.chance(0.5) ? x : b.any(View, x)); });
  } else {
    b.any(Write, b.op(b.random.one_of({"detach", "data"}), {x}));
  }
  b.observe({b.any(Compute, x)});
}

/// Several views of one intermediate need a common base. A lone one does not.
void views_of_intermediate(ProgramBuilder& b) {
  const Var base = intermediate(b);
  for (int count = b.random.one_of({1, 2, 2, 3}); count > 0; --count) b.observe({b.any(View, base)});
  if (b.random.chance(0.3)) b.observe({b.random.chance(0.5) ? base : b.op("detach", {base})});
}

/// What the backward needs is cheap to compute again, but not from what has been overwritten.
void overwrite_source_of_saved(ProgramBuilder& b) {
  const Var weight = differentiable(b);
  const Var state = operand_for(b, weight);
  b.observe({b.op("mul.Tensor", {weight, b.op("add.Tensor", {state, number_for(b, state)})})});
  b.any(Write, state);
}

/// A saved tensor that the caller can also reach must not be given to the backward to reuse.
void saved_and_visible(ProgramBuilder& b) {
  const Var saved = intermediate(b);
  b.observe({b.op("mul.Tensor", {saved, b.random.chance(0.5) ? saved : operand_for(b, saved)})});
  if (b.random.chance(0.3)) return;
  if (b.random.chance(0.6)) return b.observe({b.any(View, saved)});
  const Var holder = b.op("zeros_like", {saved});
  b.change(holder, "set_.source_Tensor", {holder, saved});
  b.observe({holder});
}

/// As nn.Parameter(t) does.
void new_leaf(ProgramBuilder& b) {
  const Var leaf = b.op("detach", {b.random.chance(0.7) ? intermediate(b) : b.tensor()});
  b.change(leaf, "requires_grad_", {leaf});
  b.observe({leaf, b.op("mul.Tensor", {leaf, operand_for(b, leaf)})});
}

/// What was computed from it before keeps its history.
void detach_in_place(ProgramBuilder& b) {
  const Var x = b.random.chance(0.5) ? differentiable(b) : intermediate(b);
  b.observe({b.any(b.random.one_of({View, Compute}), x)});
  b.change(x, "detach_", {x});
  b.observe({x, b.any(Compute, x)});
}

void region_without_grad(ProgramBuilder& b) {
  Var x = differentiable(b);
  b.without_grad([&] { x = b.any(b.random.one_of({View, Compute}), x); });
  b.observe({b.random.chance(0.5) ? x : b.any(Compute, x)});
}

/// Sharded training gives a parameter its data just for the time that it is used.
void gather_parameter(ProgramBuilder& b) {
  const Var weight = b.input();
  const auto move_to = [&](Var source) {
    b.without_grad([&] { b.change(weight, "set_.source_Tensor", {weight, source}); }, {weight});
  };
  const Var shard = b.op("detach", {weight});
  move_to(b.op("add.Tensor", {shard, 1}));
  b.observe({b.op("mul.Tensor", {weight, operand_for(b, weight)})});
  if (b.random.chance(0.5)) move_to(shard);
}

constexpr auto kGradientRecipes = std::to_array<Recipe>({
    {"differentiable-write", 4, differentiable_write},
    {"write-behind-history", 2, write_behind_history},
    {"views-of-intermediate", 3, views_of_intermediate},
    {"overwrite-source-of-saved", 2, overwrite_source_of_saved},
    {"saved-and-visible", 2, saved_and_visible},
    {"new-leaf", 1, new_leaf},
    {"detach-in-place", 0.4, detach_in_place},
    {"region-without-grad", 1.5, region_without_grad},
    {"gather-parameter", 1, gather_parameter},
});

void backward_first(ProgramBuilder& b, bool retain) {
  if (const std::optional<Var> output = b.output(); output && b[*output].requires_grad) {
    b.add({"backward",
           {*output},
           retain ? std::vector<Keyword>{{"retain_graph", true}} : std::vector<Keyword>()},
          false);
  }
}

/// It must reach the history of every output that shares its base.
void write_output(ProgramBuilder& b) {
  const Var output = b.output().value_or(b.input());
  b.change(output, "mul_.Tensor", {output, b.random.one_of({2, 3})});
}

/// As an optimizer step that comes too early does.
void write_input(ProgramBuilder& b) {
  const Var input = b.input();
  b.without_grad([&] { b.change(input, "add_.Tensor", {input, 1}); });
}

/// Eager's backward reads the new storage.
void regather_parameter(ProgramBuilder& b) {
  const Var input = b.input();
  b.without_grad([&] { b.change(input, "set_.source_Tensor", {input, b.op("add.Tensor", {input, 2})}); },
                 {input});
}

constexpr auto kAfterRecipes = std::to_array<Recipe>({
    {"retained-backward", 3, [](ProgramBuilder& b) { backward_first(b, true); }},
    {"freeing-backward", 1, [](ProgramBuilder& b) { backward_first(b, false); }},
    {"write-output", 4, write_output},
    {"write-input", 2, write_input},
    {"regather-parameter", 1, regather_parameter},
});

}  // namespace

std::span<const Recipe> gradient_recipes() { return kGradientRecipes; }
std::span<const Recipe> after_recipes() { return kAfterRecipes; }

}  // namespace stridefuzz::fuzzers
