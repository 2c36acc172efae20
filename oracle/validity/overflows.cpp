#include "oracle/validity/overflows.h"

#include <algorithm>
#include <cmath>

#include "oracle/validity/families.h"
#include "oracle/validity/reach.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

bool is_not_finite(const Operand& operand, std::size_t element) {
  const std::complex<double> value = operand.values[element];
  return !std::isfinite(value.real()) || !std::isfinite(value.imag());
}

bool has_only_finite(const Operands& operands) {
  return std::ranges::all_of(operands, [](const Operand& operand) { return operand.extent.all_finite; });
}

/// The formula decides which part becomes NaN.
void mark_complex_infinities(const Invocation& call, Operands& results) {
  if (has_only_finite(call.operands) && has_only_finite(results)) return;
  if (std::ranges::none_of(call.operands, is_complex, &Operand::dtype) &&
      std::ranges::none_of(results, is_complex, &Operand::dtype))
    return;
  if (only_moves(without_foreach(call.op.family), call.operands)) return;
  spread(call, is_not_finite, kOverflow, results);
  for (Operand& result : results) {
    for (std::size_t i = 0; i < result.values.size(); ++i) {
      if (is_not_finite(result, i)) result.add(kOverflow, i);
    }
  }
}

/// What a number becomes in an integer type that cannot hold it depends on the instruction.
void mark_conversions(const Invocation& call, Operands& results) {
  const std::string_view family = without_foreach(call.op.family);
  const bool converts =
      std::ranges::any_of(call.operands, is_float_or_complex, &Operand::dtype) || family == "arange";
  if (!converts || returns_indices(family) || family == "nonzero" || family == "view_copy") return;
  for (Operand& result : results) {
    if (!is_integer(result.dtype)) continue;
    const std::optional<Extent> bound = exact_bound(family, call.operands, result);
    if (!bound) continue;
    const double range = range_of(result.dtype);
    if (bound->largest >= range && !only_moves(family, call.operands)) result.add_to_all(kOverflow);
    const auto does_not_fit = [&](const Operand& operand, std::size_t i) {
      return is_float_or_complex(operand.dtype) && !(std::abs(operand.values[i].real()) < range);
    };
    spread(call, does_not_fit, kOverflow, results);
  }
}

void mark_norms(const Invocation& call, Operands& results) {
  const std::string_view family = call.op.family;
  if (!contains(family, "_norm")) return;
  const auto is_set = [&](std::string_view name) {
    const c10::IValue flag = argument_named(call.op, call.arguments, name);
    return flag.isBool() && flag.toBool();
  };
  const bool takes_moments = contains(family, "layer_norm") || contains(family, "group_norm") ||
                             is_set("training") || is_set("train") || is_set("use_input_stats") ||
                             family == "_batch_norm_with_update";
  // A batch norm leaves it in its running mean.
  const bool returns_the_mean = takes_moments && !is_among(family, " layer_norm group_norm ");
  const bool folds_the_scale =
      contains(family, "batch_norm") || contains(family, "group_norm") || family == "instance_norm";
  const c10::IValue eps = argument_named(call.op, call.arguments, "eps");
  const double largest_term = std::max(call.operands[0].extent.largest, 1.0);
  const auto is_open = [&](const Operand& operand, std::size_t i) {
    const double largest = largest_while_computing(operand.dtype);
    const double value = operand.values[i].real();
    // A running mean turns an infinity into NaN, and a plain sum does not.
    if (operand.name == "input" && std::isinf(value)) return returns_the_mean;
    // Where the squares overflow, the formula decides between zero and NaN.
    if (operand.name == "input") return takes_moments && std::abs(value) > std::sqrt(largest);
    // Where x * scale - mean * scale is NaN, (x - mean) * scale need not be.
    if (operand.name == "weight") return folds_the_scale && std::abs(value) * largest_term > largest;
    return operand.name == "running_var" && eps.isDouble() && value == -eps.toDouble();
  };
  spread(call, is_open, kOverflow, results);
}

/// A product that overflows need not, if it is fused with the sum or a factor of zero comes first. Beside an
/// infinite `self`, it makes a NaN.
void mark_overflowing_products(const Invocation& call, Operands& results) {
  if (!is_among(without_foreach(call.op.family), " addcmul add sub ") ||
      !is_float_or_complex(results[0].dtype))
    return;
  double product = 1;
  for (const Operand& operand : call.operands)
    product *= operand.name == "self" ? 1 : std::max(operand.extent.largest, 1.0);
  const double largest = largest_while_computing(results[0].dtype);
  if (product <= largest) return;
  const bool has_a_factor_of_zero = call.operands.back().extent.largest == 0;
  const auto is_open = [&](const Operand& operand, std::size_t i) {
    if (operand.name == "self") return is_infinite(operand.values, i);
    const double term = std::abs(operand.values[i]) / std::max(operand.extent.largest, 1.0) * product;
    return operand.tensor.defined() && term > largest && (term <= 2 * largest || has_a_factor_of_zero);
  };
  spread(call, is_open, kOverflow, results);
}

/// A matrix product may scale a factor by `alpha` first, or only its sum. At 0, only some kernels skip it.
void mark_scaled_factors(const Invocation& call, Operands& results) {
  const auto alpha = std::ranges::find(call.operands, "alpha", &Operand::name);
  if (alpha == call.operands.end() || !is_among(call.op.family, " addmm addmv addr addbmm baddbmm ") ||
      !is_float_or_complex(results[0].dtype))
    return;
  const double scale = alpha->extent.largest;
  const double largest = largest_while_computing(results[0].dtype);
  const double harmless = scale > 0 ? largest / scale : std::sqrt(largest / most_terms(call.operands));
  const auto overflows_when_scaled = [&](const Operand& operand, std::size_t i) {
    const double size = std::abs(operand.values[i]);
    return operand.tensor.defined() && operand.name != "self" &&
           (std::isfinite(size) ? size > harmless : scale == 0);
  };
  spread(call, overflows_when_scaled, kOverflow, results);
}

/// A vector kernel divides first, which makes NaN of a remainder whose quotient overflows.
void mark_huge_quotients(const Invocation& call, Operands& results) {
  if (!is_among(call.op.family, " fmod remainder ") || call.operands.size() < 2 ||
      !is_floating(results[0].dtype))
    return;
  const double smallest = call.operands[0].extent.largest / largest_while_computing(results[0].dtype);
  const auto is_tiny_divisor = [&](const Operand& operand, std::size_t i) {
    const double size = std::abs(operand.values[i]);
    return operand.name == "other" && size > 0 && size < smallest;
  };
  spread(call, is_tiny_divisor, kOverflow, results);
}

/// Only some kernels multiply the padding, which makes NaN of a number that is not finite.
void mark_padded_convolutions(const Invocation& call, Operands& results) {
  if (has_only_finite(call.operands) || !is_padded_convolution(call.op, call.arguments)) return;
  if (call.operands[0].name == "grad_output" && call.operands[0].elements == 0) return;
  const auto is_open = [](const Operand& operand, std::size_t i) {
    return operand.name != "bias" && is_not_finite(operand, i);
  };
  spread(call, is_open, kOverflow, results);
}

/// An operator that weighs several elements has many formulas. Near the end of the range, a sum or a
/// difference overflows in only some of them.
void mark_huge_terms(const Invocation& call, Operands& results) {
  const std::string_view family = call.op.family;
  if (call.op.pointwise || is_untagged_pointwise(family) || family != without_foreach(family) ||
      arithmetic_of(family) != Arithmetic::Other || passes_nan_on(family) || !is_floating(results[0].dtype))
    return;
  const bool interpolates = contains(family, "upsample") || contains(family, "grid_sampler");
  const auto is_huge = [&](const Operand& operand, std::size_t i) {
    const double size = std::abs(operand.values[i]);
    return size > largest_while_computing(results[0].dtype) / 16 && (interpolates || std::isfinite(size));
  };
  if (!contains(family, "nearest")) spread(call, is_huge, kOverflow, results);
}

/// Where one formula gives an infinity, another gives NaN, as a running variance or a weight of zero does.
void mark_weighed_infinities(const Invocation& call, Operands& results) {
  const std::string_view family = call.op.family;
  if (has_only_finite(results) ||
      (!is_among(family, " var std var_mean std_mean cov _softmax_backward_data _trilinear bilinear ") &&
       !contains(family, "margin_loss")))
    return;
  for (Operand& result : results) {
    for (std::size_t i = 0; i < result.values.size(); ++i) {
      if (has_only_finite(call.operands) ? is_not_finite(result, i) : is_infinite(result.values, i))
        result.add(kOverflow, i);
    }
  }
  // Eager's running mean has made NaN of it.
  if (is_among(family, " var std var_mean std_mean "))
    spread(
        call, [](const Operand& operand, std::size_t i) { return is_infinite(operand.values, i); }, kOverflow,
        results);
}

}  // namespace

bool is_infinite(const Elements& elements, std::size_t index) {
  return is_complex(elements.dtype) ? !std::isfinite(std::abs(elements[index]))
                                    : std::isinf(elements[index].real());
}

void mark_overflows(const Invocation& call, Operands& results) {
  if (call.operands.empty() || results.empty()) return;
  mark_complex_infinities(call, results);
  mark_conversions(call, results);
  mark_norms(call, results);
  mark_overflowing_products(call, results);
  mark_scaled_factors(call, results);
  mark_huge_quotients(call, results);
  mark_padded_convolutions(call, results);
  mark_huge_terms(call, results);
  mark_weighed_infinities(call, results);
}

void mark_infinite_gradients(const Invocation& call, Operands& results) {
  // A copy of an infinity that the forward saved is as certain as that was.
  if (has_only_finite(results) ||
      (!has_only_finite(call.operands) && only_moves(call.op.family, call.operands)))
    return;
  for (Operand& result : results) {
    for (std::size_t i = 0; i < result.values.size(); ++i) {
      if (is_infinite(result.values, i)) result.add(kOverflow, i);
    }
  }
}

}  // namespace stridefuzz::oracle
