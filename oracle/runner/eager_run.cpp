#include "oracle/runner/eager_run.h"

namespace stridefuzz::oracle {
namespace {

std::vector<Variable> variables_of(const Block& fn, const Block& call) {
  std::vector<Variable> variables(fn.names.size());
  Rehearsal rehearsal;
  if (!rehearsal.execute(call)) return variables;
  for (std::size_t i = 0; i < call.returns.size(); ++i)
    variables.at(i).tensor = rehearsal.tensor(call.returns[i]);
  if (!rehearsal.enter_fn(call.returns, fn)) return variables;
  for (const Statement& statement : fn.statements) {
    if (!rehearsal.execute(statement, !statement.results.empty(), fn.helpers)) break;
    for (const Var var : statement.results)
      variables[index_of(var)] = {rehearsal.tensor(var), rehearsal.integer(var)};
  }
  return variables;
}

}  // namespace

EagerRun run_in_eager(const Case& program) {
  EagerRun run{observe_untried(program)};
  run.traits = observe_traits(program, run.reference);
  return run;
}

std::vector<std::vector<Variable>> run_for_variables(const Case& program) {
  std::vector<std::vector<Variable>> calls;
  calls.reserve(program.calls.size());
  for (const Block& call : program.calls) calls.push_back(variables_of(program.fn, call));
  return calls;
}

}  // namespace stridefuzz::oracle
