#pragma once

#include <z3++.h>

#include <set>

#include "engine/prove/prover.h"

namespace stridefuzz::engine {

/// A proof is past what can be encoded. The answer is then "unknown".
struct GiveUp {
  std::string reason;
};

/// The symbols of a compilation as Z3's integers, and what every valid call satisfies.
class Solver {
 public:
  /// With `Guards::Open`, a question says itself which guards hold.
  enum class Guards : std::uint8_t { Assumed, Open };

  /// The atoms in `pinned` stand for their hints.
  Solver(z3::context& z3, const Compilation& compiled, Guards guards, std::set<int> pinned = {});

  z3::expr integer(SymInt value);
  z3::expr holds(const Condition& condition);
  z3::expr fresh() { return {context, Z3_mk_fresh_const(context, "i", context.int_sort())}; }
  void assume(const z3::expr& premise) { premises_.push_back(premise); }

  /// Whether no valid call satisfies it. False if the solver's steps run out.
  bool rules_out(const z3::expr& formula) { return find(formula) == z3::unsat; }
  bool allows(const z3::expr& formula) { return find(formula) == z3::sat; }
  /// "Proved" if no valid call satisfies `fault`. A counterexample is at most `slack` times as large as the
  /// smallest, as far as the steps go.
  Answer look_for(const z3::expr& fault, std::string detail, double slack = 1);

  z3::context& context;

 private:
  z3::expr atom(int id);
  z3::check_result find(const z3::expr& formula);
  std::int64_t value_in_model(const z3::expr& value) const;

  const Shapes& shapes_;
  Guards guards_;
  std::set<int> pinned_;
  std::map<int, z3::expr> atoms_;
  z3::expr_vector premises_;
  z3::model model_;
};

/// Adds the symbols that `value` depends on.
void collect_symbols(const Shapes& shapes, SymInt value, std::set<int>& symbols);

}  // namespace stridefuzz::engine
