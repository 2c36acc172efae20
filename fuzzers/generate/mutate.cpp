#include <algorithm>
#include <array>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "fuzzers/generate/generate.h"
#include "fuzzers/generate/inputs.h"
#include "fuzzers/generate/surroundings.h"

// A mutation edits the text of a case without regard for its meaning. If eager accepts the result, that one
// run is also its reference. Otherwise the builder takes the statements in again, and drops those that no
// longer make sense.
namespace stridefuzz::fuzzers {
namespace {

constexpr std::size_t kMostCalls = 4;

/// Moves statements of an old block into the builder's.
class Adoption {
 public:
  Adoption(ProgramBuilder& b, const Block& old, std::size_t kept_parameters)
      : b_(b), old_(old), renamed_(old.names.size()) {
    for (std::size_t i = 0; i < kept_parameters; ++i) renamed_[i] = static_cast<Var>(i);
  }

  void take(std::size_t first, std::size_t last) {
    for (const Statement& original : std::span(old_.statements).subspan(first, last - first)) {
      Statement statement = original;
      map_uses(statement, [&](Var var) { return stand_in(var); });
      statement.position = {};
      if (statement.op == "rebind") {  // The builder's parameters are no state.
        if (!original.results.empty()) renamed_[index_of(original.results[0])] = uses_of(statement).back();
        continue;
      }
      const std::vector<Var> results =
          b_.add(std::move(statement), !original.results.empty()).value_or(std::vector<Var>());
      for (std::size_t i = 0; i < std::min(results.size(), original.results.size()); ++i)
        renamed_[index_of(original.results[i])] = results[i];
    }
  }

  void take_returns() {
    for (const Var var : old_.returns) {
      if (const std::optional<Var> kept = renamed_[index_of(var)]) b_.observe({*kept});
    }
  }

 private:
  Var stand_in(Var var) {
    std::optional<Var>& renamed = renamed_[index_of(var)];
    if (!renamed) renamed = b_.tensor();
    return *renamed;
  }

  ProgramBuilder& b_;
  const Block& old_;
  std::vector<std::optional<Var>> renamed_;
};

std::size_t most_statements(const Policy& policy) {
  return 5 * static_cast<std::size_t>(policy.profile.most_recipes);
}

/// `insert` runs somewhere among the statements of `fn`.
ProgramBuilder rebuild(Random& random, const Policy& policy, const Case& old,
                       const std::function<void(ProgramBuilder&)>& insert) {
  ProgramBuilder b(random, policy, old.calls, old.dynamic, old.fn);
  b.may_use_helpers = random.chance(policy.profile.constructs);
  // Cases would otherwise only ever grow.
  const std::size_t count = std::min(old.fn.statements.size(), most_statements(policy));
  const std::size_t middle = random.index(count + 1);
  Adoption adoption(b, old.fn, old.fn.parameters);
  adoption.take(0, middle);
  insert(b);
  adoption.take(middle, count);
  adoption.take_returns();
  return b;
}

/// Ends the case with the steps that came after `old`, or with others.
Case finish_like(const Case& old, ProgramBuilder b) {
  if (b.has_gradients() && b.random.chance(old.after ? 0.3 : 0.15)) {
    add_any_steps_after(b);
  } else if (old.after && b.policy.profile.gradients > 0) {
    b.enter_after();
    Adoption(b, *old.after, old.fn.parameters).take(0, old.after->statements.size());
  }
  Random& random = b.random;
  const Policy& policy = b.policy;
  Case program = std::move(b).finish();
  if (has_constructs(old) && random.chance(0.7)) inherit_surroundings(old, program);
  return completed(random, policy, std::move(program), random.chance(policy.profile.constructs / 2));
}

void drop_statement(Random& random, Case& program) {
  program.fn.statements.erase(program.fn.statements.begin() +
                              random.between(0, std::ssize(program.fn.statements) - 1));
}

void swap_statements(Random& random, Case& program) {
  std::swap(random.pick(program.fn.statements), random.pick(program.fn.statements));
}

void repeat_statement(Random& random, Case& program) {
  program.fn.statements.push_back(Statement(random.pick(program.fn.statements)));
}

/// One of its own operators once more, somewhere else and on other tensors.
void splice_statement(Random& random, Case& program) {
  Block& fn = program.fn;
  Statement statement = random.pick(fn.statements);
  const std::int64_t place = random.between(0, std::ssize(fn.statements));
  std::vector<Var> live;
  for (std::size_t i = 0; i < fn.parameters; ++i) live.push_back(static_cast<Var>(i));
  for (const Statement& earlier : std::span(fn.statements).first(place))
    live.insert(live.end(), earlier.results.begin(), earlier.results.end());
  if (live.empty()) return;
  map_uses(statement, [&](Var var) {
    return std::ranges::count(live, var) > 0 && random.chance(0.5) ? var : random.pick(live);
  });
  for (Var& result : statement.results) result = fn.add_variable("");
  if (!statement.results.empty() && !program.after && fn.returns.size() < kMostReturns)
    fn.returns.push_back(statement.results[0]);
  fn.statements.insert(fn.statements.begin() + place, std::move(statement));
}

void change_argument(Random& random, Case& program) {
  std::vector<Expr*> leaves;
  for_each_expr(random.pick(program.fn.statements), [&](Expr& expr) {
    if (expr.kind == Expr::Kind::Variable || expr.kind == Expr::Kind::Int) leaves.push_back(&expr);
  });
  if (leaves.empty()) return;
  Expr& leaf = *random.pick(leaves);
  if (leaf.kind == Expr::Kind::Variable) {
    leaf = static_cast<Var>(random.index(program.fn.names.size()));
  } else {
    leaf = random.chance(0.5) ? random.between(-1, 3)
                              : std::clamp<std::int64_t>(leaf.integer, -1000, 1000) + random.one_of({-1, 1});
  }
}

void toggle_no_grad(Random& random, Case& program) {
  bool& no_grad = random.pick(program.fn.statements).scope.no_grad;
  no_grad = !no_grad;
}

void change_returns(Random& random, Case& program) {
  if (!program.fn.returns.empty() && random.chance(0.5)) program.fn.returns.erase(program.fn.returns.begin());
  program.fn.returns.push_back(static_cast<Var>(random.index(program.fn.names.size())));
}

/// Another wrapper for a helper, or another number or parameter inside one.
void change_helper(Random& random, Case& program) {
  if (program.fn.helpers.empty()) return change_argument(random, program);
  Statement& statement = random.pick(program.fn.statements);
  if (statement.op == "invoke") {
    statement.annotations = {
        {"as",
         Expr::string(std::string(kWrapperNames[random.between(1, static_cast<int>(Wrapper::CustomOp))]))}};
    return;
  }
  Block& helper = random.pick(program.fn.helpers);
  if (helper.statements.empty() || helper.parameters == 0) return;
  Statement& inner = random.pick(helper.statements);
  if (runs_helpers(inner.op)) return;
  for_each_expr(inner, [&](Expr& expr) {
    if (!random.chance(0.3)) return;
    if (expr.kind == Expr::Kind::Int) expr = random.between(-1, 3);
    if (expr.kind == Expr::Kind::Variable) expr = static_cast<Var>(random.index(helper.parameters));
  });
}

void toggle_dynamic(Random& /*random*/, Case& program) { program.dynamic = !program.dynamic; }

void change_calls(Random& random, Case& program) {
  std::vector<Block>& calls = program.calls;
  InputKinds kinds = input_kinds_of(random.pick(calls));
  if (random.chance(0.5)) kinds = with_other_sizes(random, std::move(kinds));
  Block call = make_call(random.next(), kinds, 0.3);
  if (input_kinds_of(call).size() != kinds.size()) return;  // A user's seed may be too large for a pool.
  if (calls.size() >= kMostCalls || random.chance(0.5))
    calls.erase(calls.begin() + random.between(0, std::ssize(calls) - 1));
  calls.insert(calls.begin() + random.between(0, std::ssize(calls)), std::move(call));
}

void add_nearby_call(Random& random, Case& program) {
  Block call = nearby_call(random, random.pick(program.calls));
  if (program.calls.size() >= kMostCalls) program.calls.pop_back();
  program.calls.push_back(std::move(call));
}

using Edit = std::pair<void (*)(Random&, Case&), double>;
constexpr auto kEdits = std::to_array<Edit>({{drop_statement, 3},
                                             {swap_statements, 1.5},
                                             {repeat_statement, 1},
                                             {change_argument, 4},
                                             {change_helper, 1.5},
                                             {toggle_no_grad, 0.5},
                                             {change_returns, 1.5},
                                             {toggle_dynamic, 1},
                                             {change_calls, 3},
                                             {add_nearby_call, 1.5}});

/// Those that leave the rest of a case as it is. What only takes away is left to the builder.
constexpr auto kLocalEdits = std::to_array<Edit>({{splice_statement, 4},
                                                  {swap_statements, 1.5},
                                                  {change_argument, 4},
                                                  {change_helper, 1.5},
                                                  {toggle_no_grad, 0.5},
                                                  {toggle_dynamic, 0.5},
                                                  {change_calls, 2},
                                                  {add_nearby_call, 1.5}});

/// Without the builder, which would run it in eager two or three times more.
std::optional<Case> edited_locally(Random& random, const Policy& policy, const Case& parent) {
  constexpr int kTries = 3;
  if (policy.profile.local_edits == 0 || parent.fn.statements.empty() ||
      parent.fn.statements.size() >= most_statements(policy) || !random.chance(policy.profile.local_edits))
    return std::nullopt;
  const Case plain = with_plain_calls(parent);
  for (int tries = 0; tries < kTries; ++tries) {
    Case program = plain;
    random.pick(kLocalEdits, &Edit::second).first(random, program);
    if (!program.dynamic) program.symbols = Symbols::All;
    if (program == plain || !renumber(program.fn)) continue;
    give_plain_names(program);
    if (is_valid(program)) return program;
  }
  return std::nullopt;
}

bool can_be_rebuilt(const Policy& policy, const Case& program) {
  return !program.fn.statements.empty() && std::ranges::all_of(program.calls, [&](const Block& call) {
    const InputKinds kinds = input_kinds_of(call);
    return !kinds.empty() && std::ranges::all_of(kinds, [&](const InputKind& kind) {
      return policy.allows(kind.dtype) &&
             (policy.profile.gradients > 0 || kind.history == InputKind::History::None);
    });
  });
}

Case derived_from(Random& random, const Policy& policy, const Case& parent,
                  const std::function<ProgramBuilder(const Case& plain)>& write_fn) {
  const Case plain = with_plain_calls(parent);
  if (!can_be_rebuilt(policy, plain)) return generate_case(random, policy);
  return or_a_new_case(random, policy, [&] {
    return finish_like(plain, with_working_backward([&] { return write_fn(plain); }));
  });
}

}  // namespace

Case mutate_case(Random& random, const Policy& policy, const Case& parent) {
  if (std::optional<Case> edited = edited_locally(random, policy, parent)) return std::move(*edited);
  return derived_from(random, policy, parent, [&](Case edited) {
    const bool inserts = random.chance(0.4);
    for (std::int64_t edits = random.between(0, 1) + (inserts ? 0 : 1);
         edits > 0 && !edited.fn.statements.empty(); --edits) {
      random.pick(kEdits, &Edit::second).first(random, edited);
    }
    return rebuild(random, policy, edited, [&](ProgramBuilder& b) {
      if (inserts || edited.fn.statements.empty()) add_any_recipe(b);
    });
  });
}

Case cross_cases(Random& random, const Policy& policy, const Case& parent, const Case& donor) {
  return derived_from(random, policy, parent, [&](const Case& plain) {
    return rebuild(random, policy, plain, [&](ProgramBuilder& b) {
      const std::size_t first = random.index(donor.fn.statements.size());
      Adoption adoption(b, donor.fn, 0);
      adoption.take(first, std::min(donor.fn.statements.size(), first + 2 + random.index(5)));
      adoption.take_returns();
    });
  });
}

}  // namespace stridefuzz::fuzzers
