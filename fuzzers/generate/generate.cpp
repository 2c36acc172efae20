#include "fuzzers/generate/generate.h"

#include <algorithm>
#include <array>

#include "corpus/format/edit.h"
#include "fuzzers/generate/arithmetic.h"
#include "fuzzers/generate/gpu_kernels.h"
#include "fuzzers/generate/inputs.h"
#include "fuzzers/generate/recipes.h"
#include "fuzzers/generate/spare_calls.h"
#include "fuzzers/generate/special_values.h"
#include "fuzzers/generate/surroundings.h"
#include "oracle/eager/schema.h"
#include "oracle/observe/observation.h"

namespace stridefuzz::fuzzers {
namespace {

/// Later calls test the guards: other sizes in the same layout, another layout, both, or one number changed.
std::vector<Block> any_calls(Random& random, const Policy& policy, const InputKinds& kinds, bool dynamic,
                             bool may_resize) {
  const std::uint64_t layout = random.next();
  std::vector<Block> calls{make_call(layout, kinds, policy.shuffled)};
  if (random.chance(policy.special)) give_special_values(random, calls[0]);
  for (int more = random.chance(policy.profile.repeated_calls) ? random.one_of({1, 1, 1, 2}) : 0; more > 0;
       --more) {
    if (random.chance(0.3)) {
      calls.push_back(nearby_call(random, calls.front()));
      continue;
    }
    const bool resized = may_resize && random.chance(dynamic ? 0.7 : 0.2);
    const bool moved = !resized || random.chance(0.4);
    const InputKinds later = resized ? with_other_sizes(random, kinds) : kinds;
    calls.push_back(make_call(moved ? random.next() : layout, later, policy.shuffled));
  }
  if (dynamic && may_resize && random.chance(0.14))
    calls.push_back(make_call(layout, with_an_empty_batch(kinds)));
  return calls;
}

/// The tensors of a harvested call that can have other values: the first, and all that are not integers.
InputKinds input_kinds_for(Random& random, const Policy& policy, const oracle::HarvestedCall& call) {
  constexpr std::size_t kMostInputs = 5;
  const bool gradients = call.is_differentiable && random.chance(policy.profile.gradients);
  InputKinds kinds;
  for (InputKind& kind : input_kinds_of(call.program.calls[0])) {
    if (gradients && kind.dtype > DType::Int64)
      kind.history = random.one_of({InputKind::History::Leaf, InputKind::History::NonLeaf});
    if (kinds.empty() || (kind.dtype > DType::Int64 && kinds.size() < kMostInputs))
      kinds.push_back(std::move(kind));
  }
  return kinds.empty() ? any_input_kinds(random, policy) : kinds;
}

void add_recipe_with_helpers(ProgramBuilder& b) {
  if (b.policy.profile.is_for_a_gpu && b.outlining_depth() == 0 && b.random.chance(0.5))
    return add_users_kernel(b);
  const bool hooks = b.has_gradients() && b.random.chance(0.25);
  b.random.pick(hooks ? hook_recipes() : helper_recipes(), &Recipe::weight).write(b);
}

void add_recipes(ProgramBuilder& b) {
  constexpr int kMostRounds = 30;
  const int most = b.policy.profile.most_recipes;
  const std::int64_t recipes = b.random.chance(b.policy.long_programs) ? b.random.between(most + 1, most + 6)
                                                                       : b.random.between(1, most);
  const std::int64_t with_helpers = b.may_use_helpers ? b.random.between(0, recipes - 1) : -1;
  for (int round = 0; round < recipes || (b.statements() == 0 && round < kMostRounds); ++round)
    round == with_helpers ? add_recipe_with_helpers(b) : add_any_recipe(b);
}

}  // namespace

void add_any_recipe(ProgramBuilder& b) {
  if (b.may_use_helpers && b.outlining_depth() < 2 && b.random.chance(0.15))
    return add_recipe_with_helpers(b);
  using Group = std::pair<std::span<const Recipe>, double>;
  const std::array<Group, 8> groups{
      {{aliasing_recipes(), 10},
       {storage_recipes(), 0.3},
       {set_recipes(), 2.5},
       {size_recipes(), 2.8},
       {custom_recipes(), oracle::custom_operators().empty() ? 0 : 10},
       {optimizer_recipes(), 4},
       {preferred_recipes(), b.policy.filter.preferred_operators.empty() ? 0 : 35},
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
  // A target that declines nearly everything gets a case all the same, and refuses it.
  constexpr int kMostTries = 100;
  const auto& declined = policy.profile.declined_features.bits;
  try {
    for (int tries = 1;; ++tries) {
      Case program = write();
      if (declined.none() || tries == kMostTries ||
          (oracle::observe_untried(program).features.bits & declined).none())
        return program;
    }
  } catch (const Unrepeatable&) {
    return generate_case(random, policy);
  }
}

Case completed(Random& random, const Policy& policy, Case program, bool wants_surroundings) {
  if (!policy.filter.dynamic.empty()) {
    program.dynamic = policy.filter.dynamic != "off";
    program.symbols = policy.filter.dynamic == "auto" ? Symbols::Automatic : Symbols::All;
  }
  if (policy.profile.kept_buffers > 0 && random.chance(policy.profile.kept_buffers))
    add_kept_buffer(random, policy, program);
  if (random.chance(0.6)) free_what_is_grown(program);
  if (wants_surroundings) add_surroundings(random, policy, program);
  if (policy.profile.takes_vector_widths) choose_code_options(random, program);
  if (random.chance(policy.profile.spare_calls)) add_spare_calls(random, program);
  add_special_calls(random, program, policy.profile.special_calls);
  if (policy.profile.is_for_a_gpu) add_gpu_surroundings(random, program);
  return program;
}

void finish_with_gradients(ProgramBuilder& b, std::size_t inputs, double steps_after) {
  if (!b.has_gradients()) return;
  bool has_freed = false;
  for (std::size_t i = 0; i < inputs; ++i) has_freed |= b[static_cast<Var>(i)].is_freed;
  if (has_freed) {
    b.enter_after();
    refill_what_is_freed(b, inputs);
  } else if (b.random.chance(steps_after)) {
    add_any_steps_after(b);
  }
}

Case generate_case(Random& random, const Policy& policy, const oracle::HarvestedCall* harvested) {
  return or_a_new_case(random, policy, [&] {
    const bool dynamic = random.chance(policy.profile.dynamic);
    const bool has_constructs = random.chance(policy.profile.constructs);
    if (!has_constructs && harvested == nullptr && random.chance(0.05)) {
      Case chain = arithmetic_case(random, policy, dynamic);
      if (!chain.fn.statements.empty()) return completed(random, policy, std::move(chain), false);
    }
    const bool has_helpers = has_constructs && harvested == nullptr && random.chance(0.6);
    const InputKinds kinds =
        harvested != nullptr ? input_kinds_for(random, policy, *harvested) : any_input_kinds(random, policy);
    const std::vector<Block> calls = any_calls(random, policy, kinds, dynamic, harvested == nullptr);
    ProgramBuilder written = with_working_backward([&] {
      ProgramBuilder b(random, policy, calls, dynamic);
      b.may_use_helpers = has_helpers;
      b.may_round |= harvested != nullptr;
      if (harvested != nullptr) add_harvested_call(b, *harvested);
      if (b.statements() == 0) add_recipes(b);
      return b;
    });
    finish_with_gradients(written, kinds.size(), has_helpers ? 0.2 : 0.4);
    return completed(random, policy, std::move(written).finish(),
                     has_constructs && (!has_helpers || random.chance(0.35)));
  });
}

}  // namespace stridefuzz::fuzzers
