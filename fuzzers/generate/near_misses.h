#pragma once

#include <span>

#include "corpus/format/case.h"

// A pattern or a lowering is right for the arguments that its author had in mind. A near miss has one
// argument that is a little different. Eager may reject it.
namespace stridefuzz::fuzzers {

/// Each has one other constant, or an optional argument that the statement had left out. `preferred`
/// constants, such as those in the source of a pass, are tried first.
std::vector<Statement> with_other_arguments(const Statement& statement,
                                            std::span<const double> preferred = {});

/// Empty unless its first two arguments are variables.
std::optional<Statement> with_swapped_operands(Statement statement);

}  // namespace stridefuzz::fuzzers
