#pragma once

#include <cstdint>
#include <string>

namespace stridefuzz::engine {

struct Polynomial;

/// An integer that may depend on the inputs' sizes, strides and offsets. Its hint is its value
/// for the call being compiled.
class SymInt {
 public:
  SymInt(std::int64_t constant = 0) : hint_(constant) {}
  SymInt(const Polynomial* polynomial, std::int64_t hint) : hint_(hint), polynomial_(polynomial) {}

  std::int64_t hint() const { return hint_; }
  bool is_constant() const { return polynomial_ == nullptr; }
  const Polynomial* polynomial() const { return polynomial_; }

  /// The same value, with the equalities that guards have established so far substituted.
  SymInt simplified() const;
  /// Guards that the value is its hint, and returns that.
  std::int64_t specialized() const;

 private:
  std::int64_t hint_;
  const Polynomial* polynomial_ = nullptr;
};

/// A comparison of SymInts. Branching on it leaves a guard, unless it holds or fails for all inputs.
struct Condition {
  enum class Test : std::uint8_t { Zero, NotZero, NotNegative };
  SymInt value;
  Test test;

  bool holds_for(std::int64_t concrete) const;
  /// The answer for this call, without a guard. Fit only for a choice that is right either way.
  bool hint() const { return holds_for(value.hint()); }
  explicit operator bool() const;
  Condition operator!() const;
};

// Arithmetic throws Refusal on overflow. Division rounds down, as Python's does.
SymInt operator+(SymInt a, SymInt b);
SymInt operator-(SymInt a, SymInt b);
SymInt operator*(SymInt a, SymInt b);
SymInt operator/(SymInt a, SymInt b);
inline SymInt operator%(SymInt a, SymInt b) { return a - a / b * b; }
inline SymInt operator-(SymInt a) { return 0 - a; }

inline Condition operator==(SymInt a, SymInt b) { return {a - b, Condition::Test::Zero}; }
inline Condition operator!=(SymInt a, SymInt b) { return {a - b, Condition::Test::NotZero}; }
inline Condition operator>=(SymInt a, SymInt b) { return {a - b, Condition::Test::NotNegative}; }
inline Condition operator<=(SymInt a, SymInt b) { return b >= a; }
inline Condition operator>(SymInt a, SymInt b) { return !(b >= a); }
inline Condition operator<(SymInt a, SymInt b) { return !(a >= b); }

inline SymInt min(SymInt a, SymInt b) { return a <= b ? a : b; }
inline SymInt max(SymInt a, SymInt b) { return a >= b ? a : b; }

/// Whether they are the same expression, and so equal for all inputs. Leaves no guard.
bool identical(SymInt a, SymInt b);

/// For a condition that only permits a shortcut: guards when it holds, and is free when it does not.
inline bool assume(const Condition& condition) { return condition.hint() && condition; }

std::string format_as(SymInt value);
std::string format_as(const Condition& condition);

}  // namespace stridefuzz::engine
