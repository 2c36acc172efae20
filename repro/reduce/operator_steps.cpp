#include <algorithm>
#include <array>
#include <set>

#include "corpus/format/edit.h"
#include "repro/reduce/steps.h"

namespace stridefuzz::repro {
namespace {

using Effect = oracle::Schema::Effect;
using Call = std::pair<std::string, std::vector<Expr>>;

/// Plainest first. `others` are the statement's other variables.
std::vector<Call> plainer_calls(const Statement& statement, Var x, const std::set<Var>& others) {
  std::vector<Call> calls;
  const auto with_each_other = [&](const char* op) {
    for (const Var other : others) calls.push_back({op, {x, other}});
  };
  // A view that nobody takes may be there only to bring its argument into the graph.
  if (effect_of(statement) == Effect::View && statement.results.empty())
    calls.push_back({"add.Tensor", {x, 1}});
  switch (effect_of(statement)) {
    case Effect::View:
      calls.insert(calls.end(), {{"alias", {x}},
                                 {"slice.Tensor", {x, 0, 1}},
                                 {"slice.Tensor", {x, 0, 0, -1}},
                                 {"slice.Tensor", {x, -1, 1}},
                                 {"t", {x}},
                                 {"view", {x, Ints{-1}}},
                                 {"select.int", {x, 0, 0}},
                                 {"unsqueeze", {x, 0}},
                                 {"detach", {x}},
                                 {"data", {x}},
                                 {"unbind.int", {x}}});
      break;
    case Effect::Write:
      calls = {{"add_.Tensor", {x, 1}}, {"fill_.Scalar", {x, 7}}, {"mul_.Tensor", {x, 2}}};
      with_each_other("copy_");
      with_each_other("add_.Tensor");
      break;
    case Effect::Relayout:
      calls = {{"add_.Tensor", {x, 1}},
               {"unsqueeze_", {x, 0}},
               {"t_", {x}},
               {"as_strided_", {x, Ints{2}, Ints{1}}}};
      with_each_other("set_.source_Tensor");
      break;
    case Effect::Compute:
      calls = {{"add.Tensor", {x, 1}}, {"clone", {x}}, {"mul.Tensor", {x, 2}}, {"mul.Tensor", {x, 1}}};
      for (const Var other : others) calls.push_back({"add.Tensor", {other, 1}});
      with_each_other("add.Tensor");
      with_each_other("mul.Tensor");
  }
  return calls;
}

/// An edit of `fn` or of one helper.
using FunctionEdit = std::function<void(Block&)>;

template <std::vector<FunctionEdit> (*kStep)(const Block&)>
std::vector<Edit> in_each_function(const Specimen& program) {
  std::vector<Edit> edits;
  const std::vector<const Block*> functions = functions_of(program);
  for (std::size_t i = 0; i < functions.size(); ++i) {
    for (const FunctionEdit& edit : kStep(*functions[i]))
      edits.emplace_back([=](Case& c) { edit(*functions_of(c)[i]); });
  }
  return edits;
}

std::vector<FunctionEdit> replace_operators(const Block& function) {
  std::vector<FunctionEdit> edits;
  for (std::size_t i = function.statements.size(); i-- > 0;) {
    const Statement& statement = function.statements[i];
    const std::optional<Var> subject = subject_of(statement);
    if (!subject || statement.op.starts_with("sym_")) continue;
    const std::vector<Var> uses = uses_of(statement);
    std::set<Var> others(uses.begin(), uses.end());
    others.erase(*subject);
    for (const Call& call : plainer_calls(statement, *subject, others)) {
      edits.emplace_back([=](Block& block) {
        Statement& changed = block.statements[i];
        if (changed.op == "invoke") changed.annotations.clear();
        std::tie(changed.op, changed.arguments) = call;
        changed.keywords.clear();
        // The one result stands for all that there were.
        while (changed.op != "unbind.int" && changed.results.size() > 1) {
          replace_uses(block, changed.results.back(), changed.results.front());
          changed.results.pop_back();
        }
        drop_unused_statements(block);
      });
    }
  }
  return edits;
}

/// What a size, stride or offset is in the first call.
std::vector<Edit> write_numbers_out(const Specimen& program) {
  std::vector<Edit> edits;
  for (std::size_t i = program.fn.parameters; i < program.fn.names.size(); ++i) {
    const auto var = static_cast<Var>(i);
    const std::optional<std::int64_t> value = program.variables[0][i].integer;
    if (!value) continue;
    edits.emplace_back([var, number = *value](Case& c) {
      for (Statement& statement : c.fn.statements) {
        for_each_expr(statement, [&](Expr& expr) { expr = expr == Expr(var) ? Expr(number) : Expr(expr); });
      }
      drop_unused_statements(c.fn);
    });
  }
  return edits;
}

std::vector<Expr> simpler_forms_of(const Expr& expr) {
  if (expr.is_arithmetic()) return {expr.items[0], expr.items[1], 1, 0, 2};
  if (expr.kind == Expr::Kind::List && expr.items.size() > 1) {
    return {Expr::list({expr.items.begin() + 1, expr.items.end()}),
            Expr::list({expr.items.begin(), expr.items.end() - 1})};
  }
  if (expr.kind == Expr::Kind::Int && (expr.integer > 2 || expr.integer < -1)) return {2};
  // A fraction may be a rate or a probability, for which 2 would make no sense.
  const bool is_a_fraction = expr.real > 0 && expr.real < 1;
  return expr.kind == Expr::Kind::Float && !is_a_fraction ? std::vector<Expr>{2} : std::vector<Expr>();
}

std::vector<FunctionEdit> simplify_arguments(const Block& function) {
  std::vector<FunctionEdit> edits{[](Block& block) {
    for (Statement& statement : block.statements) statement.scope = {};
  }};
  for (std::size_t i = 0; i < function.statements.size(); ++i) {
    const auto change = [&](const std::function<void(Statement&)>& how) {
      edits.emplace_back([=](Block& block) { how(block.statements[i]); });
    };
    Statement statement = function.statements[i];
    change([](Statement& s) { s.scope.preserved.clear(); });
    change([](Statement& s) { s.scope.no_grad = false; });
    change([](Statement& s) { s.arguments.resize(std::max<std::size_t>(s.arguments.size(), 1) - 1); });
    for (std::ptrdiff_t k = 0; k < std::ssize(statement.keywords); ++k)
      change([k](Statement& s) { s.keywords.erase(s.keywords.begin() + k); });
    int place = 0;
    for_each_expr(statement, [&](Expr& expr) {
      for (const Expr& simpler : simpler_forms_of(expr)) {
        change([simpler, place](Statement& s) {
          int seen = 0;
          for_each_expr(s, [&](Expr& part) {
            if (seen++ == place) part = simpler;
          });
        });
      }
      ++place;
    });
  }
  return edits;
}

constexpr std::array<Step, 3> kOperatorSteps{write_numbers_out, in_each_function<replace_operators>,
                                             in_each_function<simplify_arguments>};

}  // namespace

std::span<const Step> operator_steps() { return kOperatorSteps; }

}  // namespace stridefuzz::repro
