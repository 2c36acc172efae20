#pragma once

#include <span>
#include <string_view>

#include "fuzzers/generate/builder.h"

namespace stridefuzz::fuzzers {

/// A few statements that tell the story of one kind of bug.
struct Recipe {
  std::string_view name;
  double weight;
  void (*write)(ProgramBuilder&);
};

std::span<const Recipe> aliasing_recipes();
std::span<const Recipe> set_recipes();
std::span<const Recipe> size_recipes();
std::span<const Recipe> optimizer_recipes();
std::span<const Recipe> storage_recipes();
/// Only for a policy that prefers some operators.
std::span<const Recipe> preferred_recipes();
/// Only once a user's library is loaded.
std::span<const Recipe> custom_recipes();
/// Only for a program whose inputs require grad.
std::span<const Recipe> gradient_recipes();
/// Only for a builder that may use helpers.
std::span<const Recipe> helper_recipes();
/// Likewise, and only with gradients.
std::span<const Recipe> hook_recipes();
/// What a caller does between the forward and the last backward.
std::span<const Recipe> after_recipes();

/// In `after`, gives each of the first `inputs` parameters its memory back, since the backward may need it.
void refill_what_is_freed(ProgramBuilder& b, std::size_t inputs);

/// Gives the builder's variable for each of `fn`, or nothing if a statement was dropped.
std::optional<std::vector<Var>> add_statements(ProgramBuilder& b, const Block& fn,
                                               std::vector<Var> variables);

/// Binds the call's tensors to live ones, and then treats its results like any others.
void add_harvested_call(ProgramBuilder& b, const oracle::HarvestedCall& call);

}  // namespace stridefuzz::fuzzers
