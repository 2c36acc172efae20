#pragma once

#include "fuzzers/generate/builder.h"
#include "fuzzers/generate/plain_inputs.h"

// Nearly every real bug shows in one to three statements on plain tensors, where two things meet. In random
// programs two given things rarely do, and are mostly inert when they do. So a hunt also goes through the
// pairs.
namespace stridefuzz::fuzzers {

/// It has one of the three functions.
struct Ingredient {
  std::string name;
  double weight = 1;
  std::function<void(std::vector<PlainInputs>& calls)> shape_the_inputs;
  std::function<void(ProgramBuilder&)> add_statements;  // On the builder's focus, which it may move on.
  std::function<bool(Random&, Case&)> surround;
  bool needs_gradients = false;
};

/// They refer to the policy.
std::vector<Ingredient> ingredients_for(const Policy& policy);

/// A small program in which both matter: without either, eager would show something else. It has a few more
/// ingredients, which are often what makes them matter. Empty if several tries give none.
std::optional<Case> case_with(Random& random, const Policy& policy, std::span<const Ingredient> all,
                              const Ingredient& first, const Ingredient& second);

}  // namespace stridefuzz::fuzzers
