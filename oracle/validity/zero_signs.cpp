#include "oracle/validity/zero_signs.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "oracle/eager/tensors.h"
#include "oracle/validity/families.h"
#include "oracle/validity/reach.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

enum class SignRule : std::uint8_t {
  Positive,
  Follows,  // It is fixed where the signs of the operands are.
  Chooses,  // Likewise, but either of two zeros may win.
  Adds,     // In any order. It is +0 if no term has a minus sign.
  Open,
};

/// Resolving a lazy sign is arithmetic, and may be 0 - x as well as -x.
bool has_a_lazy_sign(const Operand& operand) { return operand.tensor.defined() && is_lazy(operand.tensor); }

bool may_have_an_open_sign(const Operand& operand) {
  return is_float_or_complex(operand.dtype) &&
         (operand.is_rounded() || operand.has(kOpenSign) || has_a_lazy_sign(operand));
}

bool has_an_open_sign(const Operand& operand, std::size_t element) {
  if (!is_float_or_complex(operand.dtype)) return false;
  const bool is_marked = operand.has(kOpenSign, element) || has_a_lazy_sign(operand);
  const std::complex<double> value = operand.values[element];
  for (std::size_t part = 0; part < parts_of(operand.dtype); ++part) {
    const double error = operand.is_rounded() ? operand.errors[element * parts_of(operand.dtype) + part] : 0;
    if ((is_marked || error > 0) && std::abs(part == 0 ? value.real() : value.imag()) <= error) return true;
  }
  return false;
}

bool may_be_a_negative_zero(const Operand& operand, std::size_t element) {
  const double value = operand.values[element].real();
  return (value == 0 && std::signbit(value)) || has_an_open_sign(operand, element);
}

bool has_a_minus_sign(const Operand& operand) { return operand.extent.any_negative; }

SignRule sign_rule_of(const Invocation& call, const Operands& results) {
  const std::string_view family = without_foreach(call.op.family);
  const auto argument = [&](std::string_view name) { return argument_named(call.op, call.arguments, name); };
  if (std::ranges::any_of(results, has_a_lazy_sign)) return SignRule::Open;
  if (call.op.is_custom) return SignRule::Follows;  // It runs the same code on both sides.
  // A lazy sign may be resolved after the cast, and then it reaches the imaginary zero too.
  const auto is_a_lazy_real = [](const Operand& one) {
    return has_a_lazy_sign(one) && !is_complex(one.dtype);
  };
  if (std::ranges::any_of(results, is_complex, &Operand::dtype) &&
      std::ranges::any_of(call.operands, is_a_lazy_real))
    return SignRule::Open;
  // Complex arithmetic has minus signs of its own.
  if ((std::ranges::any_of(results, is_complex, &Operand::dtype) ||
       std::ranges::any_of(call.operands, is_complex, &Operand::dtype)) &&
      (!only_moves(family, call.operands) || family == "neg" || contains(family, "conj")))
    return SignRule::Open;
  if (family == "abs") return SignRule::Positive;
  if (chooses_by_size(family)) return SignRule::Chooses;
  if (family == "arange" || (family == "dropout" && argument("train").toBool()) ||
      argument("reduce").isString())
    return SignRule::Adds;
  if (contains(family, "index_put") && argument("accumulate") == c10::IValue(false)) return SignRule::Follows;
  if (is_among(family, " sqrt floor ceil trunc ") || (family == "round" && argument("decimals").isNone()))
    return SignRule::Follows;
  switch (arithmetic_of(family)) {
    case Arithmetic::Move: return SignRule::Follows;
    case Arithmetic::Product: return argument("rounding_mode").isNone() ? SignRule::Follows : SignRule::Open;
    case Arithmetic::Sum: {
      // Eager subtracts by negating alpha, and an integer 0 has no sign to take.
      const Operand& last = call.operands.back();
      return last.name == "alpha" && last.extent.largest == 0 ? SignRule::Open : SignRule::Follows;
    }
    case Arithmetic::LongSum:
    case Arithmetic::Scatter:
    case Arithmetic::Contraction: return SignRule::Adds;
    default: return SignRule::Open;
  }
}

}  // namespace

void mark_open_signs(const Invocation& call, Operands& results) {
  const auto has_a_zero = [](const Operand& result) {
    return is_float_or_complex(result.dtype) && result.extent.smallest == 0;
  };
  if (std::ranges::none_of(results, has_a_zero)) return;
  const bool inherits = std::ranges::any_of(call.sources(), may_have_an_open_sign) ||
                        std::ranges::any_of(call.operands, has_a_lazy_sign);
  const bool meets_a_minus = std::ranges::any_of(call.operands, has_a_minus_sign);
  switch (sign_rule_of(call, results)) {
    case SignRule::Positive: return;
    case SignRule::Follows:
      // Whole storages are read without the lazy signs of the tensors on them.
      if (!call.storages.empty() && std::ranges::any_of(call.operands, has_a_lazy_sign)) break;
      if (inherits) spread(call, has_an_open_sign, kOpenSign, results);
      return;
    case SignRule::Chooses:
      if (inherits || meets_a_minus) spread(call, may_be_a_negative_zero, kOpenSign, results);
      return;
    case SignRule::Adds:
      if (!inherits && !meets_a_minus) return;
      break;
    case SignRule::Open: break;
  }
  for (Operand& result : results) {
    if (has_a_zero(result)) result.add_to_all(kOpenSign);
  }
}

bool has_a_zero_of_open_sign(const Operand& operand) {
  return std::ranges::any_of(std::views::iota(std::size_t{0}, operand.values.size()),
                             [&](std::size_t i) { return has_an_open_sign(operand, i); });
}

void check_signs_of_divisors(const Invocation& call) {
  const std::string_view family = without_foreach(call.op.family);
  const bool is_a_negative_power = family == "pow" && has_a_minus_sign(call.operands.back());
  for (const Operand& operand : call.operands) {
    if (operand.extent.smallest != 0 || is_complex(operand.dtype)) continue;
    if (is_a_negative_power ? operand.name != "self" : !is_divisor(family, operand.name)) continue;
    for (std::size_t i = 0; i < operand.values.size(); ++i) {
      if (has_an_open_sign(operand, i) && !operand.has(kOverflow, i))
        throw IllDefined(InvalidCode::Pole, "a zero reaches a divisor, and its sign is unspecified");
    }
  }
}

std::vector<bool> fixed_signs(const Elements& elements, const Marks& marks) {
  if (!is_float_or_complex(elements.dtype)) return {};
  const std::size_t parts = parts_of(elements.dtype);
  std::vector<bool> is_fixed(elements.size() * parts, true);
  for (std::size_t i = 0; i < std::min(is_fixed.size(), marks.size() * parts); ++i)
    is_fixed[i] = (marks[i / parts] & kOpenSign) == 0;
  for (std::size_t i = 0; i < std::min(is_fixed.size(), elements.tolerance.size()); ++i) {
    if (elements.tolerance[i] > 0) is_fixed[i] = false;
  }
  return is_fixed;
}

}  // namespace stridefuzz::oracle
