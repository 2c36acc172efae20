#include "corpus/format/constructs.h"

#include <algorithm>
#include <map>
#include <set>

#include "corpus/format/edit.h"
#include "support/errors.h"

namespace stridefuzz {

std::string_view annotation_of(const Statement& statement, std::string_view name) {
  const auto found = std::ranges::find(statement.annotations, name, &Keyword::name);
  return found == statement.annotations.end() ? std::string_view() : found->value.text;
}

Wrapper wrapper_of(const Statement& statement) {
  if (statement.op != "invoke") return Wrapper::None;
  const auto index = std::ranges::find(kWrapperNames, annotation_of(statement, "as")) - kWrapperNames.begin();
  return index == std::ssize(kWrapperNames) ? Wrapper::None : static_cast<Wrapper>(index);
}

std::optional<std::string_view> kernel_operation(const Statement& statement) {
  static const std::map<std::string_view, std::string_view> signs{
      {"add_", "+"}, {"sub_", "-"}, {"mul_", "*"}, {"copy_", ""}};
  const auto sign = signs.find(statement.name());
  const std::vector<Expr>& given = statement.arguments;
  const bool is_plain = given.size() == 2 && statement.keywords.empty() && statement.results.empty() &&
                        statement.scope.preserved.empty() &&
                        (given[1].kind == Expr::Kind::Variable || given[1].kind == Expr::Kind::Int);
  return sign != signs.end() && is_plain ? std::optional(sign->second) : std::nullopt;
}

std::size_t index_of_helper(Helpers helpers, std::string_view name) {
  const auto found = std::ranges::find(helpers, name, &Block::helper_name);
  if (found == helpers.end()) throw Error("no helper '{}' is defined before it", name);
  return found - helpers.begin();
}

std::vector<std::string> helpers_run_by(const Statement& statement) {
  std::vector<std::string> names;
  if (!runs_helpers(statement.op)) return names;
  for (const Expr& argument : statement.arguments) {
    if (argument.kind == Expr::Kind::Word) names.push_back(argument.text);
  }
  return names;
}

void drop_unused_helpers(Block& fn) {
  std::set<std::string> used;
  const auto note_uses = [&](const Block& block) {
    for (const Statement& statement : block.statements)
      std::ranges::copy(helpers_run_by(statement), std::inserter(used, used.end()));
  };
  note_uses(fn);
  for (auto helper = fn.helpers.rbegin(); helper != fn.helpers.rend(); ++helper) {
    if (used.contains(helper->helper_name)) note_uses(*helper);
  }
  std::erase_if(fn.helpers, [&](const Block& helper) { return !used.contains(helper.helper_name); });
}

void set_passing(Block& fn, std::size_t parameter, Passing passing) {
  fn.passing.resize(fn.parameters);
  fn.passing.at(parameter) = passing;
  if (std::ranges::count(fn.passing, Passing::Argument) == std::ssize(fn.passing)) fn.passing.clear();
}

bool keeps_state(const Block& call) {
  return std::ranges::count(call.statements, "kept", &Statement::op) > 0;
}

bool has_options_for_graphs(const Case& program) {
  return std::ranges::any_of(program.options,
                             [](const Keyword& one) { return !one.name.starts_with("cpp."); });
}

bool has_constructs(const Case& program) {
  const auto is_a_construct = [](const Statement& statement) {
    return statement.graph_break || runs_helpers(statement.op) || statement.op == "kept" ||
           statement.op == "rebind" || statement.op == "register_hook" || statement.op == "record_grad";
  };
  const auto has_any = [&](const Block* block) {
    return !block->helpers.empty() || !block->passing.empty() || block->context != Context::None ||
           block->is_spare || std::ranges::any_of(block->statements, is_a_construct);
  };
  const bool has_settings =
      program.symbols != Symbols::All || has_options_for_graphs(program) || program.warm_cache;
  return has_settings || std::ranges::any_of(blocks_of(program), has_any);
}

}  // namespace stridefuzz
