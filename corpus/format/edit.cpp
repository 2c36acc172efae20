#include "corpus/format/edit.h"

#include <algorithm>
#include <utility>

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
std::vector<B*> list_blocks(C& program) {
  std::vector<B*> blocks{&program.fn};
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
  for (Block& call : program.calls) name_locals(call, "x");
  if (!program.after) return;
  for (std::size_t i = 0; i < program.after->parameters; ++i) {
    program.after->names[i] = i < inputs ? parameter_name(i) : "out" + std::to_string(i - inputs);
  }
  name_locals(*program.after, "w");
}

std::vector<Block*> blocks_of(Case& program) { return list_blocks<Block>(program); }
std::vector<const Block*> blocks_of(const Case& program) { return list_blocks<const Block>(program); }

}  // namespace stridefuzz
