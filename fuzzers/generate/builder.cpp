#include "fuzzers/generate/builder.h"

#include <algorithm>
#include <utility>

#include "corpus/format/edit.h"
#include "corpus/format/print.h"
#include "fuzzers/generate/forms.h"
#include "oracle/eager/schema.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {

ProgramBuilder::ProgramBuilder(Random& source, const Policy& rules, std::vector<Block> calls, bool dynamic,
                               const Block& like)
    : random(source),
      policy(rules),
      may_round(source.chance(rules.filter.preferred_operators.empty() ? rules.inexact : 0.3)),
      program_{.dynamic = dynamic, .calls = std::move(calls)},
      python_share_(rules.profile.spelling == Spelling::Python ? source.one_of({0.0, 0.5, 1.0}) : 0) {
  program_.fn.parameters = program_.calls[0].returns.size();
  program_.fn.names.resize(program_.fn.parameters);
  program_.fn.helpers = like.helpers;
  for (std::size_t i = 0; i < like.passing.size(); ++i) {
    if (like.passing[i] == Passing::Number) set_passing(program_.fn, i, Passing::Number);
  }
  start_over();
  note_variables();
  if (tensors_.empty()) throw Unrepeatable("fn takes no tensor");
  has_gradients_ = std::ranges::any_of(tensors_, [&](Var input) { return (*this)[input].requires_grad; });
}

/// A statement that fails may have done half of its work, so the rehearsals begin again.
void ProgramBuilder::start_over() {
  rehearsals_.clear();
  known_.clear();
  for (const Block& call : program_.calls) {
    oracle::Rehearsal& rehearsal = rehearsals_.emplace_back();
    if (!rehearsal.execute(call))
      throw Error("eager rejects a call that the generator made:\n{}", print_case({.calls = {call}}));
    if (!rehearsal.enter_fn(call.returns, program_.fn) || !rehearsal.execute(program_.fn))
      throw Unrepeatable("fn does not repeat");
    if (!program_.after) continue;
    rehearsal.enter_after(program_.fn.returns);
    if (!rehearsal.execute(*program_.after)) throw Unrepeatable("after does not repeat");
  }
}

void ProgramBuilder::note_variables() {
  tensors_.clear();
  for (std::size_t i = 0; i < block().parameters; ++i) {
    if (block().passing_of(i) != Passing::Number) tensors_.push_back(static_cast<Var>(i));
  }
}

Spelling ProgramBuilder::any_spelling() {
  using enum Spelling;
  return random.chance(python_share_) ? random.one_of({Python, Python, Shorthand, Function}) : Aten;
}

Var ProgramBuilder::input() {
  if (focus && index_of(*focus) < block().parameters && random.chance(0.6)) return *focus;
  const auto inputs =
      std::ranges::count_if(tensors_, [&](Var var) { return index_of(var) < block().parameters; });
  return tensors_[random.index(inputs)];
}

std::string_view ProgramBuilder::objection_to_results(const oracle::Rehearsal& rehearsal,
                                                      std::size_t results) {
  constexpr int kMostDims = 6;
  if (rehearsal.depends_on_layout() && !policy.profile.may_depend_on_layout)
    return format_as(oracle::InvalidCode::Layout);
  for (std::size_t i = 0; i < results; ++i) {
    const std::optional<TensorInfo> made = rehearsal.tensor(static_cast<Var>(block().names.size() + i));
    if (made && (made->elements() > most_elements || made->rank() > kMostDims)) return "too-large";
    if (made && !policy.allows(made->dtype)) return "filtered";
  }
  return "";
}

ProgramBuilder::Trial ProgramBuilder::rehearse(const Statement& statement, bool keep) {
  if (!policy.allows(statement.op)) return {.objection = "filtered"};
  const oracle::Schema* schema = oracle::find_schema(statement.op);
  bool left_traces = schema == nullptr || !schema->is_pure() || oracle::uses_autograd(statement.op);
  std::optional<std::size_t> results;
  for (oracle::Rehearsal& rehearsal : rehearsals_) {
    const bool had_rounded = rehearsal.has_rounded();
    const bool had_wide_bounds = rehearsal.has_wide_bounds();
    const std::optional<std::size_t> count = rehearsal.execute(statement, keep, block().helpers);
    if (!count) return {0, format_as(rehearsal.invalid_code()), left_traces};
    left_traces = true;
    if (keep && results && count != results) return {0, "results-vary", true};
    if (rehearsal.has_rounded() && !had_rounded && !may_round) return {0, "rounds", true};
    if (rehearsal.has_wide_bounds() && !had_wide_bounds) return {0, "wide-bounds", true};
    if (const std::string_view objection = objection_to_results(rehearsal, keep ? *count : 0);
        !objection.empty())
      return {0, objection, true};
    results = count;
  }
  return {results.value_or(0), "", left_traces};
}

std::optional<std::vector<Var>> ProgramBuilder::add(Statement statement, bool keep) {
  const auto [count, objection, left_traces] = rehearse(statement, keep);
  if (!objection.empty()) {
    ++(*policy.dropped)[objection];
    if (left_traces) start_over();
    return std::nullopt;
  }
  if (!oracle::find_schema(statement.op)->is_pure() || !keep) known_.clear();
  if (runs_helpers(statement.op) && any_spelling() == Spelling::Shorthand)
    statement.spelling = Spelling::Shorthand;
  statement.results.clear();
  for (std::size_t i = 0; keep && i < count; ++i) {
    statement.results.push_back(block().add_variable(""));
    if (is_tensor(statement.results.back())) tensors_.push_back(statement.results.back());
  }
  return block().statements.emplace_back(std::move(statement)).results;
}

Var ProgramBuilder::op(std::string name, std::vector<Expr> arguments, std::vector<Keyword> keywords) {
  const Statement statement{std::move(name), std::move(arguments), std::move(keywords), {},
                            scope,           any_spelling()};
  if (const auto results = add(statement, true); results && !results->empty()) return random.pick(*results);
  for (const Var var : uses_of(statement)) {
    if (is_tensor(var)) return var;
  }
  return tensor();
}

bool ProgramBuilder::change(Var subject, std::string name, std::vector<Expr> arguments,
                            std::vector<Keyword> keywords) {
  Statement statement{std::move(name), std::move(arguments), std::move(keywords), {}, scope, any_spelling()};
  // Python's set_ insists on one dtype.
  if (statement.name() == "set_" && std::ranges::any_of(uses_of(statement), [&](Var var) {
        return is_tensor(var) && (*this)[var].dtype != (*this)[subject].dtype;
      }))
    statement.spelling = Spelling::Aten;
  const bool has_no_derivative = statement.name() == "set_" || statement.keyword("out") != nullptr ||
                                 statement.op.starts_with("_fused_") || statement.op == "_foreach_copy_";
  if (has_gradients_ && (has_no_derivative || !(*this)[subject].is_writable_in_grad_mode))
    statement.scope.no_grad = true;
  return add(std::move(statement), random.chance(0.05)).has_value();
}

Var ProgramBuilder::any(Role role, Var subject) {
  constexpr int kTries = 3;
  for (int tries = 0; tries < kTries; ++tries) {
    const TensorInfo& seen = (*this)[subject];
    const Form& form = random.pick(forms_of(role), [&](const Form& option) {
      return option.suits(seen, may_round) ? option.weight : 0;
    });
    if (const std::optional<Var> result = apply(role, form, subject)) return *result;
  }
  return subject;
}

Var ProgramBuilder::any_of(std::string_view names, Var subject) {
  constexpr int kTries = 3;
  const std::vector<std::string_view> each = split(names, " ");
  for (int tries = 0; tries < kTries; ++tries) {
    const std::string_view name = random.pick(each);
    std::vector<std::pair<Role, const Form*>> forms;
    for (const Role role : {Role::View, Role::Relayout, Role::Compute, Role::Write, Role::Factory}) {
      for (const Form& form : forms_of(role)) {
        if (form.op == name ||
            (form.op.starts_with(name) && form.op[name.size()] == '.' && !form.op.ends_with("out")))
          forms.emplace_back(role, &form);
      }
    }
    if (forms.empty()) throw Error("the generator has no form of {}", name);
    const auto [role, form] = random.pick(forms, [](const auto& option) { return option.second->weight; });
    if (const std::optional<Var> result = apply(role, *form, subject)) return *result;
  }
  return subject;
}

std::optional<Var> ProgramBuilder::apply(Role role, const Form& form, Var subject) {
  if (!form.suits((*this)[subject], may_round) || !policy.allows(form.op)) return std::nullopt;
  auto [arguments, keywords] = form.call(*this, subject);
  if (role == Role::Write || role == Role::Relayout)
    return change(subject, form.op, std::move(arguments), std::move(keywords)) ? std::optional(subject)
                                                                               : std::nullopt;
  const std::size_t before = block().names.size();
  const Var result = op(form.op, std::move(arguments), std::move(keywords));
  return index_of(result) >= before ? std::optional(result) : std::nullopt;
}

Var ProgramBuilder::repeat_latest(Var from, Var to) {
  if (program_.after || program_.fn.statements.empty()) return to;
  Statement statement = program_.fn.statements.back();
  map_uses(statement, [&](Var var) { return var == from ? to : var; });
  const std::vector<Var> results = add(std::move(statement), true).value_or(std::vector<Var>());
  return !results.empty() && is_tensor(results[0]) ? results[0] : to;
}

void ProgramBuilder::without_grad(const std::function<void()>& steps, std::vector<Var> preserved) {
  const Scope outer = std::exchange(scope, {true, std::move(preserved)});
  steps();
  scope = outer;
}

Block ProgramBuilder::outline(std::vector<Var>& operands, Results results,
                              const std::function<std::vector<Var>()>& steps) {
  Block& fn = program_.fn;
  const std::size_t first = fn.statements.size();
  const std::vector<Var> outer = tensors_;
  const std::vector<Var> returns = std::exchange(fn.returns, {});
  ++outlining_depth_;
  std::vector<Var> made = steps();
  --outlining_depth_;
  if (made.empty()) made = fn.returns;
  std::vector<Var> seen = outer;
  for (Var& result : made) {
    const auto aliases = [&](Var other) { return (*this)[other].storage == (*this)[result].storage; };
    if (results == Results::Unaliased && ((*this)[result].is_view || std::ranges::any_of(seen, aliases)))
      result = op("clone", {result});
    seen.push_back(result);
  }

  Block helper = stridefuzz::outline(fn, first, operands, made);
  fn.returns = returns;
  tensors_ = outer;
  start_over();
  return helper;
}

Expr ProgramBuilder::define(Block helper, std::size_t parameters) {
  while (helper.parameters < parameters) insert_parameter(helper, helper.parameters);
  // No helper that was taken over can have this name. `finish` gives them all plain ones.
  helper.helper_name = fmt::format("new {}", program_.fn.helpers.size());
  return Expr::word(program_.fn.helpers.emplace_back(std::move(helper)).helper_name);
}

const TensorInfo& ProgramBuilder::info(Var var, std::size_t call) {
  const auto [entry, added] = known_.try_emplace({var, call});
  if (added) entry->second = rehearsals_[call].tensor(var).value_or(TensorInfo());
  return entry->second;
}

bool ProgramBuilder::in_every_call(Var a, Var b, bool (*holds)(const TensorInfo&, const TensorInfo&)) {
  for (std::size_t call = 0; call < rehearsals_.size(); ++call) {
    if (!holds(info(a, call), info(b, call))) return false;
  }
  return true;
}

std::int64_t ProgramBuilder::smallest_size(Var var, int dim) {
  std::int64_t smallest = INT32_MAX;
  for (std::size_t call = 0; call < rehearsals_.size(); ++call) {
    const TensorInfo& seen = info(var, call);
    smallest = std::min(smallest, dim < seen.rank() ? seen.sizes[dim] : 1);
  }
  return smallest;
}

Expr ProgramBuilder::size(Var var, int dim) {
  const std::int64_t smallest = smallest_size(var, dim);
  bool varies = false;
  for (std::size_t call = 0; call < rehearsals_.size(); ++call) {
    const TensorInfo& seen = info(var, call);
    varies = varies || (dim < seen.rank() && seen.sizes[dim] != smallest);
  }
  if (!varies && !(program_.dynamic && random.chance(0.5))) return smallest;
  const Var read = op("sym_size.int", {var, dim});
  return is_tensor(read) ? Expr(smallest) : Expr(read);
}

Expr ProgramBuilder::sizes(Var var) {
  std::vector<Expr> items((*this)[var].rank());
  for (int dim = 0; dim < std::ssize(items); ++dim) items[dim] = size(var, dim);
  return Expr::list(std::move(items));
}

Var ProgramBuilder::tensor() {
  if (focus && std::ranges::count(tensors_, *focus) > 0 && random.chance(0.8)) return *focus;
  return tensors_[std::max(random.index(tensors_.size()),
                           random.chance(0.5) ? random.index(tensors_.size()) : 0)];
}

std::optional<Var> ProgramBuilder::tensor_where(const std::function<bool(Var)>& fits) {
  std::vector<Var> candidates = tensors_;
  random.shuffle(candidates);
  const auto found = std::ranges::find_if(candidates, fits);
  return found == candidates.end() ? std::nullopt : std::optional(*found);
}

std::optional<Var> ProgramBuilder::output() {
  if (program_.fn.returns.empty()) return std::nullopt;
  return static_cast<Var>(program_.fn.parameters + random.index(program_.fn.returns.size()));
}

void ProgramBuilder::observe(std::initializer_list<Var> vars) {
  std::vector<Var>& returns = block().returns;
  for (const Var var : vars) {
    // An input is observed anyway, and a repeat shows little.
    const bool seen = index_of(var) < block().parameters || std::ranges::count(returns, var) > 0;
    if (!is_tensor(var) || (seen && !random.chance(0.2))) continue;
    if (returns.size() < kMostReturns) {
      returns.push_back(var);
    } else {
      random.pick(returns) = var;
    }
  }
}

bool ProgramBuilder::backward_runs() {
  return std::ranges::all_of(rehearsals_, [&](oracle::Rehearsal& rehearsal) {
    return rehearsal.backward_runs(program_.fn.returns);
  });
}

void ProgramBuilder::enter_after() {
  focus.reset();
  const std::size_t parameters = program_.fn.parameters + program_.fn.returns.size();
  program_.after = Block{std::vector<std::string>(parameters), parameters};
  for (oracle::Rehearsal& rehearsal : rehearsals_) rehearsal.enter_after(program_.fn.returns);
  known_.clear();
  note_variables();
}

Case ProgramBuilder::finish() && {
  if (program_.after && program_.after->statements.empty()) program_.after.reset();
  drop_unused_helpers(program_.fn);
  give_plain_names(program_);
  return std::move(program_);
}

}  // namespace stridefuzz::fuzzers
