#include "oracle/validity/margins.h"

#include <ATen/ExpandUtils.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "oracle/eager/invalid_code.h"
#include "oracle/validity/families.h"
#include "oracle/validity/reach.h"

namespace stridefuzz::oracle {
namespace {

struct Interval {
  std::complex<double> value;
  double error = 0;

  double low() const { return value.real() - error; }
  double high() const { return value.real() + error; }
  bool may_be_zero() const { return error > 0 && std::abs(value) <= error; }
  /// False if both are exact, since every implementation then sees the same tie.
  bool may_equal(const Interval& other) const {
    return Interval{value - other.value, error + other.error}.may_be_zero();
  }
};

Interval interval_at(const Operand& operand, std::size_t index) {
  if (!operand.is_rounded()) return {operand.values[index]};
  const std::vector<double>& errors = operand.errors;
  return {operand.values[index],
          is_complex(operand.dtype) ? errors[2 * index] + errors[2 * index + 1] : errors[index]};
}

template <typename Test>
bool any_element(const Operands& operands, const Test& test) {
  return std::ranges::any_of(operands, [&](const Operand& operand) {
    for (std::size_t i = 0; operand.is_rounded() && i < operand.values.size(); ++i) {
      if (test(interval_at(operand, i))) return true;
    }
    return false;
  });
}

template <typename Test>
bool any_pair(const Operand& a, const Operand& b, const Test& test) {
  const Ints sizes = at::infer_size(sizes_of(a), sizes_of(b));
  const Ints from_a = broadcast_indices(sizes_of(a), sizes);
  const Ints from_b = broadcast_indices(sizes_of(b), sizes);
  for (std::size_t i = 0; i < from_a.size(); ++i) {
    if (test(interval_at(a, from_a[i]), interval_at(b, from_b[i]))) return true;
  }
  return false;
}

/// Whether rounding can change which `count` elements come first, or their order, in any row along the dims
/// that the call names.
bool may_reorder(const Operator& op, const Stack& arguments, const Operand& operand, bool largest_first,
                 std::size_t count) {
  const Ints sizes = sizes_of(operand);
  const Ints row_of = broadcast_indices(sizes_across_rows(op, arguments, sizes), sizes);
  std::map<std::int64_t, std::vector<Interval>> rows;
  for (std::size_t index = 0; index < row_of.size(); ++index) {
    const Interval element = interval_at(operand, index);
    if (!std::isnan(element.value.real()))
      rows[row_of[index]].push_back({largest_first ? -element.value : element.value, element.error});
  }
  for (auto& [number, row] : rows) {
    std::ranges::sort(row, {}, [](const Interval& element) { return element.value.real(); });
    // From the back, so that it knows how low any later element may be, and any that is rounded.
    double lowest = INFINITY;
    double lowest_rounded = INFINITY;
    for (std::size_t i = row.size(); i-- > 0;) {
      const double rival = row[i].error > 0 ? lowest : lowest_rounded;
      if (i < count && std::isfinite(rival) && row[i].high() >= rival) return true;
      lowest = std::min(lowest, row[i].low());
      if (row[i].error > 0) lowest_rounded = std::min(lowest_rounded, row[i].low());
    }
  }
  return false;
}

/// Whether any window has another winner once its own is as low as it may be, and all else as high.
bool may_change_a_window(const Operator& op, const Stack& arguments, const Operand& operand) {
  const c10::NoGradGuard no_grad;
  const auto pooled = [&](double share_of_errors) {
    Stack stack = arguments;
    const at::Tensor moved = operand.tensor.new_empty(operand.tensor.sizes(), at::kDouble);
    for (std::size_t i = 0; i < operand.values.size(); ++i) {
      const Interval element = interval_at(operand, i);
      moved.data_ptr<double>()[i] = element.value.real() + share_of_errors * element.error;
    }
    stack[0] = moved;
    op.call(stack);
    return std::pair(moved, stack[1].toTensor());
  };
  const auto [low, lowest_winners] = pooled(-1);
  const auto [high, highest_winners] = pooled(1);
  if (!lowest_winners.equal(highest_winners)) return true;
  // Windows may overlap, so each winner in turn is lowered alone in its plane.
  const at::Tensor winners = lowest_winners.flatten(-2);
  for (std::int64_t window = 0; window < winners.size(-1); ++window) {
    const at::Tensor place = winners.narrow(-1, window, 1);
    Stack stack = arguments;
    stack[0] = high.flatten(-2).scatter(-1, place, low.flatten(-2).gather(-1, place)).view(high.sizes());
    op.call(stack);
    if (!stack[1].toTensor().flatten(-2).narrow(-1, window, 1).equal(place)) return true;
  }
  return false;
}

bool may_jump(const Operands& operands, double (*step)(double)) {
  return any_element(operands,
                     [&](const Interval& x) { return x.error > 0 && step(x.low()) != step(x.high()); });
}

bool quotient_may_jump(const Operands& operands, int precision) {
  return any_pair(operands[0], operands[1], [&](const Interval& a, const Interval& b) {
    const double quotient = a.value.real() / b.value.real();
    const double error = (a.error + std::abs(quotient) * b.error) / (std::abs(b.value) - b.error) +
                         std::ldexp(std::abs(quotient), 2 - precision);
    return Interval{quotient - std::round(quotient), error}.may_be_zero();
  });
}

bool is_undecided(const Operator& op, const Stack& arguments, const Operands& operands, DType result) {
  const std::string_view family = without_foreach(op.family);
  const auto flag = [&](std::string_view name) { return argument_named(op, arguments, name).toBool(); };
  if (is_among(family, " isnan isinf isfinite ")) return false;
  if (is_among(family, " eq ne lt le gt ge "))
    return any_pair(operands[0], operands[1], std::mem_fn(&Interval::may_equal));
  if (is_among(family, " argmax argmin max min "))
    return may_reorder(op, arguments, operands[0], family.ends_with("max"), 1);
  if (is_among(family, " sort argsort _unique2 "))
    return may_reorder(op, arguments, operands[0], false, SIZE_MAX);
  if (family == "max_pool2d_with_indices") return may_change_a_window(op, arguments, operands[0]);
  if (family == "topk") return may_reorder(op, arguments, operands[0], flag("largest"), arguments[1].toInt());
  if (is_among(family, " floor_divide remainder fmod div "))
    return quotient_may_jump(operands, working_precision(family, operands, {.dtype = result}));

  const bool converts = only_moves(family, operands) && family != "nonzero";
  if (family == "floor") return may_jump(operands, std::floor);
  if (family == "ceil") return may_jump(operands, std::ceil);
  if (family == "round" && argument_named(op, arguments, "decimals").isNone())
    return may_jump(operands, std::nearbyint);
  if (family == "trunc" || family == "frac" || (converts && result != DType::Bool))
    return may_jump(operands, std::trunc);
  if (converts || family.starts_with("logical_") || is_among(family, " sign any all count_nonzero nonzero "))
    return any_element(operands, std::mem_fn(&Interval::may_be_zero));
  return true;
}

}  // namespace

void check_margins(const Operator& op, const Stack& arguments, const Operands& operands, DType result) {
  if (is_undecided(op, arguments, operands, result))
    throw IllDefined(InvalidCode::Margin, "a rounded value decides a comparison, an index or an integer");
}

void check_winner(const Operator& op, const Stack& arguments, const Operand& operand) {
  if (may_reorder(op, arguments, operand, op.family.ends_with("max"), 1))
    throw IllDefined(InvalidCode::Margin, "a rounded value decides which element gets a gradient");
}

void check_distance_from_poles(std::string_view family, const Operands& operands) {
  family = without_foreach(family);
  for (const Operand& operand : operands) {
    const bool divides = operand.is_rounded() && is_divisor(family, operand.name);
    for (std::size_t i = 0; (divides || family == "tan") && i < operand.values.size(); ++i) {
      const Interval x = interval_at(operand, i);
      if ((divides ? x : Interval{std::cos(x.value), x.error}).may_be_zero())
        throw IllDefined(InvalidCode::Pole, "a rounded value lies at a singularity");
    }
  }
}

}  // namespace stridefuzz::oracle
