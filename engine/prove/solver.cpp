#include "engine/prove/solver.h"

#include <cmath>

namespace stridefuzz::engine {
namespace {

// Z3's own count of steps, which unlike a time is the same in every run. With symbolic sizes a question is
// nonlinear, and one that is not answered soon seldom is at all.
constexpr unsigned kStepsForAllSizes = 150'000;
constexpr unsigned kStepsForConcreteSizes = 1'500'000;
constexpr std::int64_t kLargestFact = std::int64_t{1} << 44;

}  // namespace

Solver::Solver(z3::context& z3, const Compilation& compiled, Guards guards, std::set<int> pinned)
    : context(z3),
      shapes_(compiled.shapes),
      guards_(guards),
      pinned_(std::move(pinned)),
      premises_(z3),
      model_(z3) {
  for (int id = 0; id < std::ssize(shapes_.atoms()); ++id) {
    const Shapes::Atom& symbol = shapes_.atoms()[id];
    if (symbol.fact)
      assume(atom(id) >= context.int_val(symbol.minimum.value_or(0)) &&
             atom(id) <= context.int_val(kLargestFact));
  }
  for (const TensorState& input : compiled.analysis.entry) {
    const Layout& layout = input.ref.layout;
    if (input.ref.storage == kNone || std::ranges::count(layout.sizes, 0, &SymInt::hint) > 0) continue;
    SymInt end = layout.offset + 1;
    for (int dim = 0; dim < layout.rank(); ++dim) end = end + (layout.sizes[dim] - 1) * layout.strides[dim];
    assume(integer(end * element_size(input.ref.dtype)) <=
           integer(compiled.analysis.expected_facts[input.ref.storage]));
  }
  if (guards == Guards::Open) return;
  for (const Condition& guard : shapes_.guards()) assume(holds(guard));
}

z3::expr Solver::atom(int id) {
  if (const auto known = atoms_.find(id); known != atoms_.end()) return known->second;
  const Shapes::Atom& atom = shapes_.atoms()[id];
  z3::expr value = context.int_const(fmt::format("s{}", id).c_str());
  if (pinned_.contains(id)) {
    value = context.int_val(atom.self.hint());
  } else if (atom.replacement && guards_ == Guards::Assumed) {
    value = integer(*atom.replacement);
  } else if (!atom.fact) {
    const z3::expr dividend = integer(atom.dividend);
    const z3::expr divisor = integer(atom.divisor);
    value =
        z3::ite(divisor > 0, dividend / divisor, -dividend / -divisor);  // Z3 rounds down only above zero.
  }
  return atoms_.emplace(id, value.simplify()).first->second;
}

z3::expr Solver::integer(SymInt value) {
  if (value.is_constant()) return context.int_val(value.hint());
  z3::expr sum = context.int_val(0);
  for (const Term& term : value.polynomial()->terms) {
    z3::expr product = context.int_val(term.coefficient);
    for (const int factor : shapes_.factors_of(term)) product = product * atom(factor);
    sum = sum + product;
  }
  return sum.simplify();
}

z3::expr Solver::holds(const Condition& condition) {
  using Test = Condition::Test;
  const z3::expr value = integer(condition.value);
  return condition.test == Test::Zero      ? value == 0
         : condition.test == Test::NotZero ? value != 0
                                           : value >= 0;
}

z3::check_result Solver::find(const z3::expr& formula) {
  const z3::expr simple = formula.simplify();
  if (simple.is_false()) return z3::unsat;
  z3::solver solver(context, z3::solver::simple());
  solver.set("rlimit", pinned_.empty() ? kStepsForAllSizes : kStepsForConcreteSizes);
  solver.set("arith.nl.nra", false);  // It can run for minutes without counting a step.
  solver.add(z3::mk_and(premises_) && simple);
  const z3::check_result result = solver.check();
  if (result == z3::sat) model_ = solver.get_model();
  return result;
}

std::int64_t Solver::value_in_model(const z3::expr& value) const {
  return model_.eval(value, true).get_numeral_int64();
}

Answer Solver::look_for(const z3::expr& fault, std::string detail, double slack) {
  const z3::check_result result = find(fault);
  if (result == z3::unsat) return {Answer::Result::Proved, !pinned_.empty()};
  if (result == z3::unknown) return {.detail = "the solver ran out of steps"};

  std::map<std::size_t, z3::expr> facts;
  z3::expr total = context.int_val(0);
  for (int id = 0; id < std::ssize(shapes_.atoms()); ++id) {
    if (const std::optional<std::size_t> fact = shapes_.atoms()[id].fact)
      total = total + facts.emplace(*fact, atom(id)).first->second;
  }
  Answer answer{Answer::Result::Counterexample, !pinned_.empty(), std::move(detail), {}, true};
  for (double too_small = 1;;) {
    const auto found = static_cast<double>(value_in_model(total));
    if (found <= std::max(too_small * slack, too_small + 1)) break;
    const auto bound = static_cast<std::int64_t>(std::max(std::sqrt(too_small * found), too_small + 1));
    const z3::check_result smaller = find(fault && total <= context.int_val(bound));
    if (smaller != z3::sat) too_small = static_cast<double>(bound);
    answer.is_smallest &= smaller != z3::unknown;
  }
  answer.facts.resize(facts.empty() ? 0 : facts.rbegin()->first + 1);
  for (const auto& [fact, value] : facts) answer.facts[fact] = value_in_model(value);
  return answer;
}

void collect_symbols(const Shapes& shapes, SymInt value, std::set<int>& symbols) {
  if (value.is_constant()) return;
  for (const Term& term : value.polynomial()->terms) {
    for (const int id : shapes.factors_of(term)) {
      const Shapes::Atom& atom = shapes.atoms()[id];
      if (atom.fact) symbols.insert(id);
      for (const SymInt part : {atom.dividend, atom.divisor, atom.replacement.value_or(0)})
        collect_symbols(shapes, part, symbols);
    }
  }
}

}  // namespace stridefuzz::engine
