// Recipes that put statements into helpers. Eager drops a use that breaks a rule of its construct.

#include <array>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "fuzzers/generate/generate.h"
#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;
using enum ProgramBuilder::Results;
using Vars = std::vector<Var>;

Var whole_or_view(ProgramBuilder& b, Var x) { return b.random.chance(0.5) ? x : b.any(View, x); }

/// A kernel that writes is mostly given a range of a buffer, and compilers have a path of their own for that.
Var whole_or_part(ProgramBuilder& b, Var x) {
  if (b[x].rank() == 0 || b.random.chance(0.6)) return whole_or_view(b, x);
  const int dim = any_dim(b, x);
  return b.random.chance(0.6) ? b.op("slice.Tensor", {x, dim, 1}) : b.op("slice.Tensor", {x, dim, 0, -1});
}

Var with_gradient(ProgramBuilder& b) {
  return b.tensor_where([&](Var x) { return b[x].requires_grad; }).value_or(b.tensor());
}

/// A copy of `x`, with its dtype and sizes, that has been written in part.
Var changed_copy(ProgramBuilder& b, Var x) {
  const Var copy = b.op("clone", {x});
  b.any(Write, whole_or_view(b, copy));
  return copy;
}

/// It writes nothing that was there before.
Var computed_from(ProgramBuilder& b, Var x) {
  Var result = b.any(b.random.one_of({Compute, Compute, View}), x);
  if (b.random.chance(0.5)) result = changed_copy(b, result);
  return b.random.chance(0.5)
             ? b.op("mul.Tensor", {result, b.random.chance(0.5) ? result : operand_for(b, result)})
             : result;
}

/// What a construct returns must be a tensor of its own, and what it took must not have become one.
void use_results(ProgramBuilder& b, const Vars& results, Var operand) {
  for (const Var result : results) {
    if (b.random.chance(0.35)) b.any(Write, whole_or_view(b, result));
    b.observe({b.random.chance(0.7) ? result : b.any(b.random.one_of({View, Compute}), result)});
  }
  if (b.random.chance(0.25)) b.any(Write, operand);
  if (results.empty() || b.random.chance(0.4))
    b.observe({b.random.chance(0.5) ? operand : b.any(Compute, operand)});
}

/// Once, and perhaps again: on the same operands, or on its own result. False if it was dropped.
bool invoke(ProgramBuilder& b, Wrapper wrapper, Block helper, Vars operands, double again) {
  Statement statement{"invoke", {b.define(std::move(helper), operands.size()), operands}};
  if (wrapper != Wrapper::None)
    statement.annotations.push_back(
        {"as", Expr::string(std::string(kWrapperNames[static_cast<int>(wrapper)]))});
  if (wrapper == Wrapper::CustomOp && b.random.chance(0.4))
    statement.annotations.push_back({"written", Expr::string(std::string(b.random.pick(kWrittenForms)))});
  statement.scope.no_grad = wrapper == Wrapper::CustomOp && b.has_gradients();
  std::optional<Vars> results = b.add(statement, true);
  if (!results) return false;
  const bool takes_a_tensor = !operands.empty() && b.is_tensor(operands[0]);
  if (takes_a_tensor && b.random.chance(again)) {
    if (!results->empty() && b.random.chance(0.6)) statement.arguments[1].items[0] = b.random.pick(*results);
    for (const Var result : b.add(statement, true).value_or(Vars())) results->push_back(result);
  }
  use_results(b, *results, takes_a_tensor ? operands[0] : b.tensor());
  return true;
}

/// A compiler sees only the schema. The written arguments may be views of one base, or of an input.
void writing_operator(ProgramBuilder& b) {
  const Var base = writable(b);
  Vars operands{whole_or_part(b, base)};
  if (b.random.chance(0.6)) operands.push_back(whole_or_part(b, b.random.chance(0.5) ? base : writable(b)));
  const Vars given = operands;
  Block helper = b.outline(operands, Unaliased, [&] {
    for (const Var operand : given) {
      if (operand == given[0] || b.random.chance(0.6)) b.any(Write, operand);
    }
    return b.random.chance(0.4) ? Vars{b.any(Compute, b.random.pick(given))} : Vars();
  });
  if (invoke(b, Wrapper::CustomOp, std::move(helper), operands, 0.3))
    b.observe({b.any(b.random.one_of({Compute, View}), base)});
}

void pure_helper(ProgramBuilder& b) {
  const Wrapper wrapper =
      b.random.one_of({Wrapper::CustomOp, Wrapper::Checkpoint, Wrapper::NestedCompileRegion});
  Vars operands{whole_or_view(b, with_gradient(b))};
  const Var x = operands[0];
  Block helper = b.outline(operands, wrapper == Wrapper::Checkpoint ? AsTheyAre : Unaliased, [&] {
    return b.random.chance(0.3) ? Vars{computed_from(b, x), computed_from(b, x)} : Vars{computed_from(b, x)};
  });
  invoke(b, wrapper, std::move(helper), operands, wrapper == Wrapper::NestedCompileRegion ? 0.8 : 0.2);
}

/// It returns its input, a view of it or something new, and may have marked it dirty.
void autograd_function(ProgramBuilder& b) {
  const bool writes = b.random.chance(0.35);
  const Var x = writes ? b.op("mul.Tensor", {with_gradient(b), 2}) : with_gradient(b);
  Vars operands{x};
  Block helper = b.outline(operands, AsTheyAre, [&] {
    if (writes) b.change(x, b.random.one_of({"mul_.Tensor", "add_.Tensor"}), {x, b.random.one_of({2, 3})});
    Vars results{b.op("mul.Tensor", {x, operand_for(b, x)})};
    if (b.random.chance(0.5)) results.push_back(writes ? x : whole_or_view(b, x));
    return results;
  });
  invoke(b, Wrapper::AutogradFunction, std::move(helper), operands, 0.1);
}

void any_recipe_in_a_helper(ProgramBuilder& b) {
  const Wrapper wrapper = b.random.one_of(
      {Wrapper::None, Wrapper::Module, Wrapper::Checkpoint, Wrapper::NestedCompileRegion, Wrapper::CustomOp});
  const bool may_alias = wrapper != Wrapper::NestedCompileRegion && wrapper != Wrapper::CustomOp;
  Vars operands;
  const Block helper = b.outline(operands, may_alias ? AsTheyAre : Unaliased, [&] {
    add_any_recipe(b);
    return Vars();
  });
  if (!invoke(b, wrapper, helper, operands, 0.3)) invoke(b, Wrapper::None, helper, operands, 0.3);
}

/// Both branches give tensors of one layout. Without grad, one may write its operand.
void cond(ProgramBuilder& b) {
  const Var x = whole_or_view(b, b.tensor());
  const Var predicate = b.op("any", {mask_for(b, b.random.chance(0.5) ? x : b.input())});
  const bool writes = b.random.chance(0.25);
  Vars operands{x};
  const auto branch = [&] {
    return b.outline(operands, Unaliased, [&] {
      if (writes && b.random.chance(0.7)) b.any(Write, x);
      return Vars{changed_copy(b, x)};
    });
  };
  Block first = branch();
  Block second = branch();
  const Statement statement{.op = "cond",
                            .arguments = {b.random.chance(0.5) ? predicate : b.op("logical_not", {predicate}),
                                          b.define(std::move(first), operands.size()),
                                          b.define(std::move(second), operands.size()), operands},
                            .scope = {.no_grad = writes}};
  if (const auto results = b.add(statement, true)) use_results(b, *results, x);
}

/// Of no step, one or several. Each may also read the tensor with which the loop began.
void while_loop(ProgramBuilder& b) {
  const Var source = b.tensor();
  const Var x = b.random.chance(0.6) ? b.op("clone", {source}) : source;
  const Var count = b.op("new_zeros", {x, Ints()}, {{"dtype", DType::Int64}});
  Vars operands{count, x};
  Block step = b.outline(operands, Unaliased,
                         [&] { return Vars{b.op("add.Tensor", {count, 1}), changed_copy(b, x)}; });
  Block goes_on = b.outline(operands, AsTheyAre,
                            [&] { return Vars{b.op("lt.Scalar", {count, b.random.one_of({0, 1, 2, 3})})}; });
  if (b.random.chance(0.2)) {
    const std::size_t last = operands.size();
    operands.push_back(x);
    while (step.parameters <= last) insert_parameter(step, step.parameters);
    step.returns[1] = step.append("add.Tensor", {step.returns[1], static_cast<Var>(last)});
  }
  const Statement statement{
      "while_loop",
      {b.define(std::move(goes_on), operands.size()), b.define(std::move(step), operands.size()),
       Vars{count, x}, Vars(operands.begin() + 2, operands.end())}};
  if (const auto results = b.add(statement, true)) use_results(b, {results->back()}, x);
}

/// Its first row stands for each while the helper is written.
std::optional<std::pair<Var, Var>> rows_and_first(ProgramBuilder& b) {
  const std::optional<Var> rows = b.tensor_where(
      [&](Var x) { return b[x].rank() > 0 && b.smallest_size(x, 0) > 0 && b[x].sizes[0] < 8; });
  if (!rows) return std::nullopt;
  return {{*rows, b.op("select.int", {*rows, 0, 0})}};
}

void scan(ProgramBuilder& b) {
  const auto found = rows_and_first(b);
  if (!found) return;
  const Var row = found->second;
  const Var carry = b.op("clone", {row}, {{"memory_format", Expr::word("contiguous_format")}});
  Vars operands{carry, row};
  Block step = b.outline(operands, Unaliased, [&] {
    const Var next = b.op("clone", {carry});
    b.change(next, "add_.Tensor", {next, row});
    return Vars{next, computed_from(b, b.random.one_of({carry, next}))};
  });
  const Var rows = b.random.chance(0.3) ? b.op("slice.Tensor", {found->first, 0, 0, b.random.one_of({0, 1})})
                                        : found->first;
  const Statement statement{
      "scan",
      {b.define(std::move(step), operands.size()), carry, rows, Vars(operands.begin() + 2, operands.end())}};
  if (const auto results = b.add(statement, true)) use_results(b, *results, carry);
}

void vmap(ProgramBuilder& b) {
  const auto found = rows_and_first(b);
  if (!found) return;
  Vars operands{found->second};
  Block helper = b.outline(operands, Unaliased, [&] { return Vars{computed_from(b, found->second)}; });
  const Statement statement{"vmap",
                            {b.define(std::move(helper), operands.size()), found->first,
                             Vars(operands.begin() + 1, operands.end())}};
  if (const auto results = b.add(statement, true)) use_results(b, *results, found->first);
}

void func_grad(ProgramBuilder& b) {
  const std::optional<Var> x =
      b.tensor_where([&](Var y) { return b[y].dtype > DType::Int64 && !b[y].requires_grad; });
  if (!x || !b.policy.allows("func_grad")) return;
  Vars operands{*x};
  Block helper = b.outline(operands, AsTheyAre, [&] { return Vars{computed_from(b, *x)}; });
  const Statement statement{
      "func_grad",
      {b.define(std::move(helper), operands.size()), *x, Vars(operands.begin() + 1, operands.end())}};
  if (const auto results = b.add(statement, true)) use_results(b, *results, *x);
}

constexpr auto kHelperRecipes = std::to_array<Recipe>({
    {"writing-operator", 4, writing_operator},
    {"pure-helper", 3, pure_helper},
    {"autograd-function", 2, autograd_function},
    {"any-recipe-in-a-helper", 3, any_recipe_in_a_helper},
    {"cond", 2, cond},
    {"while-loop", 1.5, while_loop},
    {"scan", 1, scan},
    {"vmap", 0.7, vmap},
    {"func-grad", 0.7, func_grad},
});

/// It must see the gradients of all uses of its tensor, those before it was registered too.
void hook(ProgramBuilder& b) {
  const Var hidden = b.op("mul.Tensor", {with_gradient(b), 2});
  if (b.random.chance(0.4)) pure_helper(b);
  if (b.random.chance(0.6)) b.observe({b.any(b.random.one_of({Compute, View}), hidden)});
  const Var hooked = b.random.chance(0.8) ? hidden : b.any(View, hidden);
  b.add({"register_hook", {hooked, b.random.one_of({2, 4, -1})}}, false);
  if (b.random.chance(0.3)) b.any(Write, hidden);
  b.observe({b.random.chance(0.4) ? hooked : b.any(Compute, hooked)});
}

void retain_grad(ProgramBuilder& b) {
  const Var hidden = b.op("mul.Tensor", {with_gradient(b), 2});
  // Without a break before it, Dynamo gives up the whole frame.
  const bool breaks = b.policy.profile.spelling == Spelling::Python && b.outlining_depth() == 0;
  b.add({.op = "retain_grad", .arguments = {hidden}, .graph_break = breaks}, false);
  b.observe({b.any(Compute, hidden), hidden});
}

/// The tensor that a backward writes is an input or an output.
void write_in_the_backward(ProgramBuilder& b) {
  Var x = with_gradient(b);
  const auto fits = [&](Var y) { return !b[y].requires_grad && b[y].dtype >= DType::Float16; };
  Var given = b.input();
  for (int tries = 0; tries < 4 && !fits(given); ++tries) given = b.input();
  const Var ledger = fits(given) ? given : b.op("mul.Tensor", {b.op("detach", {x}), 2});
  if (b[ledger].sizes != b[x].sizes) x = b.op("expand_as", {b.op("sum", {x}), ledger});
  const Var copy = b.op("record_grad", {x, ledger});
  b.observe({b.random.chance(0.5) ? copy : b.any(Compute, copy), ledger});
}

constexpr auto kHookRecipes = std::to_array<Recipe>({{"hook", 2, hook},
                                                     {"retain-grad", 1, retain_grad},
                                                     {"write-in-the-backward", 2, write_in_the_backward}});

}  // namespace

std::span<const Recipe> helper_recipes() { return kHelperRecipes; }
std::span<const Recipe> hook_recipes() { return kHookRecipes; }

}  // namespace stridefuzz::fuzzers
