#pragma once

#include "fuzzers/generate/builder.h"

namespace stridefuzz::fuzzers {

/// Every statement is well defined in eager. Now and then the backward is not. It may be built around a
/// `harvested` call.
Case generate_case(Random& random, const Policy& policy, const oracle::HarvestedCall* harvested = nullptr);

/// One or two changes, and then whatever repairs they need. `parent` may be any case that parses.
Case mutate_case(Random& random, const Policy& policy, const Case& parent);

/// Statements of `donor`, on tensors of `parent`.
Case cross_cases(Random& random, const Policy& policy, const Case& parent, const Case& donor);

// What generating and mutating share.
void add_any_recipe(ProgramBuilder& b);
void add_any_steps_after(ProgramBuilder& b);
/// Ends `fn`. There are steps after the call with that chance, or if the backward needs them.
void finish_with_gradients(ProgramBuilder& b, std::size_t inputs, double steps_after);
/// Adds surroundings, if `wants_surroundings`, and whatever else the policy asks of every case.
Case completed(Random& random, const Policy& policy, Case program, bool wants_surroundings);
/// Calls `write_fn` until eager can run the backward of what it wrote, a few times at most.
ProgramBuilder with_working_backward(const std::function<ProgramBuilder()>& write_fn);
/// What `write` returns, unless its rehearsal turns out to be unrepeatable.
Case or_a_new_case(Random& random, const Policy& policy, const std::function<Case()>& write);

}  // namespace stridefuzz::fuzzers
