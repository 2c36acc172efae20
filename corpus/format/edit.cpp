#include "corpus/format/edit.h"

#include <algorithm>
#include <map>
#include <utility>

#include "corpus/format/constructs.h"

namespace stridefuzz {
namespace {

template <typename E, typename Visit>
void walk(E& expr, const Visit& visit) {
  for (E& item : expr.items) walk(item, visit);
  visit(expr);
}

template <typename S, typename Visit>
void walk_arguments(S& statement, const Visit& visit) {
  for (auto& argument : statement.arguments) walk(argument, visit);
  for (auto& keyword : statement.keywords) walk(keyword.value, visit);
}

template <typename B, typename C>
std::vector<B*> list_functions(C& program) {
  std::vector<B*> blocks{&program.fn};
  for (B& helper : program.fn.helpers) blocks.push_back(&helper);
  return blocks;
}

template <typename B, typename C>
std::vector<B*> list_blocks(C& program) {
  std::vector<B*> blocks = list_functions<B>(program);
  for (B& call : program.calls) blocks.push_back(&call);
  if (program.after) blocks.push_back(&*program.after);
  return blocks;
}

std::string parameter_name(std::size_t index) {
  constexpr std::size_t kLetters = 8;
  return index < kLetters ? std::string(1, static_cast<char>('a' + index)) : "a" + std::to_string(index);
}

void name_locals(Block& block, const std::string& prefix) {
  for (std::size_t i = block.parameters; i < block.names.size(); ++i) {
    block.names[i] = prefix + std::to_string(i - block.parameters);
  }
}

void map_variables(Block& block, const std::function<Var(Var)>& replacement) {
  for (Statement& statement : block.statements) {
    map_uses(statement, replacement);
    for (Var& result : statement.results) result = replacement(result);
  }
  for (Var& var : block.returns) var = replacement(var);
}

void name_helpers(Block& fn) {
  std::map<std::string, std::string> renamed;
  for (Block& helper : fn.helpers) {
    const std::string name = "helper" + std::to_string(renamed.size());
    renamed[std::exchange(helper.helper_name, name)] = name;
    for (std::size_t i = 0; i < helper.parameters; ++i) helper.names[i] = "p" + std::to_string(i);
    name_locals(helper, "t");
  }
  const auto rename_in = [&](Block& block) {
    for (Statement& statement : block.statements) {
      if (!runs_helpers(statement.op)) continue;
      for (Expr& argument : statement.arguments) {
        if (argument.kind == Expr::Kind::Word) argument.text = renamed[argument.text];
      }
    }
  };
  std::ranges::for_each(fn.helpers, rename_in);
  rename_in(fn);
}

}  // namespace

void for_each_expr(Statement& statement, const std::function<void(Expr&)>& visit) {
  walk_arguments(statement, visit);
}

std::vector<Var> uses_of(const Statement& statement) {
  std::vector<Var> uses;
  walk_arguments(statement, [&](const Expr& expr) {
    if (expr.kind == Expr::Kind::Variable) uses.push_back(expr.var());
  });
  uses.insert(uses.end(), statement.scope.preserved.begin(), statement.scope.preserved.end());
  return uses;
}

void map_uses(Statement& statement, const std::function<Var(Var)>& replacement) {
  walk_arguments(statement, [&](Expr& expr) {
    if (expr.kind == Expr::Kind::Variable) expr = replacement(expr.var());
  });
  for (Var& var : statement.scope.preserved) var = replacement(var);
}

void replace_uses(Block& block, Var from, Var to) {
  for (Statement& statement : block.statements) {
    map_uses(statement, [&](Var var) { return var == from ? to : var; });
  }
  std::ranges::replace(block.returns, from, to);
}

bool renumber(Block& block) {
  std::vector<std::optional<Var>> renamed(block.names.size());
  const std::vector<std::string> old_names = std::exchange(block.names, {});
  const auto define = [&](Var old) {
    const Var fresh = block.add_variable(old_names[index_of(old)]);
    renamed[index_of(old)] = fresh;
    return fresh;
  };
  bool defined = true;
  const auto use = [&](Var old) {
    defined = defined && renamed[index_of(old)].has_value();
    return renamed[index_of(old)].value_or(old);
  };

  for (std::size_t i = 0; i < block.parameters; ++i) define(static_cast<Var>(i));
  for (Statement& statement : block.statements) {
    map_uses(statement, use);
    for (Var& result : statement.results) result = define(result);
  }
  for (Var& var : block.returns) var = use(var);
  return defined;
}

void give_plain_names(Case& program) {
  const std::size_t inputs = program.fn.parameters;
  for (std::size_t i = 0; i < inputs; ++i) program.fn.names[i] = parameter_name(i);
  name_locals(program.fn, "v");
  name_helpers(program.fn);
  for (Block& call : program.calls) name_locals(call, "x");
  if (!program.after) return;
  for (std::size_t i = 0; i < program.after->parameters; ++i) {
    program.after->names[i] = i < inputs ? parameter_name(i) : "out" + std::to_string(i - inputs);
  }
  name_locals(*program.after, "w");
}

void insert_parameter(Block& block, std::size_t index) {
  const auto at = static_cast<std::ptrdiff_t>(index);
  map_variables(block,
                [&](Var var) { return index_of(var) >= index ? static_cast<Var>(index_of(var) + 1) : var; });
  block.names.insert(block.names.begin() + at, "");
  if (!block.passing.empty()) block.passing.insert(block.passing.begin() + at, Passing::Argument);
  ++block.parameters;
}

void remove_parameter(Block& block, std::size_t index) {
  const auto at = static_cast<std::ptrdiff_t>(index);
  map_variables(block,
                [&](Var var) { return index_of(var) > index ? static_cast<Var>(index_of(var) - 1) : var; });
  block.names.erase(block.names.begin() + at);
  set_passing(block, index, Passing::Argument);
  if (!block.passing.empty()) block.passing.erase(block.passing.begin() + at);
  --block.parameters;
}

Block outline(Block& block, std::size_t first, std::vector<Var>& operands, const std::vector<Var>& results) {
  const auto begin = block.statements.begin() + static_cast<std::ptrdiff_t>(first);
  Block helper{.statements = {begin, block.statements.end()}, .returns = results};
  block.statements.erase(begin, block.statements.end());
  for (const Statement& statement : helper.statements)
    block.names.resize(block.names.size() - statement.results.size());

  const std::size_t outer = block.names.size();
  std::size_t locals = 0;
  map_variables(helper, [&](Var var) {
    if (index_of(var) >= outer) {
      locals = std::max(locals, index_of(var) - outer + 1);
    } else if (std::ranges::count(operands, var) == 0) {
      operands.push_back(var);
    }
    return var;
  });
  map_variables(helper, [&](Var var) {
    return index_of(var) >= outer ? static_cast<Var>(index_of(var) - outer + operands.size())
                                  : static_cast<Var>(std::ranges::find(operands, var) - operands.begin());
  });
  helper.parameters = operands.size();
  helper.names.resize(operands.size() + locals);
  return helper;
}

void inline_helper(Block& block, std::size_t index, const Block& helper, const std::vector<Expr>& operands) {
  const auto at = static_cast<std::ptrdiff_t>(index);
  const Statement outer = block.statements[index];
  std::vector<Expr> values = operands;
  while (values.size() < helper.names.size()) values.emplace_back(block.add_variable(""));

  std::vector<Statement> body = helper.statements;
  for (Statement& statement : body) {
    for_each_expr(statement, [&](Expr& expr) {
      if (expr.kind == Expr::Kind::Variable) expr = values[index_of(expr.var())];
    });
    for (std::vector<Var>* vars : {&statement.results, &statement.scope.preserved}) {
      for (Var& var : *vars) var = values[index_of(var)].var();
    }
    statement.scope.no_grad |= outer.scope.no_grad;
  }
  if (!body.empty()) body.front().graph_break |= outer.graph_break;
  block.statements.insert(block.statements.erase(block.statements.begin() + at), body.begin(), body.end());
  for (std::size_t i = 0; i < std::min(outer.results.size(), helper.returns.size()); ++i) {
    const Expr& result = values[index_of(helper.returns[i])];
    if (result.kind == Expr::Kind::Variable) replace_uses(block, outer.results[i], result.var());
  }
}

std::vector<Block*> functions_of(Case& program) { return list_functions<Block>(program); }
std::vector<const Block*> functions_of(const Case& program) { return list_functions<const Block>(program); }

std::vector<Block*> blocks_of(Case& program) { return list_blocks<Block>(program); }
std::vector<const Block*> blocks_of(const Case& program) { return list_blocks<const Block>(program); }

}  // namespace stridefuzz
