#pragma once

#include <functional>

#include "corpus/format/case.h"

// Walking and rewriting cases, for the generators, the reducer and the exporters.
namespace stridefuzz {

/// Visits every argument of a statement and every part of one, parts first.
void for_each_expr(Statement& statement, const std::function<void(Expr&)>& visit);

/// The variables that a statement reads, in order and with repeats.
std::vector<Var> uses_of(const Statement& statement);

void map_uses(Statement& statement, const std::function<Var(Var)>& replacement);

/// Makes every statement and return that used `from` use `to`.
void replace_uses(Block& block, Var from, Var to);

/// Numbers the variables afresh after an edit. False if one is now used before it is defined.
[[nodiscard]] bool renumber(Block& block);

/// Names the parameters a, b, c... and every other variable by its number.
void give_plain_names(Case& program);

/// Adds a parameter that nothing uses, before the one at `index`.
void insert_parameter(Block& block, std::size_t index);
/// The parameter must be unused.
void remove_parameter(Block& block, std::size_t index);

/// Moves the statements from `first` on into a helper that returns `results`. Its parameters are `operands`,
/// to which it adds every other variable that those statements take from before.
Block outline(Block& block, std::size_t first, std::vector<Var>& operands, const std::vector<Var>& results);

/// Puts the statements of `helper` in the place of statement `index`. `renumber` must follow.
void inline_helper(Block& block, std::size_t index, const Block& helper, const std::vector<Expr>& operands);

/// `fn` and its helpers, which is what gets compiled.
std::vector<Block*> functions_of(Case& program);
std::vector<const Block*> functions_of(const Case& program);

/// Those, and then the calls and `after`.
std::vector<Block*> blocks_of(Case& program);
std::vector<const Block*> blocks_of(const Case& program);

}  // namespace stridefuzz
