#include "engine/symbolic/sym_int.h"

#include "engine/symbolic/shapes.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// Null when both are constants.
Shapes* owner_of(SymInt a, SymInt b = 0) {
  if (!a.is_constant()) return a.polynomial()->owner;
  return b.is_constant() ? nullptr : b.polynomial()->owner;
}

bool is_constant(SymInt value, std::int64_t constant) {
  return value.is_constant() && value.hint() == constant;
}

}  // namespace

SymInt SymInt::simplified() const { return is_constant() ? *this : polynomial_->owner->simplify(*this); }

std::int64_t SymInt::specialized() const {
  if (!is_constant()) polynomial_->owner->guard(*this == hint_);
  return hint_;
}

bool Condition::holds_for(std::int64_t concrete) const {
  if (test == Test::NotNegative) return concrete >= 0;
  return (concrete == 0) == (test == Test::Zero);
}

Condition::operator bool() const {
  if (Shapes* shapes = owner_of(value)) shapes->guard(hint() ? *this : !*this);
  return hint();
}

Condition Condition::operator!() const {
  if (test == Test::NotNegative) return {-1 - value, test};
  return {value, test == Test::Zero ? Test::NotZero : Test::Zero};
}

SymInt operator+(SymInt a, SymInt b) {
  if (is_constant(a, 0)) return b;
  if (is_constant(b, 0)) return a;
  Shapes* shapes = owner_of(a, b);
  return shapes != nullptr ? shapes->add_multiple(a, b, 1) : checked_add(a.hint(), b.hint());
}

SymInt operator-(SymInt a, SymInt b) {
  if (is_constant(b, 0)) return a;
  Shapes* shapes = owner_of(a, b);
  return shapes != nullptr ? shapes->add_multiple(a, b, -1) : checked_subtract(a.hint(), b.hint());
}

SymInt operator*(SymInt a, SymInt b) {
  if (is_constant(a, 1)) return b;
  if (is_constant(b, 1)) return a;
  Shapes* shapes = owner_of(a, b);
  return shapes != nullptr ? shapes->multiply(a, b) : checked_multiply(a.hint(), b.hint());
}

SymInt operator/(SymInt a, SymInt b) {
  if (b == 0) throw Error("a size is divided by zero");
  Shapes* shapes = owner_of(a, b);
  return shapes != nullptr ? shapes->divide(a, b) : floor_divide(a.hint(), b.hint());
}

bool identical(SymInt a, SymInt b) {
  if (a.hint() != b.hint()) return false;
  return a.polynomial() == b.polynomial() || a.simplified().polynomial() == b.simplified().polynomial();
}

std::string format_as(SymInt value) {
  return value.is_constant() ? std::to_string(value.hint()) : owner_of(value)->print(value);
}

std::string format_as(const Condition& condition) {
  using Test = Condition::Test;
  const char* relation = condition.test == Test::Zero ? "==" : condition.test == Test::NotZero ? "!=" : ">=";
  return fmt::format("{} {} 0", condition.value, relation);
}

}  // namespace stridefuzz::engine
