#include "oracle/printer/block_writer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "oracle/eager/schema.h"

namespace stridefuzz::oracle {

BlockWriter::BlockWriter(const Block& block, Setting setting, Names& names)
    : block_(block),
      setting_(std::move(setting)),
      names_(names),
      values_(block.names.size()),
      readers_(block.names.size()),
      speller_([this](Var var) { return values_[index_of(var)]; }, setting_.device) {
  for (std::size_t i = 0; i < block.parameters; ++i) {
    const StateSpelling* state = state_of(static_cast<Var>(i));
    values_[i] = {state != nullptr && !state->is_rebound ? state->read : names.fresh(block.names[i])};
    if (state != nullptr && state->is_rebound)
      text_ += fmt::format("{}    {} = {}\n", state->declaration, values_[i].text, state->read);
  }
  for (std::size_t i = 0; i < block.statements.size(); ++i) {
    for (const Var var : uses_of(block.statements[i])) readers_[index_of(var)].push_back(i);
  }
  for (const Var var : block.returns) readers_[index_of(var)].push_back(block.statements.size());
}

const StateSpelling* BlockWriter::state_of(Var var) const {
  return is_state(block_.passing_of(index_of(var))) ? &setting_.constructs->state(index_of(var)) : nullptr;
}

bool BlockWriter::is_passed_as(Var var, bool (*fits)(Passing)) const {
  for (std::size_t i = 0; setting_.fn != nullptr && i < setting_.fn->passing.size(); ++i) {
    if (block_.returns[i] == var && fits(setting_.fn->passing[i])) return true;
  }
  return false;
}

std::string BlockWriter::parameters() const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < block_.parameters; ++i) {
    if (!is_state(block_.passing_of(i))) names.push_back(values_[i].text);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

std::string BlockWriter::body() {
  for (std::size_t i = 0; i < block_.statements.size(); ++i) write(i);
  return text_;
}

std::vector<std::string> BlockWriter::returned() const {
  std::vector<std::string> texts;
  for (const Var var : block_.returns) texts.push_back(values_[index_of(var)].text);
  return texts;
}

/// Assigning to a global would make it a local.
bool BlockWriter::can_be_assigned(const Expr& subject) const {
  if (subject.kind != Expr::Kind::Variable || block_.passing_of(index_of(subject.var())) >= Passing::Global)
    return false;
  const PythonExpression& value = values_[index_of(subject.var())];
  return value.shape == PythonExpression::Shape::Subscript || state_of(subject.var()) != nullptr ||
         std::ranges::all_of(value.text, [](char c) { return std::isalnum(c) != 0 || c == '_'; });
}

PythonExpression BlockWriter::spell(const Statement& statement) {
  if (runs_helpers(statement.op)) return {setting_.constructs->spell(statement, speller_)};
  if (const auto builtin = speller_.as_builtin(statement, statement.op == "tensor" ? tensors_made_++ : 0))
    return *builtin;
  // Dynamo treats the ATen spelling of a size as it does the usual one, which old releases need.
  // Only the ATen spelling of set_ takes a source of another dtype.
  const bool as_users_do = (setting_.constructs == nullptr && statement.name() != "set_") ||
                           statement.spelling != Spelling::Aten || statement.op.starts_with("sym_");
  std::optional<PythonExpression> usual;
  if (statement.spelling == Spelling::Function) usual = speller_.as_function(statement);
  if (statement.spelling == Spelling::Shorthand && !statement.arguments.empty())
    usual = speller_.as_shorthand(statement, can_be_assigned(statement.arguments[0]));
  if (!usual && as_users_do) usual = speller_.as_users_do(statement);
  return usual ? *usual : speller_.as_aten(statement);
}

/// Whether the result can be computed where it is used, and need not be named.
bool BlockWriter::can_wait(std::size_t index, const PythonExpression& value) const {
  constexpr std::size_t kLongest = 44;
  const Statement& statement = block_.statements[index];
  if (statement.results.size() != 1 || value.text.size() > kLongest || value.text.starts_with("aten.") ||
      uses_autograd(statement.op) || statement.graph_break || is_passed_as(statement.results[0], is_state))
    return false;
  const Schema& schema = *find_schema(statement.op);
  const std::vector<std::size_t>& readers = readers_[index_of(statement.results[0])];
  if (!schema.is_pure() || schema.returns[0].list || readers.size() != 1) return false;
  for (std::size_t i = index + 1; i < block_.statements.size(); ++i) {
    const Statement& later = block_.statements[i];
    if (later.scope != statement.scope || uses_autograd(later.op) || later.graph_break ||
        runs_helpers(later.op))
      return false;
    // The reader may wait in turn, and is held to the same rule.
    if (i == readers[0] || !find_schema(later.op)->is_pure()) return i == readers[0];
  }
  return statement.scope == Scope();
}

void BlockWriter::write(std::size_t index) {
  const Statement& statement = block_.statements[index];
  const std::vector<Var>& results = statement.results;
  if (statement.graph_break) write_line(statement, "torch._dynamo.graph_break()");
  if (statement.op == "kept") {
    values_[index_of(results[0])] = {
        setting_.earlier[std::ranges::find(block_.returns, results[0]) - block_.returns.begin()]};
    return;
  }
  if (statement.op == "rebind") {
    const StateSpelling& state = *state_of(statement.arguments[0].var());
    write_line(statement, state.assignment_of(speller_.expression(statement.arguments[1]).text));
    if (!results.empty()) values_[index_of(results[0])] = {state.read};
    return;
  }

  PythonExpression value = spell(statement);
  if (can_wait(index, value)) {
    values_[index_of(results[0])] = value;
    return;
  }
  if (results.size() == 1 &&
      is_passed_as(results[0], [](Passing passing) { return passing == Passing::Parameter; })) {
    const Expr* requires_grad = statement.keyword("requires_grad");
    const bool is_frozen = requires_grad == nullptr || requires_grad->integer == 0;
    value.text =
        fmt::format("torch.nn.Parameter({}{})", value.text, is_frozen ? ", requires_grad=False" : "");
  }
  std::vector<std::string> names;
  for (const Var var : results) values_[index_of(var)] = {names.emplace_back(names_.fresh(block_.name(var)))};
  std::string targets = fmt::to_string(fmt::join(names, ", "));
  if (names.size() == 1 && find_schema(statement.op)->returns[0].list && !runs_helpers(statement.op))
    targets = "(" + targets + ",)";
  write_line(statement, targets + (names.empty() ? "" : " = ") + value.text);
}

void BlockWriter::write_line(const Statement& statement, std::string_view line) {
  if (statement.scope != open_scope_ && statement.scope != Scope()) open(statement.scope);
  open_scope_ = statement.scope;
  text_ += fmt::format("{}{}\n", open_scope_ == Scope() ? "    " : "        ", line);
}

void BlockWriter::open(const Scope& scope) {
  std::vector<std::string> managers(scope.no_grad ? 1 : 0, "torch.no_grad()");
  for (const Var var : scope.preserved) {
    managers.push_back(
        fmt::format("torch.autograd._unsafe_preserve_version_counter({})", values_[index_of(var)].text));
  }
  text_ += fmt::format("    with {}:\n", fmt::join(managers, ", "));
}

}  // namespace stridefuzz::oracle
