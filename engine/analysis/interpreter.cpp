#include "engine/analysis/interpreter.h"

#include "support/errors.h"

namespace stridefuzz::engine {

std::vector<TensorId> Interpreter::run_fn(const Block& fn, const std::vector<TensorId>& inputs) {
  if (fn.context == Context::Autocast) throw Refusal("the engine has no autocast");
  if (fn.context == Context::Subclass) throw Refusal("the engine has no tensor subclasses");
  grad_mode_ = fn.context == Context::None;
  values_.resize(fn.names.size());
  tracer_.statement = 0;  // Reading a number parameter counts as part of the first statement.
  for (std::size_t i = 0; i < fn.parameters; ++i) {
    if (fn.passing_of(i) != Passing::Number) {
      values_[i] = {inputs[i]};
    } else if (!fn.statements.empty()) {
      values_[i] = call(tracer_, "item", {{inputs[i]}});
    }
  }

  for (const Statement& statement : fn.statements) {
    tracer_.statement = static_cast<int>(&statement - fn.statements.data());
    try {
      execute(statement);
    } catch (const Refusal&) {
      throw;
    } catch (const EnvironmentError&) {
      throw;
    } catch (const std::exception& error) {
      throw Error("analysis of {}: {}", statement.op, error.what());
    }
  }
  std::vector<TensorId> outputs;
  for (const Var var : fn.returns) {
    if (!values_[index_of(var)].is_tensor()) throw Refusal("the engine returns only tensors");
    outputs.push_back(values_[index_of(var)].tensor());
  }
  return outputs;
}

Values Interpreter::run_helper(const Value& name, const Values& arguments, const Values& more) {
  const Block& helper = helpers_[index_of_helper(helpers_, std::get<std::string>(name.held))];
  Interpreter inner(tracer_, helpers_, observer_);
  inner.grad_mode_ = tracer_.grad_mode;
  inner.values_ = arguments;
  inner.values_.insert(inner.values_.end(), more.begin(), more.end());
  inner.values_.resize(helper.names.size());
  for (const Statement& statement : helper.statements) inner.execute(statement);
  tracer_.grad_mode = inner.grad_mode_;
  tracer_.preserved_counters.clear();

  Values results;
  for (const Var var : helper.returns) results.push_back(inner.values_[index_of(var)]);
  return results;
}

void Interpreter::execute(const Statement& statement) {
  tracer_.grad_mode = grad_mode_ && !statement.scope.no_grad;
  tracer_.preserved_counters.clear();
  const Values results = is_builtin(statement.op) ? trace_construct(statement) : trace_operator(statement);
  if (statement.results.empty()) return;
  if (results.size() != statement.results.size()) throw Error("it gives {} results", results.size());
  for (std::size_t i = 0; i < results.size(); ++i) values_[index_of(statement.results[i])] = results[i];
}

Values Interpreter::trace_operator(const Statement& statement) {
  const Op& op = registry().at(statement.op);
  const Arguments args(op.parameters, statement, [&](Var var) { return values_[index_of(var)]; });
  observer_(statement, args);

  Ints versions;
  for (const Var var : statement.scope.preserved) {
    const TensorId tensor = values_[index_of(var)].tensor();
    tracer_.preserved_counters.push_back(tracer_[tensor].counter);
    versions.push_back(tracer_.version(tensor));
  }
  const Value result = op(tracer_, args);
  for (std::size_t i = 0; i < versions.size(); ++i)
    tracer_.counters[tracer_.preserved_counters[i]].version = versions[i];
  return std::holds_alternative<Value::List>(result.held) ? result.list() : Values{result};
}

Values Interpreter::trace_construct(const Statement& statement) {
  Values given;
  for (const Expr& argument : statement.arguments)
    given.push_back(evaluate_argument(argument, [&](Var var) { return values_[index_of(var)]; }));
  const std::string& op = statement.op;
  if (op == "func_grad") throw Refusal("the engine has no func_grad");
  if (op == "rebind") return {given[1]};
  if (op == "invoke") return run_helper(given[0], given[1].list());
  if (op == "cond") return run_helper(given[is_true(given[0]) ? 1 : 2], given[3].list());
  if (op == "while_loop") return while_loop(given);
  if (op == "scan") return over_rows(given[0], {given[1]}, given[2], given[3].list());
  return over_rows(given[0], {}, given[1], given[2].list());
}

bool Interpreter::is_true(const Value& predicate) { return call(tracer_, "item", {predicate}).flag(); }

Values Interpreter::while_loop(const Values& given) {
  Values carried = given[2].list();
  const Values& captured = given[3].list();
  const auto goes_on = [&] { return is_true(run_helper(given[0], carried, captured)[0]); };
  if (!goes_on()) {
    for (Value& value : carried) value = call(tracer_, "clone", {value});
    return carried;
  }
  do {
    carried = run_helper(given[1], carried, captured);
  } while (goes_on());
  return carried;
}

Values Interpreter::over_rows(const Value& helper, Values carry, const Value& rows, const Values& captured) {
  const Shape shape = tracer_[rows.tensor()].ref.shape();
  const std::int64_t count = shape[0].specialized();
  std::vector<Values> columns;
  const auto step = [&](const Value& row) {
    Values arguments = carry;
    arguments.push_back(row);
    const Values results = run_helper(helper, arguments, captured);
    columns.resize(results.size() - carry.size());
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(results[carry.size() + i]);
    return Values(results.begin(), results.begin() + std::ssize(carry));
  };

  if (count > 0) {
    for (std::int64_t row = 0; row < count; ++row)
      carry = step(call(tracer_, "select.int", {rows, {SymInt(0)}, {SymInt(row)}}));
    for (const Values& column : columns) carry.push_back(call(tracer_, "stack", {{column}}));
    return carry;
  }
  // With no step, the helper is traced only for the shapes of its results.
  step(call(tracer_, "new_zeros", {rows, list_of({shape.begin() + 1, shape.end()})}));
  for (Value& value : carry) value = call(tracer_, "clone", {value});
  for (const Values& column : columns) {
    Shape sizes = tracer_[column[0].tensor()].ref.shape();
    sizes.insert(sizes.begin(), 0);
    carry.push_back(call(tracer_, "new_zeros", {column[0], list_of(sizes)}));
  }
  return carry;
}

}  // namespace stridefuzz::engine
