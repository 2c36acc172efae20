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

/// `fn`, the calls and `after`.
std::vector<Block*> blocks_of(Case& program);
std::vector<const Block*> blocks_of(const Case& program);

}  // namespace stridefuzz
