#include "oracle/validity/error_analysis.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>

#include "oracle/eager/flaw.h"
#include "oracle/eager/tensors.h"
#include "oracle/validity/families.h"
#include "oracle/validity/hazards.h"
#include "oracle/validity/margins.h"
#include "oracle/validity/rounding.h"
#include "support/activity.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// LibTorch keeps this key for others. A call reaches it before autograd.
constexpr c10::DispatchKey kFollowingKey = c10::DispatchKey::DeferredInit;

thread_local ErrorAnalysis* follower = nullptr;
thread_local ErrorAnalysis::Following following;

void follow(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, Stack* stack) {
  const bool is_backward = following == ErrorAnalysis::Following::Backward;
  std::optional<c10::impl::ExcludeDispatchKeyGuard> only_this_call;
  if (is_backward || handle.operator_name().name == "aten::clone") only_this_call.emplace(kFollowingKey);
  const EagerScope ours(false);
  const auto call = [&] {
    const EagerScope eager;
    handle.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kFollowingKey), stack);
  };
  const Operator* op = find_operator(without_aten(c10::toString(handle.operator_name())));
  if (follower == nullptr || op == nullptr) return call();
  is_backward ? follower->follow_in_backward(*op, *stack, call) : follower->follow_clone(*op, *stack, call);
}

bool can_be_read(const at::Tensor& tensor) {
  return tensor.layout() == c10::kStrided && tensor.is_cpu() && !tensor._is_zerotensor() &&
         is_within_its_storage(tensor);
}

bool all_can_be_read(const Stack& values) {
  return std::ranges::all_of(
      values, [](const c10::IValue& value) { return std::ranges::all_of(tensors_in(value), can_be_read); });
}

Operand number(std::string_view name, const c10::Scalar& scalar) {
  const auto value = static_cast<std::complex<double>>(scalar.toComplexDouble());
  const DType dtype = dtype_of(scalar.type());
  std::string bytes(element_size(dtype), '\0');
  encode(bytes.data(), dtype, value);
  Operand operand{.name = name, .dtype = dtype, .is_number = true, .values = {dtype, std::move(bytes)}};
  operand.extent.include(value.real());
  if (value.imag() != 0) operand.extent.include(value.imag());
  return operand;
}

bool is_rounded(const ErrorAnalysis::Reading& reading) {
  return std::ranges::any_of(reading.operands, &Operand::is_rounded) ||
         std::ranges::any_of(reading.storages, &Operand::is_rounded);
}

bool rounds_its_quotient(const Operator& op, const Stack& arguments) {
  return op.family == "div" && std::ranges::any_of(arguments, &c10::IValue::isString);
}

/// A view is no result of this kind, and neither is a change of metadata.
Operands new_values(const Operator& op, const Stack& arguments, const Stack& results) {
  Operands found;
  if (op.changes_metadata || op.always_views) return found;
  for (const at::Tensor& tensor : outcome_of(op, arguments, results)) {
    const bool is_a_view =
        op.schema.is_pure() && std::ranges::any_of(arguments, [&](const c10::IValue& argument) {
          return !is_written(op, arguments, &argument - arguments.data()) &&
                 std::ranges::count(tensors_in(argument), storage_id(tensor), storage_id) > 0;
        });
    if (!is_a_view) found.push_back(measured("", tensor));
  }
  return found;
}

}  // namespace

bool reads_values(const Operator& op, const Schema::Slot& slot) {
  if (op.changes_metadata || op.always_views || op.family.starts_with("sym_") || uses_autograd(op.family) ||
      (slot.written && slot.keyword_only))
    return false;
  if (slot.name != "self") return slot.type == Schema::Type::Tensor || slot.type == Schema::Type::Scalar;
  return !op.family.ends_with("_like") && !op.family.starts_with("new_") && op.family != "copy" &&
         op.family != "fill" && op.family != "zero";
}

ErrorAnalysis::Reading ErrorAnalysis::read(const Operator& op, const Stack& arguments) const {
  Operands operands;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    if (!reads_values(op, slot)) continue;
    operands.reserve(arguments.size());
    for (const c10::IValue& item :
         arguments[i].isList() ? arguments[i].toListRef() : c10::ArrayRef(arguments[i])) {
      if (item.isTensor() && item.toTensor().defined()) {
        operands.push_back(measured(slot.name, item.toTensor()));
        operands.back().errors = bounds_.of(item.toTensor());
      } else if (item.isScalar()) {
        operands.push_back(number(slot.name, item.toScalar()));
      } else {
        continue;
      }
      operands.back().slot = i;
    }
  }
  Operands storages = storages_behind(op, operands, bounds_);
  return {std::move(operands), std::move(storages)};
}

void ErrorAnalysis::bound_results(const Operator& op, const Stack& arguments, const Reading& reading,
                                  Operands& results, Pass pass) {
  const Operands& operands = reading.operands;
  const std::string_view family = without_foreach(op.family);
  const bool inherits = is_rounded(reading);
  const bool jumps = arithmetic_of(family) == Arithmetic::Jump || rounds_its_quotient(op, arguments);
  // Another implementation adds up gradients in another order, so a sum that is exact here need not be there.
  const bool may_be_exact = pass == Pass::Forward || jumps || only_moves(family, operands);
  if (inherits) check_distance_from_poles(family, operands);

  bool needs_bounds = false;
  for (const Operand& result : results) {
    if (result.elements == 0 || operands.empty()) continue;
    // A user's operator runs the same code on both sides.
    const bool rounds = !op.is_custom && is_float_or_complex(result.dtype) &&
                        !(may_be_exact && is_exact(op.family, operands, result));
    if ((inherits || (rounds && !rounds_its_quotient(op, arguments))) &&
        (jumps || !is_float_or_complex(result.dtype)))
      check_margins(op, arguments, operands, result.dtype);
    const bool follows = !jumps || is_among(family, " frac remainder fmod _unique2 ");
    needs_bounds = needs_bounds || (is_float_or_complex(result.dtype) && (rounds || (inherits && follows)));
  }
  if (needs_bounds) {
    std::vector<Parts> found = bound_errors(op, arguments, operands, reading.storages, results, subnormals_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (std::ranges::any_of(found[i], [](double bound) { return bound != 0; }))
        results[i].errors = std::move(found[i]);
    }
  }
  for (const Operand& result : results) bounds_.set(result.tensor, result.errors);
}

Operands ErrorAnalysis::bound(const Operator& op, const Stack& arguments, const Reading& reading,
                              const Stack& results) {
  const Operands& operands = reading.operands;
  if (!results.empty() && results[0].isScalar() && is_rounded(reading))
    check_margins(op, arguments, operands, DType::Bool);
  Operands values = new_values(op, arguments, results);
  if (op.leaves_undefined()) return values;
  if (uses_autograd(op.family)) {
    if (rounding_decides_a_gradient_ && !values.empty())
      throw IllDefined(Flaw::Margin, "a rounded value decides a gradient that it reads");
    return values;
  }

  for (const Operand& result : values) {
    const bool is_the_users = op.is_custom && !is_rounded(reading);
    if (result.elements > 0 && !is_the_users) check_range(op.family, operands, result);
  }
  bound_results(op, arguments, reading, values, Pass::Forward);
  for (Operand& result : values) {
    if (!result.is_rounded()) continue;
    result.values.tolerance = result.errors;
    has_rounded_ = true;
    has_wide_bounds_ = has_wide_bounds_ || result.values.is_too_loosely_bounded();
  }
  if (is_among(op.family, " amax amin max min ") && operands.size() == 1 && operands[0].is_rounded() &&
      values[0].tensor.requires_grad()) {
    try {
      check_winner(op, arguments, operands[0]);
    } catch (const IllDefined&) {
      rounding_decides_a_gradient_ = true;
    }
  }
  return values;
}

void ErrorAnalysis::follow_in_backward(const Operator& op, Stack& stack, const std::function<void()>& call) {
  const auto from = [&](std::size_t count) {
    return Stack(stack.end() - static_cast<std::ptrdiff_t>(count), stack.end());
  };
  if (op.always_views || op.changes_metadata || op.leaves_undefined()) return call();
  const Stack arguments = from(op.schema.arguments.size());
  const bool is_readable = all_can_be_read(arguments);
  Reading reading = as_our_own([&] { return is_readable ? read(op, arguments) : Reading(); });
  call();
  const Stack results = from(op.schema.returns.size());
  if (!is_readable || !all_can_be_read(results)) return;
  // This is how the backward of amax finds the winner, and its forward has made sure of that.
  if (op.family == "eq" && std::ranges::none_of(reading.operands, &Operand::is_number) &&
      std::ranges::all_of(reading.operands, &Operand::is_rounded))
    return;
  try {
    as_our_own([&] {
      Operands values = new_values(op, arguments, results);
      bound_results(op, arguments, reading, values, Pass::Backward);
    });
  } catch (const IllDefined&) {
    rounding_decides_a_gradient_ = true;
  }
}

void ErrorAnalysis::follow_clone(const Operator& op, Stack& stack, const std::function<void()>& call) {
  if (op.family != "clone") return call();
  const at::Tensor source = stack[stack.size() - op.schema.arguments.size()].toTensor();
  call();
  if (can_be_read(source)) bounds_.set(stack.back().toTensor(), bounds_.of(source));
}

ErrorAnalysis::FollowingScope::FollowingScope(ErrorAnalysis& analysis, Following what)
    : guard_(kFollowingKey) {
  [[maybe_unused]] static const torch::Library fallback = [] {
    torch::Library library(torch::Library::IMPL, "_", kFollowingKey, __FILE__, __LINE__);
    library.fallback(torch::CppFunction::makeFromBoxedFunction<&follow>());
    return library;
  }();
  follower = &analysis;
  following = what;
}

ErrorAnalysis::FollowingScope::~FollowingScope() { follower = nullptr; }

}  // namespace stridefuzz::oracle
