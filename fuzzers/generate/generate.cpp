#include "fuzzers/generate/generate.h"

#include <algorithm>
#include <array>

#include "corpus/format/edit.h"
#include "fuzzers/generate/inputs.h"
#include "fuzzers/generate/recipes.h"
#include "oracle/eager/schema.h"
#include "oracle/observe/observation.h"

namespace stridefuzz::fuzzers {
namespace {

/// Later calls test the guards: other sizes in the same layout, another layout, both, or one number changed.
std::vector<Block> any_calls(Random& random, const Policy& policy, bool dynamic) {
  const InputKinds kinds = any_input_kinds(random, policy);
  const std::uint64_t layout = random.next();
  std::vector<Block> calls{make_call(layout, kinds)};
  for (int more = random.chance(policy.intake.repeated_calls) ? random.one_of({1, 1, 1, 2}) : 0; more > 0;
       --more) {
    if (random.chance(0.3)) {
      calls.push_back(nearby_call(random, calls.front()));
      continue;
    }
    const bool resized = random.chance(dynamic ? 0.7 : 0.2);
    const bool moved = !resized || random.chance(0.4);
    const InputKinds later = resized ? with_other_sizes(random, kinds) : kinds;
    calls.push_back(make_call(moved ? random.next() : layout, later));
  }
  if (dynamic && random.chance(0.14)) calls.push_back(make_call(layout, with_an_empty_batch(kinds)));
  return calls;
}

}  // namespace

void add_any_recipe(ProgramBuilder& b) {
  using Group = std::pair<std::span<const Recipe>, double>;
  const std::array<Group, 7> groups{{{aliasing_recipes(), 10},
                                     {set_recipes(), 2.5},
                                     {size_recipes(), 2.8},
                                     {custom_recipes(), oracle::custom_operators().empty() ? 0 : 10},
                                     {optimizer_recipes(), 4},
                                     {favourite_recipes(), b.policy.filter.favourites.empty() ? 0 : 35},
                                     {gradient_recipes(), b.has_gradients() ? 12 : 0}}};
  b.random.pick(b.random.pick(groups, &Group::second).first, &Recipe::weight).write(b);
}

void add_any_steps_after(ProgramBuilder& b) {
  b.enter_after();
  const std::span<const Recipe> recipes = after_recipes();
  for (int count = b.random.one_of({1, 1, 2}); count > 0; --count)
    b.random.pick(recipes, &Recipe::weight).write(b);
}

ProgramBuilder with_working_backward(const std::function<ProgramBuilder()>& write_fn) {
  constexpr int kTries = 3;
  for (int tries = 1;; ++tries) {
    ProgramBuilder b = write_fn();
    if (tries == kTries || b.backward_runs()) return b;
  }
}

Case or_a_new_case(Random& random, const Policy& policy, const std::function<Case()>& write) {
  try {
    return write();
  } catch (const Unrepeatable&) {
    return generate_case(random, policy);
  }
}

Case generate_case(Random& random, const Policy& policy) {
  return or_a_new_case(random, policy, [&] {
    const bool dynamic = random.chance(policy.intake.dynamic);
    const std::vector<Block> calls = any_calls(random, policy, dynamic);
    ProgramBuilder written = with_working_backward([&] {
      ProgramBuilder b(random, policy, calls, dynamic);
      constexpr int kMostRounds = 30;
      const std::int64_t recipes = random.between(1, policy.intake.most_recipes);
      for (int round = 0; round < recipes || (b.statements() == 0 && round < kMostRounds); ++round)
        add_any_recipe(b);
      return b;
    });
    if (written.has_gradients() && random.chance(0.4)) add_any_steps_after(written);
    return std::move(written).finish();
  });
}

}  // namespace stridefuzz::fuzzers
