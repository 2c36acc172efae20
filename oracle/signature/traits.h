#pragma once

#include <optional>
#include <set>
#include <string>

#include "oracle/eager/schema.h"

namespace stridefuzz::oracle {

/// The ingredients of a case, such as "write through unfold" or "aliased-inputs". The plainest
/// operator of each role has only the general trait, which the others have too. So the traits of a
/// reduced case are what its failure needs, and any case that has them all may meet that failure.
using Traits = std::set<std::string>;

struct Reference;

/// For `run_in_eager`. Neither the text nor the reference says what changes in place, so it may run a call.
Traits observe_traits(const Case& program, const Reference& reference);

/// Its trait, such as "a NaN", or "" for an ordinary number.
std::string_view special_value_in(const Expr& expr);

/// Begins the trait of a name that a Python program has defined itself.
inline constexpr std::string_view kOwnName = "its own ";

/// Those of a Python program: the attributes, functions and constructs that its text names.
Traits traits_of_python(const std::string& source);

/// As opposed to a feature of the case, or to what many operators have in common.
bool is_an_operator(const std::string& trait);

inline Schema::Effect effect_of(const Statement& statement) { return find_schema(statement.op)->effect; }

/// What it writes, or else the first tensor that it reads.
std::optional<Var> subject_of(const Statement& statement);

}  // namespace stridefuzz::oracle
