#include "fuzzers/generate/ingredients.h"

#include <algorithm>
#include <ranges>

#include "corpus/format/edit.h"
#include "fuzzers/generate/generate.h"
#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"
#include "fuzzers/generate/surroundings.h"
#include "oracle/checks/checks.h"
#include "oracle/signature/traits.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;
using Effect = oracle::Schema::Effect;

// The operators of each entry are one ingredient.
constexpr auto kViews = std::to_array<std::string_view>(
    {"slice narrow", "select", "t transpose permute", "view reshape flatten", "unsqueeze squeeze", "expand",
     "diagonal", "unfold", "as_strided", "split chunk unbind", "detach data", "alias contiguous"});
constexpr auto kCopies = std::to_array<std::string_view>(
    {"clone", "flip roll", "cat stack repeat", "sum amax cumsum", "mm addmm",
     "slice_scatter select_scatter diagonal_scatter", "index index_select gather"});
constexpr auto kWrites = std::to_array<std::string_view>(
    {"add_ mul_", "copy_", "fill_ zero_ masked_fill_", "add.out mul.out",
     "index_put_ index_add_ index_copy_ scatter_", "_foreach_add_ _foreach_mul_ _foreach_copy_",
     "t_ transpose_ unsqueeze_ squeeze_", "resize_ as_strided_"});

void add_input_ingredients(std::vector<Ingredient>& all) {
  for (const auto& [name, give, tests_a_guard] : input_oddities()) {
    all.push_back({std::string(name), 2,
                   [give](std::vector<PlainInputs>& calls) { std::ranges::for_each(calls, give); }});
    for (const std::size_t place :
         tests_a_guard ? std::vector<std::size_t>{0, 1} : std::vector<std::size_t>()) {
      all.push_back({fmt::format("{} in call {} of 2", name, place + 1), 0.7,
                     [give, place](std::vector<PlainInputs>& calls) {
                       calls.resize(2, PlainInputs(calls[0]));
                       give(calls[place]);
                     }});
    }
  }
}

void add_statement_ingredients(std::vector<Ingredient>& all) {
  const auto add = [&](std::string_view name, double weight, std::function<void(ProgramBuilder&)> write,
                       bool needs_gradients = false) {
    all.push_back({.name = std::string(name),
                   .weight = weight,
                   .add_statements = std::move(write),
                   .needs_gradients = needs_gradients});
  };
  for (const std::span<const std::string_view> group :
       {std::span<const std::string_view>(kViews), std::span<const std::string_view>(kCopies)}) {
    for (const std::string_view names : group) {
      add(names, 1, [names](ProgramBuilder& b) {
        const Var made = b.any_of(names, b.tensor());
        if (b.random.chance(0.7)) b.observe({made});
        if (b.random.chance(0.8)) b.focus = made;
      });
    }
  }
  for (const std::string_view names : kWrites)
    add(names, 2, [names](ProgramBuilder& b) { b.any_of(names, b.tensor()); });
  add("a product", 3,
      [](ProgramBuilder& b) { b.observe({*(b.focus = b.op("mul.Tensor", {b.tensor(), b.input()}))}); });
  add(
      "a write without grad", 2,
      [](ProgramBuilder& b) { b.without_grad([&] { b.any_of("add_ mul_ copy_", b.tensor()); }); }, true);
  for (const auto& [recipes, weight] : {std::pair{aliasing_recipes(), 1.5},
                                        {helper_recipes(), 2.0},
                                        {set_recipes(), 0.6},
                                        {storage_recipes(), 0.3},
                                        {optimizer_recipes(), 0.7},
                                        {size_recipes(), 0.3}}) {
    for (const Recipe& recipe : recipes) add(recipe.name, weight, recipe.write);
  }
  for (const std::span<const Recipe> recipes : {gradient_recipes(), hook_recipes()}) {
    for (const Recipe& recipe : recipes) add(recipe.name, 1.2, recipe.write, true);
  }
}

bool shows_something_else(const Case& neutral, const oracle::Reference& own, const oracle::Contract& checks) {
  const oracle::Reference other = oracle::observe_reference(neutral);
  return !other.invalid.empty() || oracle::compare(own.run, other.run, checks, nullptr).failed();
}

/// A view is neutralised by a copy, and a write by leaving it out.
bool matters(Case program, std::size_t place, const oracle::Reference& own) {
  std::vector<Statement>& statements = program.fn.statements;
  const Statement statement = statements[place];
  const Effect effect = oracle::effect_of(statement);
  if (effect == Effect::Compute || (effect != Effect::View && !statement.results.empty())) return true;
  const auto after = statements.begin() + static_cast<std::ptrdiff_t>(place) + 1;
  if (effect == Effect::View && !statement.results.empty()) {
    const Var copy = program.fn.add_variable("copy");
    replace_uses(program.fn, statement.results[0], copy);
    statements.insert(after, {"clone", {statement.results[0]}, {}, {copy}});
  } else {
    statements.erase(after - 1);
  }
  return statement.results.size() > 1 || !renumber(program.fn) ||
         shows_something_else(program, own,
                              {.promised = {"values", "sizes", "gradients", "later-values", "write-through",
                                            "requires-grad"}});
}

/// That inputs share memory matters only if a write to one reaches what is read of the other.
bool aliasing_matters(Case program, const oracle::Reference& own) {
  for (Block& call : program.calls) call.returns[1] = call.append("clone", {call.returns[1]});
  return shows_something_else(program, own, {.promised = {"values", "sizes"}});
}

std::optional<Case> try_case_with(Random& random, const Policy& policy,
                                  const std::vector<const Ingredient*>& chosen,
                                  std::span<const Ingredient* const> wanted) {
  std::vector<PlainInputs> inputs{{.rows = random.one_of({3, 4}), .columns = random.one_of({3, 4, 4})}};
  if (random.chance(0.7)) inputs[0].rows = inputs[0].columns;
  if (std::ranges::any_of(chosen, &Ingredient::needs_gradients) || random.chance(0.15))
    inputs[0].first = random.one_of({PlainInputs::History::Leaf, PlainInputs::History::NonLeaf});
  bool wants_aliasing = false;
  for (const Ingredient* one : chosen) {
    if (!one->shape_the_inputs) continue;
    const auto has_aliasing = [&] {
      return std::ranges::any_of(
          inputs, [](const PlainInputs& call) { return call.aliasing != PlainInputs::Aliasing::None; });
    };
    const bool had_aliasing = has_aliasing();
    one->shape_the_inputs(inputs);
    wants_aliasing |= !had_aliasing && has_aliasing() && std::ranges::count(wanted, one) > 0;
  }
  std::vector<Block> calls;
  std::ranges::transform(inputs, std::back_inserter(calls), &PlainInputs::call);
  ProgramBuilder b(random, policy, calls, random.chance(policy.profile.dynamic));
  b.may_use_helpers = random.chance(0.3);
  b.focus = Var{0};
  std::vector<std::pair<std::size_t, std::size_t>> spans;  // The statements of each that is wanted.
  for (const Ingredient* one : chosen) {
    const std::size_t before = b.statements();
    if (one->add_statements) one->add_statements(b);
    if (one->add_statements && std::ranges::count(wanted, one) > 0)
      spans.emplace_back(before, b.statements());
  }
  b.observe({b.input(), b.random.chance(0.5) ? *b.focus : b.op("mul.Tensor", {*b.focus, 2})});
  if (b.random.chance(0.6)) b.observe({b.op("add.Tensor", {Var{1}, 1})});
  finish_with_gradients(b, 2, 0.12);
  Case program = std::move(b).finish();

  const oracle::Reference own = oracle::observe_reference(program);
  const auto has_one_that_matters = [&](const auto& span) {
    return std::ranges::any_of(std::views::iota(span.first, span.second),
                               [&](std::size_t place) { return matters(program, place, own); });
  };
  if (!own.invalid.empty() || program.fn.statements.empty() ||
      !std::ranges::all_of(spans, has_one_that_matters) ||
      (wants_aliasing && !aliasing_matters(program, own)))
    return std::nullopt;
  for (const Ingredient* one : chosen) {
    if (one->surround && !one->surround(random, program) && std::ranges::count(wanted, one) > 0)
      return std::nullopt;
  }
  return completed(random, policy, std::move(program), false);
}

}  // namespace

std::vector<Ingredient> ingredients_for(const Policy& policy) {
  std::vector<Ingredient> all;
  add_input_ingredients(all);
  add_statement_ingredients(all);
  for (const auto& [name, weight, add] : surroundings_for(policy)) {
    if (weight > 0)
      all.push_back({.name = std::string(name), .weight = std::min(weight, 1.5), .surround = add});
  }
  return all;
}

std::optional<Case> case_with(Random& random, const Policy& policy, std::span<const Ingredient> all,
                              const Ingredient& first, const Ingredient& second) {
  constexpr int kTries = 8;
  const std::array wanted{&first, &second};
  for (int tries = 0; tries < kTries; ++tries) {
    std::vector<const Ingredient*> chosen(wanted.begin(), wanted.end());
    const auto writes_statements = [](const Ingredient* one) { return one->add_statements != nullptr; };
    // The further ones come first, so that they overrule none of the two.
    for (int more = random.one_of({0, 1, 1, 2}); more > 0 || std::ranges::none_of(chosen, writes_statements);
         --more)
      chosen.insert(chosen.begin(), &random.pick(all, &Ingredient::weight));
    const auto statements = std::ranges::stable_partition(chosen, std::not_fn(writes_statements));
    std::vector<const Ingredient*> in_any_order(statements.begin(), statements.end());
    random.shuffle(in_any_order);
    std::ranges::copy(in_any_order, statements.begin());
    try {
      if (std::optional<Case> program = try_case_with(random, policy, chosen, wanted)) return program;
    } catch (const Unrepeatable&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace stridefuzz::fuzzers
