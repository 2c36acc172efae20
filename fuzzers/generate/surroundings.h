#pragma once

#include "fuzzers/generate/policy.h"
#include "fuzzers/generate/random.h"

// What surrounds a finished `fn`: state, numbers as arguments, graph breaks, a context and settings. Each is
// an edit of the whole case, and is kept if the case is still valid.
namespace stridefuzz::fuzzers {

bool is_valid(const Case& program);

struct Surrounding {
  std::string_view name;
  double weight;
  std::function<bool(Random&, Case&)> add;  // False if the case stays as it was.
};

/// They refer to the policy.
std::vector<Surrounding> surroundings_for(const Policy& policy);

/// If `fn` grows the storage of an input, the calls free that first.
void free_what_is_grown(Case& program);

/// One or two of them.
void add_surroundings(Random& random, const Policy& policy, Case& program);

/// Those of `parent`, whose parameters the case has.
void inherit_surroundings(const Case& parent, Case& program);

/// What the builder can take: without the calls that are spare or keep state.
Case with_plain_calls(Case program);

/// Makes one input a buffer that the case writes, and adds a call that finds it as it was left.
void add_kept_buffer(Random& random, const Policy& policy, Case& program);

/// For the C++ that Inductor generates.
void choose_code_options(Random& random, Case& program);

}  // namespace stridefuzz::fuzzers
