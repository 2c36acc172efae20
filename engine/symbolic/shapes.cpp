#include "engine/symbolic/shapes.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

constexpr std::size_t kMostTerms = 1 << 16;
constexpr std::size_t kHighestDegree = 64;

std::vector<Term> terms_of(SymInt value) {
  if (!value.is_constant()) return {value.polynomial()->terms.begin(), value.polynomial()->terms.end()};
  return {Term{0, value.hint()}};
}

}  // namespace

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) throw Refusal("arithmetic on sizes overflows 64 bits");
  return a;
}

std::int64_t checked_subtract(std::int64_t a, std::int64_t b) {
  if (__builtin_sub_overflow(a, b, &a)) throw Refusal("arithmetic on sizes overflows 64 bits");
  return a;
}

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) throw Refusal("arithmetic on sizes overflows 64 bits");
  return a;
}

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Shapes::Shapes() { intern(Monomial{}); }

SymInt Shapes::symbol(std::string name, std::size_t fact, std::int64_t hint, std::int64_t minimum) {
  return add_atom({.name = std::move(name), .fact = fact, .minimum = minimum}, hint);
}

SymInt Shapes::add_atom(Atom atom, std::int64_t hint) {
  if (atom.fact) {
    atom_of_fact_.resize(std::max(atom_of_fact_.size(), *atom.fact + 1));
    atom_of_fact_[*atom.fact] = atoms_.size();
  } else {
    quotient_atoms_.push_back(atoms_.size());
  }
  atom.self = intern({Term{intern(Monomial{static_cast<int>(atoms_.size())}), 1}}, hint);
  return atoms_.emplace_back(std::move(atom)).self;
}

int Shapes::intern(Monomial monomial) {
  const auto [entry, added] = monomial_ids_.try_emplace(std::move(monomial), monomials_.size());
  if (added) monomials_.push_back(&entry->first);
  return entry->second;
}

SymInt Shapes::intern(std::vector<Term> terms, std::int64_t hint) {
  std::ranges::sort(terms);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    if (terms[i].monomial != terms[i - 1].monomial) continue;
    terms[i].coefficient = checked_add(terms[i].coefficient, terms[i - 1].coefficient);
    terms[i - 1].coefficient = 0;
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  if (terms.empty() || terms.back().monomial == 0) return hint;

  const auto [entry, added] = polynomials_.try_emplace(std::move(terms));
  const SymInt value(&entry->second, hint);
  if (added) entry->second = {.owner = this, .terms = entry->first, .simplified = value};
  return value;
}

SymInt Shapes::add_multiple(SymInt a, SymInt b, std::int64_t sign) {
  if (a.polynomial() == b.polynomial() && sign == -1) return 0;  // Most comparisons end here.
  std::vector<Term> terms = terms_of(a);
  for (const Term& term : terms_of(b))
    terms.push_back({term.monomial, checked_multiply(term.coefficient, sign)});
  return intern(std::move(terms),
                sign == -1 ? checked_subtract(a.hint(), b.hint()) : checked_add(a.hint(), b.hint()));
}

SymInt Shapes::multiply(SymInt a, SymInt b) {
  const std::vector<Term> left = terms_of(a);
  const std::vector<Term> right = terms_of(b);
  std::vector<Term> terms;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Monomial product;
      std::ranges::merge(*monomials_[x.monomial], *monomials_[y.monomial], std::back_inserter(product));
      if (terms.size() > kMostTerms || product.size() > kHighestDegree) {
        throw Refusal("an expression of sizes is too large");
      }
      terms.push_back({intern(std::move(product)), checked_multiply(x.coefficient, y.coefficient)});
    }
  }
  return intern(std::move(terms), checked_multiply(a.hint(), b.hint()));
}

SymInt Shapes::divide(SymInt a, SymInt b) {
  a = simplify(a);
  b = simplify(b);
  if (a.is_constant() && b.is_constant()) return floor_divide(a.hint(), b.hint());
  if (!b.is_constant() || b.hint() < 0) {
    const std::optional<SymInt> exact = divide_exactly(a, b);
    return exact ? *exact : quotient(a, b);
  }
  // (b*whole + rest) // b is whole + rest // b.
  SymInt whole = 0;
  for (const Term& term : terms_of(a)) {
    if (term.monomial != 0 && term.coefficient % b.hint() != 0) continue;
    SymInt part = floor_divide(term.coefficient, b.hint());
    for (const int atom : *monomials_[term.monomial]) part = part * atoms_[atom].self;
    whole = whole + part;
  }
  const SymInt rest = a - whole * b;
  return rest.is_constant() ? whole : whole + quotient(rest, b);
}

/// Succeeds when `b` is `a`, or a single term that divides every term of `a`.
std::optional<SymInt> Shapes::divide_exactly(SymInt a, SymInt b) {
  if (identical(a, 0)) return 0;
  if (identical(a, b)) return 1;
  const std::vector<Term> divisor = terms_of(b);
  if (divisor.size() != 1) return std::nullopt;
  const Monomial& factors = *monomials_[divisor[0].monomial];

  std::vector<Term> terms = terms_of(a);
  for (Term& term : terms) {
    const Monomial& atoms = *monomials_[term.monomial];
    const std::int64_t coefficient = floor_divide(term.coefficient, divisor[0].coefficient);
    if (checked_multiply(coefficient, divisor[0].coefficient) != term.coefficient ||
        !std::ranges::includes(atoms, factors)) {
      return std::nullopt;
    }
    Monomial rest;
    std::ranges::set_difference(atoms, factors, std::back_inserter(rest));
    term = {intern(std::move(rest)), coefficient};
  }
  return intern(std::move(terms), floor_divide(a.hint(), b.hint()));
}

SymInt Shapes::quotient(SymInt dividend, SymInt divisor) {
  const auto [entry, added] = quotients_.try_emplace({terms_of(dividend), terms_of(divisor)});
  if (!added) return entry->second;
  Atom atom{.dividend = dividend, .divisor = divisor};
  const std::int64_t least = lower_bound(dividend).value_or(-1);
  if (least >= 0 && lower_bound(divisor).value_or(0) > 0)
    atom.minimum = divisor.is_constant() ? least / divisor.hint() : 0;
  return entry->second = add_atom(std::move(atom), floor_divide(dividend.hint(), divisor.hint()));
}

SymInt Shapes::simplify(SymInt value) {
  if (value.is_constant()) return value;
  const Polynomial& polynomial = *value.polynomial();
  if (polynomial.simplified_at == eliminated_) return polynomial.simplified;

  SymInt sum = 0;
  for (const Term& term : polynomial.terms) {
    SymInt product = term.coefficient;
    for (const int id : *monomials_[term.monomial]) {
      if (const std::optional<SymInt> replacement = atoms_[id].replacement) {
        product = product * simplify(*replacement);
      } else {
        product =
            product * (atoms_[id].fact ? atoms_[id].self : divide(atoms_[id].dividend, atoms_[id].divisor));
      }
    }
    sum = sum + product;
  }
  polynomial.simplified_at = eliminated_;
  return polynomial.simplified = sum;
}

std::optional<std::int64_t> Shapes::lower_bound(SymInt value) const {
  if (value.is_constant()) return value.hint();
  std::int64_t sum = 0;
  for (const Term& term : value.polynomial()->terms) {
    if (term.monomial != 0 && term.coefficient < 0) return std::nullopt;
    std::int64_t product = term.coefficient;
    for (const int atom : *monomials_[term.monomial]) {
      const std::optional<std::int64_t> minimum = atoms_[atom].minimum;
      if (!minimum) return std::nullopt;
      product = checked_multiply(product, *minimum);
    }
    sum = checked_add(sum, product);
  }
  return sum;
}

void Shapes::guard(Condition condition) {
  using Test = Condition::Test;
  const SymInt value = condition.value = simplify(condition.value);
  const int bit = 1 << static_cast<int>(condition.test);
  if (value.is_constant() || (value.polynomial()->guarded_tests & bit) != 0) return;
  value.polynomial()->guarded_tests |= bit;
  if (condition.test == Test::NotNegative && lower_bound(value).value_or(-1) >= 0) return;
  if (condition.test == Test::NotZero && lower_bound(value.hint() > 0 ? value : -value).value_or(0) > 0)
    return;
  guards_.push_back(condition);
  if (condition.test == Test::Zero) eliminate_symbol(value);
}

bool Shapes::mentions(std::span<const Term> terms, int atom) const {
  return std::ranges::any_of(terms, [&](const Term& term) {
    return std::ranges::any_of(*monomials_[term.monomial], [&](int id) {
      return id == atom || (!atoms_[id].fact && (mentions(terms_of(atoms_[id].dividend), atom) ||
                                                 mentions(terms_of(atoms_[id].divisor), atom)));
    });
  });
}

/// Solves `zero == 0` for its newest symbol that stands alone, so that equal sizes look equal.
void Shapes::eliminate_symbol(SymInt zero) {
  for (const Term& term : std::views::reverse(zero.polynomial()->terms)) {
    const Monomial& monomial = *monomials_[term.monomial];
    if (monomial.size() != 1 || !atoms_[monomial[0]].fact || std::abs(term.coefficient) != 1) continue;
    const SymInt solution = atoms_[monomial[0]].self - zero * term.coefficient;
    if (mentions(terms_of(solution), monomial[0])) continue;
    atoms_[monomial[0]].replacement = solution;
    ++eliminated_;
    return;
  }
}

std::string Shapes::print(SymInt value) const {
  const auto bracketed = [](SymInt part) {
    const std::string text = format_as(part);
    return text.find_first_of(" *") == std::string::npos ? text : "(" + text + ")";
  };
  std::vector<Term> terms = terms_of(value);
  if (terms[0].monomial == 0) std::ranges::rotate(terms, terms.begin() + 1);

  std::string text;
  for (const Term& term : terms) {
    const std::int64_t size = std::abs(term.coefficient);
    std::string product = size != 1 || term.monomial == 0 ? std::to_string(size) : "";
    for (const int id : *monomials_[term.monomial]) {
      const Atom& atom = atoms_[id];
      if (!product.empty()) product += "*";
      product +=
          atom.fact ? atom.name : fmt::format("({}//{})", bracketed(atom.dividend), bracketed(atom.divisor));
    }
    if (!text.empty()) text += term.coefficient < 0 ? " - " : " + ";
    if (text.empty() && term.coefficient < 0) text = "-";
    text += product;
  }
  return text;
}

Valuation::Valuation(const Shapes& shapes, std::span<const std::int64_t> facts) : shapes_(&shapes) {
  atoms_.reserve(shapes.atoms_.size());
  for (const Shapes::Atom& atom : shapes.atoms_)
    atoms_.push_back(atom.fact ? facts[*atom.fact] : quotient_of(atom));
}

std::int64_t Valuation::quotient_of(const Shapes::Atom& atom) const {
  const std::int64_t divisor = (*this)(atom.divisor);  // A zero fails the guard that division left.
  return divisor == 0 ? 0 : floor_divide((*this)(atom.dividend), divisor);
}

bool Valuation::satisfies_guards(std::size_t count) const {
  for (std::size_t i = 0; i < atoms_.size(); ++i) {
    const Shapes::Atom& atom = shapes_->atoms_[i];
    if (atom.fact && atoms_[i] < atom.minimum) return false;
  }
  return first_guards_hold(count);
}

bool Valuation::first_guards_hold(std::size_t count) const {
  return std::ranges::all_of(std::span(shapes_->guards_).first(count),
                             [&](const Condition& guard) { return guard.holds_for((*this)(guard.value)); });
}

std::int64_t Valuation::operator()(SymInt value) const {
  if (value.is_constant()) return value.hint();
  std::int64_t sum = 0;
  for (const Term& term : value.polynomial()->terms) {
    std::int64_t product = term.coefficient;
    for (const int atom : *shapes_->monomials_[term.monomial])
      product = checked_multiply(product, atoms_[atom]);
    sum = checked_add(sum, product);
  }
  return sum;
}

bool Valuation::settle() {
  for (const std::size_t atom : shapes_->quotient_atoms_) atoms_[atom] = quotient_of(shapes_->atoms_[atom]);
  return first_guards_hold(shapes_->guards_.size());
}

}  // namespace stridefuzz::engine
