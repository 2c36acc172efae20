#include "oracle/validity/precise_run.h"

#include <ATen/ops/view_as_real.h>
#include <c10/core/GradMode.h>

#include "oracle/eager/tensors.h"
#include "oracle/validity/hazards.h"
#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

using Change = std::function<at::Tensor(const at::Tensor& original, at::Tensor widened)>;

c10::IValue widened(const Operator& op, const c10::IValue& value, const Change& change) {
  if (value.isList()) {
    c10::impl::GenericList items = value.toList().copy();
    for (std::size_t i = 0; i < items.size(); ++i) items.set(i, widened(op, items.get(i), change));
    return items;
  }
  if (!value.isTensor() || !value.toTensor().defined()) return value;
  const at::Tensor& tensor = value.toTensor();
  const c10::ScalarType wide = tensor.is_complex()                          ? at::kComplexDouble
                               : tensor.is_floating_point() || op.pointwise ? at::kDouble
                                                                            : tensor.scalar_type();
  return change(tensor, tensor.detach().to(wide, /*non_blocking=*/false, /*copy=*/true));
}

/// Empty if it raises.
std::vector<Elements> run_widened(const Operator& op, const Stack& arguments, const Change& change) {
  const c10::NoGradGuard no_grad;
  Stack stack;
  Tensors outputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    const bool names_a_float = slot.type == Schema::Type::DType && arguments[i].isInt() &&
                               c10::isFloatingType(arguments[i].toScalarType());
    stack.push_back(names_a_float ? c10::IValue(at::kDouble) : widened(op, arguments[i], change));
    if (slot.written) std::ranges::copy(tensors_in(stack.back()), std::back_inserter(outputs));
  }
  try {
    op.call(stack);
  } catch (const c10::Error&) {
    return {};
  }
  if (outputs.empty()) {
    for (const c10::IValue& result : stack)
      std::ranges::copy(tensors_in(result), std::back_inserter(outputs));
  }
  std::vector<Elements> values;
  for (const at::Tensor& output : outputs) values.push_back(elements_of(output));
  return values;
}

bool is_finite(std::complex<double> value) { return std::isfinite(std::abs(value)); }

/// `apart` is what an element counts for that is finite on one side only.
double distance(const std::vector<Elements>& a, const std::vector<Elements>& b, double apart) {
  double largest = 0;
  for (std::size_t output = 0; output < std::min(a.size(), b.size()); ++output) {
    for (std::size_t i = 0; i < std::min(a[output].size(), b[output].size()); ++i) {
      const std::complex<double> x = a[output][i];
      const std::complex<double> y = b[output][i];
      if (is_finite(x) || is_finite(y))
        largest = std::max(largest, is_finite(x - y) ? std::abs(x - y) : apart);
    }
  }
  return largest;
}

/// Up and down without a pattern, since an operator such as softmax ignores a common shift.
at::Tensor shaken(const at::Tensor& tensor, double amount) {
  const at::Tensor signs =
      tensor.new_ones({tensor.numel()}, at::kDouble).cumsum(0).square().sin().sign().view(tensor.sizes());
  return tensor.is_complex() ? tensor.add(signs.mul(c10::complex<double>(amount, amount)))
                             : tensor.add(signs, amount);
}

/// Moves to a whole number what lies within `amount` of one. That is where poles are, and a shake can jump
/// them.
at::Tensor snapped(at::Tensor tensor, double amount) {
  const at::Tensor parts = tensor.is_complex() ? at::view_as_real(tensor) : tensor;
  const at::Tensor whole = parts.round();
  parts.copy_(whole.where(parts.sub(whole).abs().le(amount), parts));
  return tensor;
}

}  // namespace

PreciseRun::PreciseRun(const Operator& op, const Stack& arguments,
                       const std::function<double(const at::Tensor&)>& slack)
    : centre_(run_widened(op, arguments, [](const at::Tensor&, at::Tensor wide) { return wide; })) {
  for (const c10::IValue& argument : arguments) {
    for (const at::Tensor& operand : tensors_in(argument)) {
      // A complex operand always moves a little: on a branch cut the sign of a zero decides.
      const double amount = std::max(slack(operand), operand.is_complex() ? 1e-15 : 0);
      if (amount == 0 || centre_.empty()) continue;
      double farthest = 0;
      for (const double signed_amount : {amount, -amount}) {
        const auto shake = [&](const at::Tensor& original, const at::Tensor& wide) {
          return original.is_same(operand) ? shaken(wide, signed_amount) : wide;
        };
        farthest = std::max(farthest, distance(centre_, run_widened(op, arguments, shake), INFINITY));
      }
      drift_ += 2 * farthest;
      const auto snap = [&](const at::Tensor& original, const at::Tensor& wide) {
        return original.is_same(operand) && !c10::isIntegralType(wide.scalar_type(), true)
                   ? snapped(wide, slack(operand))
                   : wide;
      };
      if (slack(operand) > 0 && std::isinf(distance(centre_, run_widened(op, arguments, snap), INFINITY)))
        drift_ = INFINITY;
    }
  }
  if (std::isinf(drift_)) throw Error("a rounded value lies at a singularity");
}

std::optional<double> PreciseRun::spread(const Tensors& eager) const {
  if (centre_.empty()) return std::nullopt;
  std::vector<Elements> values;
  for (const at::Tensor& tensor : eager) values.push_back(elements_of(tensor));
  return distance(centre_, values, 0) + drift_;
}

}  // namespace stridefuzz::oracle
