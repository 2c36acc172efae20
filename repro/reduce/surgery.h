#pragma once

#include <functional>
#include <optional>

#include "oracle/signature/traits.h"

// Edits that keep a case in one piece: what depended on a removed part goes with it.
namespace stridefuzz::repro {

using Edit = std::function<void(Case&)>;

/// The edited copy, without the statements of its calls that nothing needs. Empty if it is malformed.
std::optional<Case> edited(const Case& program, const Edit& edit);

/// `block` is one of the program's.
void drop_statements(Case& program, Block& block, std::size_t first, std::size_t count);
void drop_return(Case& program, std::size_t index);
void drop_parameter(Case& program, std::size_t index);
/// Statement `index` of `fn` moves to the end of every call, and its result becomes an argument.
void make_parameter_of(Case& program, std::size_t index);
/// Likewise, but `make(call, its index)` gives the argument, and the statement goes.
void make_parameter_of(Case& program, std::size_t index, const std::function<Var(Block&, std::size_t)>& make);
void forget_unused_results(Block& block);
/// It spares a statement that names no result: a compiler can fail on dead code too.
void drop_unused_statements(Block& block);

using oracle::effect_of;
using oracle::subject_of;
using oracle::Traits;

}  // namespace stridefuzz::repro
