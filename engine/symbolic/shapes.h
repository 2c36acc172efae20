#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/symbolic/sym_int.h"

namespace stridefuzz::engine {

class Shapes;

std::int64_t checked_add(std::int64_t a, std::int64_t b);
std::int64_t checked_subtract(std::int64_t a, std::int64_t b);
std::int64_t checked_multiply(std::int64_t a, std::int64_t b);
std::int64_t floor_divide(std::int64_t a, std::int64_t b);

struct Term {
  int monomial;  // Monomial 0 is the empty product, so its term is the constant.
  std::int64_t coefficient;
  auto operator<=>(const Term&) const = default;
};

struct TermsHash {
  std::size_t operator()(const std::vector<Term>& terms) const {
    std::size_t hash = 0;
    for (const Term& term : terms) hash = (hash * 1009 + term.monomial) * 1009 + term.coefficient;
    return hash;
  }
};

/// A sum of products of atoms, in a canonical form that is stored once: equal sums are one object.
struct Polynomial {
  Shapes* owner = nullptr;
  std::span<const Term> terms;
  // What `simplify` last gave, and how many symbols had been eliminated then.
  mutable SymInt simplified;
  mutable int simplified_at = 0;
  mutable int guarded_tests = 0;  // A bit for each Condition::Test.
};

/// The symbols of one compilation, and the guards under which its decisions hold.
class Shapes {
 public:
  /// A symbol, or a quotient that does not divide out.
  struct Atom {
    std::string name;
    std::optional<std::size_t> fact;
    SymInt dividend;
    SymInt divisor;
    std::optional<std::int64_t> minimum;
    SymInt self;
    std::optional<SymInt> replacement;
  };
  using Monomial = std::vector<int>;  // Sorted atoms.

  Shapes();
  Shapes(const Shapes&) = delete;
  Shapes& operator=(const Shapes&) = delete;

  /// A symbol that stands for `facts[fact]` in a Valuation, and is at least `minimum` (0 or more).
  SymInt symbol(std::string name, std::size_t fact, std::int64_t hint, std::int64_t minimum);

  /// Records a condition that holds for the hints, unless the symbols' minimums imply it.
  void guard(Condition condition);
  const std::vector<Condition>& guards() const { return guards_; }
  const std::vector<Atom>& atoms() const { return atoms_; }
  const Monomial& factors_of(const Term& term) const { return *monomials_[term.monomial]; }

  SymInt add_multiple(SymInt a, SymInt b, std::int64_t sign);  // That is 1 or -1.
  SymInt multiply(SymInt a, SymInt b);
  SymInt divide(SymInt a, SymInt b);
  SymInt simplify(SymInt value);
  std::string print(SymInt value) const;

 private:
  friend class Valuation;

  SymInt add_atom(Atom atom, std::int64_t hint);
  SymInt quotient(SymInt dividend, SymInt divisor);
  std::optional<SymInt> divide_exactly(SymInt a, SymInt b);
  int intern(Monomial monomial);
  SymInt intern(std::vector<Term> terms, std::int64_t hint);
  std::optional<std::int64_t> lower_bound(SymInt value) const;
  bool mentions(std::span<const Term> terms, int atom) const;
  void eliminate_symbol(SymInt zero);

  std::vector<Atom> atoms_;
  std::vector<std::size_t> atom_of_fact_;
  std::vector<std::size_t> quotient_atoms_;
  std::vector<const Monomial*> monomials_;
  std::map<Monomial, int> monomial_ids_;
  std::unordered_map<std::vector<Term>, Polynomial, TermsHash> polynomials_;
  std::map<std::pair<std::vector<Term>, std::vector<Term>>, SymInt> quotients_;
  std::vector<Condition> guards_;

  int eliminated_ = 0;
};

/// The value of every SymInt of a compilation, for one call.
class Valuation {
 public:
  Valuation(const Shapes& shapes, std::span<const std::int64_t> facts);

  /// Whether each symbol reaches its minimum and each guard holds.
  bool satisfies_guards() const { return satisfies_guards(shapes_->guards_.size()); }
  /// Likewise, for only the first `count` guards.
  bool satisfies_guards(std::size_t count) const;
  std::int64_t operator()(SymInt value) const;

  /// For a fact that only a backward learns, whose symbol may be as low as 0. A call may have thousands of
  /// backwards, so each pays only for its own.
  void set(std::size_t fact, std::int64_t value) { atoms_[shapes_->atom_of_fact_.at(fact)] = value; }
  /// Brings the quotients up to date after `set`, and says whether the guards still hold.
  bool settle();

 private:
  std::int64_t quotient_of(const Shapes::Atom& atom) const;
  bool first_guards_hold(std::size_t count) const;

  const Shapes* shapes_;
  std::vector<std::int64_t> atoms_;
};

}  // namespace stridefuzz::engine
