#include "oracle/validity/exactness.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <optional>
#include <span>

#include "oracle/eager/operators.h"
#include "oracle/eager/tensors.h"
#include "oracle/validity/eager_bugs.h"
#include "oracle/validity/families.h"

namespace stridefuzz::oracle {
namespace {

Extent product(const Extent& a, const Extent& b) {
  return {std::max(a.largest, 1.0) * std::max(b.largest, 1.0), a.fraction_bits + b.fraction_bits};
}

Extent product(const Operands& operands) {
  Extent all{.largest = 1};
  for (const Operand& operand : operands) {
    all = product(all, operand.extent);
    if (is_complex(operand.dtype)) all.largest *= 2;
  }
  return all;
}

Extent times(Extent extent, double count) {
  extent.largest *= count;
  return extent;
}

Extent alpha_of(const Operands& operands) {
  return operands.back().name == "alpha" ? operands.back().extent : Extent{.largest = 1};
}

/// `a + alpha * b`, where either may be a list.
Extent sum_of_two(const Operands& operands) {
  const std::size_t terms = operands.size() - (operands.back().name == "alpha" ? 1 : 0);
  Extent sum;
  for (const Operand& term : std::span(operands).first(terms)) {
    sum.largest =
        terms == 2 ? sum.largest + term.extent.largest : std::max(sum.largest, 2 * term.extent.largest);
    sum.fraction_bits = std::max(sum.fraction_bits, term.extent.fraction_bits);
  }
  return product(sum, alpha_of(operands));
}

/// Only powers of two divide without rounding.
std::optional<Extent> exact_quotient(const Operands& operands) {
  Extent inverse;
  for (const Operand& divisor : operands) {
    if (!is_divisor("div", divisor.name) || divisor.elements == 0) continue;
    if (!divisor.extent.all_powers_of_two || is_complex(divisor.dtype)) return std::nullopt;
    inverse.include(1 / divisor.extent.smallest);
    inverse.include(1 / divisor.extent.largest);
  }
  return product(hull(operands), inverse);
}

bool scales_an_integer_out_of_range(const Operands& operands) {
  const Extent& scale = operands.back().extent;
  return std::ranges::any_of(operands, [&](const Operand& factor) {
    return is_integer(factor.dtype) && !factor.is_number &&
           (factor.extent.largest * scale.largest >= range_of(factor.dtype) ||
            (scale.any_negative && factor.dtype == DType::UInt8));
  });
}

}  // namespace

void Operand::add(Mark mark, std::size_t element) {
  marks.resize(values.size());
  marks[element] |= mark;
}

void Operand::add_to_all(Mark mark) {
  if (mark == 0) return;
  marks.resize(values.size());
  for (Mark& each : marks) each |= mark;
}

Operand measured(std::string_view name, const at::Tensor& tensor) {
  Operand operand{.name = name,
                  .dtype = dtype_of(tensor.scalar_type()),
                  .is_number = tensor.unsafeGetTensorImpl()->is_wrapped_number(),
                  .elements = static_cast<double>(tensor.numel()),
                  .tensor = tensor,
                  .values = elements_of(tensor)};
  operand.extent.include(operand.values);
  return operand;
}

bool is_index(const Operand& operand) {
  return operand.name == "index" || operand.name == "indices" ||
         (operand.name == "target" && is_integer(operand.dtype));
}

bool only_moves(std::string_view family, const Operands& operands) {
  return family == "abs" ? !is_complex(operands[0].dtype) : arithmetic_of(family) == Arithmetic::Move;
}

double most_terms(const Operands& operands) {
  return operands.empty() ? 1 : std::ranges::max_element(operands, {}, &Operand::elements)->elements;
}

Extent hull(const Operands& operands) {
  Extent all;
  for (const Operand& operand : operands) {
    if (operand.name == "index" || operand.name == "indices") continue;
    all.largest = std::max(all.largest, operand.extent.largest);
    all.fraction_bits = std::max(all.fraction_bits, operand.extent.fraction_bits);
  }
  return all;
}

int working_precision(std::string_view family, const Operands& operands, const Operand& result) {
  const bool moves = only_moves(without_foreach(family), operands);
  int precision =
      is_float_or_complex(result.dtype) ? precision_of(result.dtype) : precision_of(DType::Float64);
  // Integers are computed on in the default float, whatever an `out` holds.
  const auto is_float_tensor = [](const Operand& operand) {
    return is_float_or_complex(operand.dtype) && !operand.is_number;
  };
  if (!moves && std::ranges::none_of(operands, is_float_tensor))
    precision = std::min(precision, precision_of(DType::Float32));
  for (const Operand& operand : operands) {
    if (is_float_or_complex(operand.dtype) && (!moves || !is_float_or_complex(result.dtype)))
      precision = std::min(precision, precision_of(operand.dtype));
  }
  return precision;
}

std::optional<Extent> exact_bound(std::string_view family, const Operands& operands, const Operand& result) {
  const double terms = most_terms(operands);
  const double terms_each = terms / std::max(result.elements, 1.0);
  if (only_moves(family, operands)) return hull(operands);
  if (family == "arange") return times(hull(operands), 2);
  if (family == "mul") return product(operands);
  if (family == "addcmul") return times(product(operands), 2);
  if (family == "square")
    return times(product(operands[0].extent, operands[0].extent), is_complex(operands[0].dtype) ? 4 : 1);
  if (family == "div") return exact_quotient(operands);
  if (family == "mean") {
    // Any count but a power of two leaves more digits than a dtype has.
    Extent total = times(hull(operands), terms_each);
    total.fraction_bits += std::has_single_bit(static_cast<std::uint64_t>(terms_each))
                               ? std::ilogb(terms_each)
                               : precision_of(DType::Float64);
    return total;
  }
  switch (arithmetic_of(family)) {
    case Arithmetic::Sum: return sum_of_two(operands);
    case Arithmetic::LongSum:
    case Arithmetic::Scatter:
      return times(product(hull(operands), alpha_of(operands)), family == "sum" ? terms_each : terms + 1);
    case Arithmetic::Contraction: return times(product(operands), terms + 1);
    default: return std::nullopt;
  }
}

bool is_exact(std::string_view family, const Operands& operands, const Operand& result) {
  const bool is_foreach = without_foreach(family) != family;
  family = without_foreach(family);
  if (!is_float_or_complex(result.dtype) || operands.empty() || family == "view_copy") return true;
  const int precision = working_precision(family, operands, result);
  if (arithmetic_of(family) == Arithmetic::Jump)
    return (family != "floor_divide" && family != "remainder") || hull(operands).fits(precision);
  const bool narrows = std::ranges::any_of(operands, [&](const Operand& operand) {
    return operand.is_number || precision_of(operand.dtype) > precision;
  });
  if (only_moves(family, operands) && !narrows) return true;

  std::optional<Extent> bound = exact_bound(family, operands, result);
  // Items that alias build on each other, and can outgrow a bound that was for one.
  if (is_foreach && bound) {
    bound->largest = std::max(bound->largest, 4 * result.extent.largest);
    bound->fraction_bits = std::max(bound->fraction_bits, result.extent.fraction_bits);
  }
  return bound && bound->fits(precision);
}

double largest_of(DType floating) {
  constexpr double kLargestFloat16 = 65504;
  if (floating == DType::Float16) return kLargestFloat16;
  return part_of(floating) == DType::Float64 ? DBL_MAX : FLT_MAX;
}

double largest_while_computing(DType floating) {
  return largest_of(floating == DType::Float16 ? DType::Float32 : floating);
}

double range_of(DType integer) { return std::ldexp(1, precision_of(integer)); }

void check_integer_range(std::string_view family, const Operands& operands, const Operand& result) {
  family = without_foreach(family);
  if ((family == "addcmul" || family == "addcdiv") && result.tensor.requires_grad() &&
      scales_an_integer_out_of_range(operands))
    throw meets(EagerBug::IntegerFactorWraps);
  const auto may_be_minus_one = [&](const Operand& operand) {
    return is_divisor(family, operand.name) && operand.extent.any_negative && operand.extent.smallest == 1;
  };
  if (is_integer(result.dtype) && std::ranges::any_of(operands, may_be_minus_one) &&
      operands[0].extent.largest >= range_of(result.dtype))
    throw IllDefined(InvalidCode::OutOfRange, "it may divide the least integer by -1, which traps");
}

}  // namespace stridefuzz::oracle
