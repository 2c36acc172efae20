#include "repro/reduce/surgery.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "support/errors.h"

namespace stridefuzz::repro {
namespace {

Var var_at(std::size_t index) { return static_cast<Var>(index); }

void drop_dependents(Case& program, Block& block, std::set<Var> gone) {
  std::erase_if(block.statements, [&](const Statement& statement) {
    const bool depends = std::ranges::any_of(uses_of(statement), [&](Var var) { return gone.contains(var); });
    if (depends) gone.insert(statement.results.begin(), statement.results.end());
    return depends;
  });
  for (std::size_t i = block.returns.size(); i-- > 0;) {
    if (!gone.contains(block.returns[i])) continue;
    if (&block == &program.fn) {
      drop_return(program, i);
    } else {
      block.returns.erase(block.returns.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
}

void erase_parameter(Case& program, Block& block, std::size_t index) {
  drop_dependents(program, block, {var_at(index)});
  remove_parameter(block, index);
}

}  // namespace

std::optional<Case> edited(const Case& program, const Edit& edit) {
  Case copy = program;
  edit(copy);
  drop_unused_helpers(copy.fn);
  if (!copy.dynamic) copy.symbols = Symbols::All;
  if (!copy.calls.empty()) copy.calls.front().is_spare = false;
  for (Block& call : copy.calls) {
    if (call.returns.size() != copy.fn.parameters) return std::nullopt;
    drop_unused_statements(call);
  }
  if (copy.calls.empty() ||
      !std::ranges::all_of(blocks_of(copy), [](Block* block) { return renumber(*block); }))
    return std::nullopt;
  try {
    oracle::check_operators(copy, "");
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (copy.after && copy.after->statements.empty() && copy.after->returns.empty()) copy.after.reset();
  give_plain_names(copy);
  return copy;
}

void drop_statements(Case& program, Block& block, std::size_t first, std::size_t count) {
  const auto begin = block.statements.begin() + static_cast<std::ptrdiff_t>(first);
  const auto end = begin + static_cast<std::ptrdiff_t>(std::min(count, block.statements.size() - first));
  std::set<Var> gone;
  std::for_each(begin, end, [&](const Statement& statement) {
    gone.insert(statement.results.begin(), statement.results.end());
  });
  block.statements.erase(begin, end);
  drop_dependents(program, block, std::move(gone));
}

void drop_return(Case& program, std::size_t index) {
  program.fn.returns.erase(program.fn.returns.begin() + static_cast<std::ptrdiff_t>(index));
  if (program.after)
    erase_parameter(program, *program.after,
                    program.after->parameters - program.fn.returns.size() - 1 + index);
}

void drop_parameter(Case& program, std::size_t index) {
  erase_parameter(program, program.fn, index);
  if (program.after) erase_parameter(program, *program.after, index);
  for (Block& call : program.calls)
    call.returns.erase(call.returns.begin() + static_cast<std::ptrdiff_t>(index));
}

void make_parameter_of(Case& program, std::size_t index) {
  make_parameter_of(program, index, [&](Block& call, std::size_t) {
    Statement& moved = call.statements.emplace_back(program.fn.statements[index]);
    map_uses(moved, [&](Var var) { return call.returns[index_of(var)]; });
    moved.results = {call.add_variable("")};
    moved.spelling = Spelling::Aten;
    return moved.results[0];
  });
}

void make_parameter_of(Case& program, std::size_t index,
                       const std::function<Var(Block&, std::size_t)>& make) {
  Block& fn = program.fn;
  for (std::size_t i = 0; i < program.calls.size(); ++i)
    program.calls[i].returns.push_back(make(program.calls[i], i));
  const std::size_t place = fn.parameters;
  insert_parameter(fn, place);
  if (program.after) insert_parameter(*program.after, place);
  replace_uses(fn, fn.statements[index].results[0], var_at(place));
  fn.statements.erase(fn.statements.begin() + static_cast<std::ptrdiff_t>(index));
}

void forget_unused_results(Block& block) {
  std::set<Var> used(block.returns.begin(), block.returns.end());
  for (Statement& statement : std::views::reverse(block.statements)) {
    if (std::ranges::none_of(statement.results, [&](Var var) { return used.contains(var); }))
      statement.results.clear();
    std::ranges::copy(uses_of(statement), std::inserter(used, used.end()));
  }
}

void drop_unused_statements(Block& block) {
  std::set<Var> used(block.returns.begin(), block.returns.end());
  for (std::size_t i = block.statements.size(); i-- > 0;) {
    Statement& statement = block.statements[i];
    if (!statement.results.empty() &&
        std::ranges::none_of(statement.results, [&](Var var) { return used.contains(var); })) {
      statement.results.clear();
      if (oracle::find_schema(statement.op)->is_pure() && !oracle::uses_autograd(statement.op)) {
        block.statements.erase(block.statements.begin() + static_cast<std::ptrdiff_t>(i));
        continue;
      }
    }
    std::ranges::copy(uses_of(statement), std::inserter(used, used.end()));
  }
}

}  // namespace stridefuzz::repro
