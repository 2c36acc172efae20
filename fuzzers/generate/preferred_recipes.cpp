#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

/// Each preferred operator is as likely as another, whatever its usual weight.
Var any_preferred(ProgramBuilder& b, Var x) {
  std::vector<std::pair<Role, const Form*>> forms;
  for (const Role role : {View, Relayout, Compute, Write, Factory}) {
    for (const Form& form : forms_of(role)) {
      if (b.policy.prefers(form.op) && form.suits(b[x], b.may_round)) forms.emplace_back(role, &form);
    }
  }
  if (forms.empty()) return x;
  const auto [role, form] =
      b.random.pick(forms, [](const auto& option) { return option.first == Write ? 0.3 : 1.0; });
  return b.apply(role, *form, x).value_or(x);
}

/// Passes look for one operator, for two that cancel or combine, or for two that are equal. They go wrong
/// where someone else sees or writes what they have merged.
void around_a_preferred_operator(ProgramBuilder& b) {
  const Var x = b.random.chance(0.5) ? b.tensor() : b.any(b.random.one_of({View, Compute}), b.tensor());
  Var first = any_preferred(b, x);
  Var last = first;
  switch (b.random.index(6)) {
    case 0: last = b.repeat_latest(x, x); break;
    case 1: first = last = b.repeat_latest(x, first); break;
    case 2: first = last = any_preferred(b, first); break;
    default: break;
  }
  if (b.random.chance(0.4)) b.any(Write, b.random.one_of({x, last}));
  b.observe({b.random.chance(0.7) ? last : b.any(b.random.one_of({View, Compute}), last)});
  if (first != last) b.observe({first});
  if (b.random.chance(0.6)) b.observe({x});
}

constexpr auto kPreferredRecipes =
    std::to_array<Recipe>({{"around-a-preferred", 1, around_a_preferred_operator}});

}  // namespace

std::span<const Recipe> preferred_recipes() { return kPreferredRecipes; }

}  // namespace stridefuzz::fuzzers
