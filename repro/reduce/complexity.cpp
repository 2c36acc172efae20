#include <algorithm>
#include <array>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "repro/reduce/steps.h"

namespace stridefuzz::repro {
namespace {

/// Each role's operators, from the plainest on. All others come after these.
constexpr auto kPlainOperators = std::to_array<std::pair<std::string_view, int>>({
    {"tensor", 0},      {"alias", 0},       {"slice.Tensor", 1},
    {"t", 2},           {"view", 3},        {"select.int", 4},
    {"unsqueeze", 5},   {"detach", 6},      {"data", 7},
    {"unbind.int", 8},  {"add.Tensor", 0},  {"clone", 2},
    {"mul.Tensor", 3},  {"add_.Tensor", 0}, {"fill_.Scalar", 1},
    {"mul_.Tensor", 2}, {"copy_", 3},       {"unsqueeze_", 5},
    {"t_", 6},          {"as_strided_", 7}, {"set_.source_Tensor", 8},
});

std::int64_t complexity_of(const Expr& expr) {
  constexpr std::int64_t kLargest = 50;
  std::int64_t total = 1;
  for (const Expr& item : expr.items) total += complexity_of(item);
  if (expr.kind == Expr::Kind::Int)
    total += std::max<std::int64_t>(std::abs(std::clamp(expr.integer, -kLargest, kLargest)) - 2, 0) +
             (expr.integer < -1 ? 1 : 0);
  if (expr.kind == Expr::Kind::Word && expr.text != "float32") total += 30;
  if (!oracle::special_value_in(expr).empty()) total += 60;
  return total + (expr.kind == Expr::Kind::Variable ? 8 : expr.kind == Expr::Kind::Float ? 2 : 0);
}

std::int64_t complexity_of(const Statement& statement, std::int64_t per_rank) {
  const auto* plain =
      std::ranges::find(kPlainOperators, statement.op, &std::pair<std::string_view, int>::first);
  std::int64_t total = per_rank * (plain == kPlainOperators.end() ? 10 : plain->second);
  for (const Expr& argument : statement.arguments) total += complexity_of(argument);
  for (const Keyword& keyword : statement.keywords) total += 10 + complexity_of(keyword.value);
  return total + std::ssize(statement.results) + (statement.scope.no_grad ? 20 : 0) +
         20 * std::ssize(statement.scope.preserved);
}

/// A helper counts at each use, so that inlining one always pays.
std::int64_t complexity_of_function(const Block& fn) {
  constexpr std::int64_t kMost = std::int64_t{1} << 40;
  std::vector<std::int64_t> of_helpers;
  const auto of_block = [&](const Block& block) {
    std::int64_t total = 0;
    for (const Statement& statement : block.statements) {
      total += 1000 + complexity_of(statement, 40) + (statement.graph_break ? 200 : 0);
      if (statement.op == "invoke") total += 50 * std::ssize(statement.annotations);
      for (const std::string& name : helpers_run_by(statement))
        total += of_helpers[index_of_helper(fn.helpers, name)];
    }
    return std::min(total, kMost);
  };
  for (const Block& helper : fn.helpers)
    of_helpers.push_back(of_block(helper) + 30 * std::ssize(helper.returns));
  return of_block(fn);
}

std::int64_t complexity_of_surroundings(const Case& program) {
  std::int64_t total = 200 * (static_cast<int>(program.fn.context) + static_cast<int>(program.symbols) +
                              std::ssize(program.options) + (program.warm_cache ? 1 : 0));
  for (const Passing passing : program.fn.passing)
    total += passing == Passing::Argument ? 0 : passing == Passing::Global ? 200 : 250;
  // A spare call hides its features, so it must weigh more than all that they would add.
  for (const Block& call : program.calls) total += (call.is_spare ? 1500 : 0) + (keeps_state(call) ? 500 : 0);
  return total;
}

/// Whatever could be the cause must go if it can, even where the text grows for it.
std::int64_t complexity_of_meaning(const oracle::Reference& reference) {
  using enum oracle::Feature;
  std::int64_t total = 0;
  for (const oracle::Feature feature :
       {AliasedInputs, AliasedInputs, SelfOverlappingInput, StridedInput, OffsetInput, ZeroSize, SizeOneInput,
        Gradients, SeveralDtypes, HalfPrecision, Complex, Inexact}) {
    total += reference.features.has(feature) ? 100 : 0;
  }
  for (const oracle::Observation& call : reference.run) {
    for (const oracle::TensorObservation& tensor : call.tensors) {
      total += (tensor.present && tensor.sizes.empty() ? 10 : 0) +
               (std::ranges::count(tensor.values.undefined, true) > 0 ? 2000 : 0);
    }
  }
  return total + (reference.layout_dependence.empty() ? 0 : 2000);
}

}  // namespace

std::int64_t complexity_of(const Case& program, const oracle::Reference& reference) {
  std::int64_t total =
      complexity_of_meaning(reference) + 2000 * std::ssize(program.calls) + (program.dynamic ? 300 : 0);
  total += 100 * static_cast<std::int64_t>(program.fn.parameters) + 30 * std::ssize(program.fn.returns);
  total += complexity_of_surroundings(program) + complexity_of_function(program.fn);
  for (const Block* block : blocks_of(program)) {
    if (block == &program.fn || !block->helper_name.empty()) continue;
    for (const Statement& statement : block->statements)
      total += (block->parameters > 0 ? 500 : 20) + complexity_of(statement, 4);
  }
  return total;
}

}  // namespace stridefuzz::repro
