#include "oracle/reference/rounding.h"

#include <algorithm>
#include <optional>

#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

/// `families` has a space before and after each name.
bool is_among(std::string_view family, std::string_view families) {
  for (std::size_t at = 0; (at = families.find(family, at)) != std::string_view::npos; ++at) {
    if (families[at - 1] == ' ' && families[at + family.size()] == ' ') return true;
  }
  return false;
}

/// Each result is one of the operands' values, but for its sign and dtype.
constexpr std::string_view kMoves =
    " clone contiguous to _to_copy type_as reshape flatten copy fill zero cat stack flip roll repeat where "
    "masked_fill"
    " maximum minimum amax amin max min clamp clamp_min clamp_max neg abs relu index index_select gather "
    "scatter index_copy"
    " fill_diagonal masked_select nonzero sort topk tril triu tensor scalar_tensor eye zeros ones full "
    "zeros_like ones_like"
    " full_like new_zeros new_ones new_full lift_fresh_copy bitwise_and bitwise_or bitwise_xor bitwise_not ";
constexpr std::string_view kSums = " add sub rsub ";
constexpr std::string_view kLongSums = " sum cumsum index_add scatter_add index_put trace ";
constexpr std::string_view kContractions = " mm bmm mv dot matmul ";
constexpr std::string_view kDivisions = " div true_divide floor_divide remainder fmod reciprocal ";
constexpr std::string_view kJumps =
    " floor ceil round trunc frac sign sgn floor_divide remainder fmod eq ne lt le gt ge ";

bool is_real(DType dtype) { return dtype >= DType::Float16; }

Extent hull(const std::vector<Operand>& operands) {
  Extent all;
  for (const Operand& operand : operands) {
    if (operand.name == "index" || operand.name == "indices") continue;
    all.largest = std::max(all.largest, operand.extent.largest);
    all.fraction_bits = std::max(all.fraction_bits, operand.extent.fraction_bits);
  }
  return all;
}

Extent product(const std::vector<Operand>& operands) {
  Extent all{.largest = 1};
  for (const Operand& operand : operands) {
    all.largest *= std::max(operand.extent.largest, 1.0) * (is_complex(operand.dtype) ? 2 : 1);
    all.fraction_bits += operand.extent.fraction_bits;
  }
  return all;
}

Extent times(Extent extent, double count) {
  extent.largest *= count;
  return extent;
}

/// `a + alpha * b`, where either may be a list.
Extent sum_of_two(std::vector<Operand> operands) {
  Operand alpha;
  if (operands.back().name == "alpha") {
    alpha = operands.back();
    operands.pop_back();
  }
  Extent terms = times(hull(operands), 2);
  if (operands.size() == 2) terms.largest = operands[0].extent.largest + operands[1].extent.largest;
  return product({{.extent = terms}, alpha});
}

/// A bound on every value that computing the operator can pass through, if it needs no rounding.
std::optional<Extent> exact_bound(std::string_view family, const std::vector<Operand>& operands,
                                  const Operand& result) {
  const double terms = operands.empty() ? 1 : std::ranges::max(operands, {}, &Operand::elements).elements;
  if (is_among(family, kMoves) || family.ends_with("_copy") || family.ends_with("_scatter"))
    return hull(operands);
  if (family == "arange") return times(hull(operands), 2);
  if (family == "mul") return product(operands);
  if (is_among(family, kSums)) return sum_of_two(operands);
  if (is_among(family, kLongSums))
    return times(hull(operands), family == "sum" ? terms / std::max(result.elements, 1.0) : terms + 1);
  if (is_among(family, kContractions)) return times(product(operands), terms);
  if (family == "div" && operands[1].extent.all_powers_of_two && !is_complex(operands[1].dtype)) {
    Extent inverse;
    inverse.include(1 / operands[1].extent.smallest);
    inverse.include(1 / operands[1].extent.largest);
    return product({operands[0], {.extent = inverse}});
  }
  return std::nullopt;
}

/// The digits that the computation has: eager rounds in the narrowest floating type on the way.
int working_precision(const std::vector<Operand>& operands, const Operand& result, bool moves) {
  int precision = is_real(result.dtype) ? precision_of(result.dtype) : precision_of(DType::Float64);
  // Integers are computed on in the default float, whatever an `out` holds.
  const auto is_real_tensor = [](const Operand& operand) {
    return is_real(operand.dtype) && !operand.is_number;
  };
  if (!moves && std::ranges::none_of(operands, is_real_tensor))
    precision = std::min(precision, precision_of(DType::Float32));
  for (const Operand& operand : operands) {
    if (is_real(operand.dtype) && (!moves || !is_real(result.dtype)))
      precision = std::min(precision, precision_of(operand.dtype));
  }
  return precision;
}

void check_discrete(std::string_view family, const std::vector<Operand>& operands, const Operand& result,
                    const std::optional<Extent>& bound) {
  const bool from_reals =
      std::ranges::any_of(operands, [](const Operand& operand) { return is_real(operand.dtype); });
  if (!is_integer(result.dtype) || !bound) return;
  if (std::ranges::any_of(operands, [](const Operand& operand) { return !operand.extent.all_finite; })) {
    throw Error("it converts NaN or infinity to an integer");
  }
  const bool only_moves_integers = !from_reals && is_among(family, kMoves);
  if (!only_moves_integers && bound->largest >= std::ldexp(1, precision_of(result.dtype)))
    throw Error("an integer may overflow");
}

}  // namespace

double slack_of(std::string_view family, const std::vector<Operand>& operands, const Operand& result) {
  if (result.elements == 0) return 0;
  if (family.starts_with("_foreach_")) family.remove_prefix(std::string_view("_foreach_").size());
  if (is_among(family, kDivisions)) {
    const Operand& divisor = operands[family == "reciprocal" ? 0 : 1];
    if (!is_complex(divisor.dtype) && divisor.extent.smallest <= divisor.slack)
      throw Error("a zero reaches a divisor, and the sign of zero is unspecified");
  }
  double inherited = 0;
  for (const Operand& operand : operands) inherited += operand.slack;
  if (inherited > 0 && (!is_real(result.dtype) || is_among(family, kJumps))) {
    throw Error("a rounded value decides a comparison, an index or an integer");
  }
  const std::optional<Extent> bound = exact_bound(family, operands, result);
  check_discrete(family, operands, result, bound);
  if (!is_real(result.dtype) || is_among(family, kJumps)) return 0;

  const bool moves = is_among(family, kMoves);
  const int precision = working_precision(operands, result, moves);
  const bool narrows = std::ranges::any_of(operands, [&](const Operand& operand) {
    return operand.is_number || precision_of(operand.dtype) > precision;
  });
  if (bound && inherited == 0 && (bound->fits(precision) || (moves && !narrows))) return 0;

  // A first-order bound: what the operands bring, times the steepest slope, plus a few roundings.
  const double magnitude = std::max(bound.value_or(hull(operands)).largest, result.extent.largest);
  double slope = moves ? 1 : std::max(magnitude, 1.0);
  for (const Operand& operand : operands) {
    if (!bound && operand.slack > 0)
      slope *= std::max(1.0, 1 / std::max(operand.extent.smallest, operand.slack));
  }
  return inherited * slope + std::ldexp(magnitude, 3 - precision);
}

}  // namespace stridefuzz::oracle
