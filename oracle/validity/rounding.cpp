#include "oracle/validity/rounding.h"

#include <algorithm>
#include <bit>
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
    " clone contiguous to _to_copy type_as reshape flatten atleast_1d dropout conj real copy fill zero cat"
    " stack flip roll repeat constant_pad_nd diag_embed where masked_fill maximum minimum amax amin max min"
    " clamp clamp_min clamp_max neg abs relu index index_select gather take embedding scatter index_fill"
    " fill_diagonal masked_select nonzero sort topk tril triu tensor scalar_tensor eye zeros ones full"
    " zeros_like ones_like full_like new_zeros new_ones new_full bitwise_and bitwise_or bitwise_xor"
    " bitwise_not ";
constexpr std::string_view kSums = " add sub rsub ";
constexpr std::string_view kLongSums = " sum sum_to_size cumsum index_add scatter_add index_put trace ";
constexpr std::string_view kContractions = " mm bmm addmm mv dot matmul ";
constexpr std::string_view kDivisions =
    " div true_divide floor_divide remainder fmod reciprocal rsqrt addcdiv ";
constexpr std::string_view kJumps =
    " floor ceil round trunc frac sign floor_divide remainder fmod eq ne lt le gt ge logical_and logical_or"
    " logical_xor logical_not any all isnan count_nonzero argmax argmin item _local_scalar_dense _unique2 ";

bool only_moves(std::string_view family, const std::vector<Operand>& operands) {
  if (family == "abs") return !is_complex(operands[0].dtype);
  return is_among(family, kMoves) || family.ends_with("_copy") || family.ends_with("_scatter");
}

std::string_view without_foreach(std::string_view family) {
  constexpr std::string_view kPrefix = "_foreach_";
  return family.substr(family.starts_with(kPrefix) ? kPrefix.size() : 0);
}

bool is_divisor(std::string_view family, const Operand& operand) {
  if (family == "addcdiv") return operand.name == "tensor2";
  return (operand.name == "self") == (family == "reciprocal" || family == "rsqrt");
}

double most_terms(const std::vector<Operand>& operands) {
  return operands.empty() ? 1 : std::ranges::max(operands, {}, &Operand::elements).elements;
}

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

/// Only powers of two divide without rounding.
std::optional<Extent> exact_quotient(const std::vector<Operand>& operands) {
  Extent inverse;
  for (const Operand& divisor : operands) {
    if (!is_divisor("div", divisor) || divisor.elements == 0) continue;
    if (!divisor.extent.all_powers_of_two || is_complex(divisor.dtype) || divisor.slack > 0)
      return std::nullopt;
    inverse.include(1 / divisor.extent.smallest);
    inverse.include(1 / divisor.extent.largest);
  }
  return product({{.extent = hull(operands)}, {.extent = inverse}});
}

/// A bound on every value that computing the operator can pass through, if it needs no rounding.
std::optional<Extent> exact_bound(std::string_view family, const std::vector<Operand>& operands,
                                  const Operand& result) {
  const double terms = most_terms(operands);
  const double terms_each = terms / std::max(result.elements, 1.0);
  if (only_moves(family, operands)) return hull(operands);
  if (family == "arange") return times(hull(operands), 2);
  if (family == "mul") return product(operands);
  if (family == "addcmul") return times(product(operands), 2);
  if (family == "square") return product({operands[0], operands[0]});
  if (is_among(family, kSums)) return sum_of_two(operands);
  if (is_among(family, kLongSums))
    return times(
        product({{.extent = hull(operands)}, operands.back().name == "alpha" ? operands.back() : Operand()}),
        family == "sum" ? terms_each : terms + 1);
  if (is_among(family, kContractions)) return times(product(operands), terms + 1);
  if (family == "mean") {
    // Any count but a power of two leaves more digits than a dtype has.
    Extent total = times(hull(operands), terms_each);
    total.fraction_bits += std::has_single_bit(static_cast<std::uint64_t>(terms_each))
                               ? std::ilogb(terms_each)
                               : precision_of(DType::Float64);
    return total;
  }
  return family == "div" ? exact_quotient(operands) : std::nullopt;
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
  const bool only_moves_integers = !from_reals && only_moves(family, operands);
  if (!only_moves_integers && bound->largest >= std::ldexp(1, precision_of(result.dtype)))
    throw Error("an integer may overflow");
}

bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

void check_range(std::string_view family, const std::vector<Operand>& operands, const Operand& result) {
  bool all_finite = true;
  bool has_complex = is_complex(result.dtype);
  for (const Operand& operand : operands) {
    if (is_among(family, kDivisions) && is_divisor(family, operand) && !is_complex(operand.dtype) &&
        operand.extent.smallest <= operand.slack)
      throw Error("a zero reaches a divisor, and the sign of zero is unspecified");
    // Their backward scales a factor in that factor's own dtype.
    if ((family == "addcmul" || family == "addcdiv") && is_integer(operand.dtype) && !operand.is_number) {
      const Extent& scale = operands.back().extent;
      const bool wraps = operand.extent.largest * scale.largest >= std::ldexp(1, precision_of(operand.dtype));
      if (wraps || (scale.any_negative && operand.dtype == DType::UInt8))
        throw Error("an integer may overflow");
    }
    all_finite = all_finite && operand.extent.all_finite;
    has_complex = has_complex || is_complex(operand.dtype);
  }
  if (has_complex && !(all_finite && result.extent.all_finite))
    throw Error("a complex number is not finite, and the formula then decides which part is NaN");
  // A compiler may keep it in float32.
  if ((is_half(result.dtype) || working_precision(operands, result, false) <= precision_of(DType::Float16)) &&
      all_finite && !result.extent.all_finite)
    throw Error("it leaves the range of half precision");
}

}  // namespace

bool needs_precise_run(std::string_view family, const std::vector<Operand>& operands) {
  family = without_foreach(family);
  return !operands.empty() && !is_among(family, kJumps) && !exact_bound(family, operands, {});
}

double slack_of(std::string_view family, const std::vector<Operand>& operands, const Operand& result,
                std::optional<double> precise_spread) {
  if (result.elements == 0) return 0;
  const bool is_foreach = without_foreach(family) != family;
  family = without_foreach(family);
  check_range(family, operands, result);
  double inherited = 0;
  for (const Operand& operand : operands) inherited += operand.slack;
  if (inherited > 0 && (!is_real(result.dtype) || is_among(family, kJumps))) {
    throw Error("a rounded value decides a comparison, an index or an integer");
  }
  std::optional<Extent> bound = exact_bound(family, operands, result);
  // Items that alias build on each other, and can outgrow a bound that was for one.
  if (is_foreach && bound) {
    bound->largest = std::max(bound->largest, 4 * result.extent.largest);
    bound->fraction_bits = std::max(bound->fraction_bits, result.extent.fraction_bits);
  }
  check_discrete(family, operands, result, bound);
  const bool subtracts = family == "floor_divide" || family == "remainder";
  if (subtracts && is_real(result.dtype) && !hull(operands).fits(working_precision(operands, result, false)))
    throw Error("a rounded value decides a comparison, an index or an integer");
  if (!is_real(result.dtype) || is_among(family, kJumps)) return 0;

  const bool moves = only_moves(family, operands);
  const int precision = working_precision(operands, result, moves);
  const bool narrows = std::ranges::any_of(operands, [&](const Operand& operand) {
    return operand.is_number || precision_of(operand.dtype) > precision;
  });
  if (bound && inherited == 0 && (bound->fits(precision) || (moves && !narrows))) return 0;

  // What the operands bring, plus a few roundings of the largest value on the way.
  const bool cancels = operands.size() > 1 || bound || !precise_spread || is_complex(operands[0].dtype);
  const double magnitude =
      std::max(cancels ? bound.value_or(hull(operands)).largest : 0, result.extent.largest);
  const double least_step = precision == precision_of(DType::Float16)   ? 0x1p-24
                            : precision == precision_of(DType::Float64) ? 0x1p-1074
                                                                        : 0x1p-133;
  const double roundings =
      std::ldexp(magnitude, (is_complex(result.dtype) ? 5 : 3) - precision) + 8 * least_step;
  if (precise_spread) return *precise_spread + 2 * inherited + roundings;

  double slope = moves ? 1 : std::max(magnitude, 1.0);
  if (is_among(family, kLongSums) || is_among(family, kContractions))
    slope = std::max(slope, most_terms(operands));
  for (const Operand& operand : operands) {
    if (!bound && operand.slack > 0)
      slope *= std::max(1.0, 1 / std::max(operand.extent.smallest, operand.slack));
  }
  return inherited * slope + roundings;
}

}  // namespace stridefuzz::oracle
