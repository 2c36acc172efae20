#include "oracle/validity/error_analysis.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>

#include "oracle/eager/invalid_code.h"
#include "oracle/eager/tensors.h"
#include "oracle/validity/families.h"
#include "oracle/validity/hazards.h"
#include "oracle/validity/margins.h"
#include "oracle/validity/overflows.h"
#include "oracle/validity/reach.h"
#include "oracle/validity/rounding.h"
#include "oracle/validity/zero_signs.h"
#include "support/activity.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// LibTorch keeps this key for others. A call reaches it before autograd.
constexpr c10::DispatchKey kFollowingKey = c10::DispatchKey::DeferredInit;

thread_local ErrorAnalysis* follower = nullptr;
thread_local ErrorAnalysis::Following following;

void follow(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, Stack* stack) {
  const EagerScope ours(false);
  const Operator* op = find_operator(without_aten(c10::toString(handle.operator_name())));
  const bool is_opened = op != nullptr && saves_a_rounded_intermediate(op->family);
  const bool is_backward = following == ErrorAnalysis::Following::Backward;
  std::optional<c10::impl::ExcludeDispatchKeyGuard> only_this_call;
  if (!is_opened && (is_backward || handle.operator_name().name == "aten::clone"))
    only_this_call.emplace(kFollowingKey);
  const auto call = [&] {
    const EagerScope eager;
    handle.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kFollowingKey), stack);
  };
  if (follower == nullptr || op == nullptr || is_opened) return call();
  is_backward ? follower->follow_in_backward(*op, *stack, call) : follower->follow_saved(*op, *stack, call);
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

Stack last_of(const Stack& stack, std::size_t count) {
  return {stack.end() - static_cast<std::ptrdiff_t>(count), stack.end()};
}

Tensors readable_in(const Stack& values) {
  Tensors found;
  for (const c10::IValue& value : values)
    std::ranges::copy_if(tensors_in(value), std::back_inserter(found), can_be_read);
  return found;
}

bool is_wholly_excused(const Operand& result) {
  return !result.marks.empty() &&
         std::ranges::all_of(result.marks, [](Mark mark) { return (mark & kOverflow) != 0; });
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

Mark ErrorAnalysis::Reading::excuses() const {
  Mark all = of_all_results;
  for (const Operands* sources : {&operands, &storages}) {
    for (const Operand& source : *sources) all |= union_of(source.marks);
  }
  return all & kExcuses;
}

Marks ErrorAnalysis::marks_of(const at::Tensor& tensor) const {
  Marks marks = marks_.of(tensor);
  if (!exposure_.is_exposing(tensor)) return marks;
  marks.resize(tensor.numel());
  for (Mark& mark : marks) mark |= kLayout;
  return marks;
}

Marks ErrorAnalysis::marks_of_gradient(const at::Tensor& gradient) const {
  Marks marks = marks_of(gradient);
  if (excuses_of_every_gradient_ != 0) marks.resize(gradient.numel());
  for (Mark& mark : marks) mark |= excuses_of_every_gradient_;
  return marks;
}

ErrorAnalysis::Reading ErrorAnalysis::read(const Operator& op, const Stack& arguments) const {
  Operands operands;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    if (!reads_values(op, slot)) continue;
    operands.reserve(arguments.size());
    std::size_t items = 0;
    for (const c10::IValue& item :
         arguments[i].isList() ? arguments[i].toListRef() : c10::ArrayRef(arguments[i])) {
      if (item.isTensor() && item.toTensor().defined()) {
        operands.push_back(measured(slot.name, item.toTensor()));
        operands.back().errors = bounds_.of(item.toTensor());
        operands.back().marks = marks_of(item.toTensor());
      } else if (item.isScalar()) {
        operands.push_back(number(slot.name, item.toScalar()));
      } else {
        continue;
      }
      if (numbers_have_open_signs_ && operands.back().is_number) operands.back().add_to_all(kOpenSign);
      operands.back().slot = i;
      if (arguments[i].isList()) operands.back().item = items++;
    }
  }
  Reading reading{.storages = storages_behind(op, operands)};
  for (Operand& storage : reading.storages) {
    storage.errors = bounds_.of(storage.tensor);
    storage.marks = marks_.of(storage.tensor);
  }
  for (const Operand& operand : operands) {
    if (!reading.storages.empty() && operand.tensor.defined() && exposure_.is_exposing(operand.tensor))
      reading.of_all_results = kLayout;
  }
  reading.operands = std::move(operands);
  return reading;
}

void ErrorAnalysis::call_and_follow(const Operator& op, Stack& stack, const Reading& reading) {
  const bool saves_bounds =
      !op.schema.is_pure() && std::ranges::any_of(reading.operands, &Operand::is_rounded);
  excuses_of_saved_ = reading.excuses();
  std::optional<FollowingScope> scope;
  if (saves_a_rounded_intermediate(op.family)) {
    scope.emplace(*this, Following::Backward, /*bounds_too=*/true);  // Its parts matter only to the backward.
  } else if (!op.is_custom && (saves_bounds || excuses_of_saved_ != 0)) {
    scope.emplace(*this, Following::Saved, saves_bounds);
  }
  op.call(stack);
}

void ErrorAnalysis::mark_results(const Invocation& call, const Reading& reading, Operands& results) const {
  const Mark excuses = reading.excuses();
  for (const Mark excuse : {kOverflow, kLayout}) {
    const auto has_it = [=](const Operand& operand, std::size_t i) { return operand.has(excuse, i); };
    if ((excuses & excuse) != 0) spread(call, has_it, excuse, results);
  }
  for (Operand& result : results) result.add_to_all(reading.of_all_results);
  // A user's operator runs the same code on both sides.
  if (!call.op.is_custom || is_rounded(reading)) mark_overflows(call, results);
}

void ErrorAnalysis::store(Operands& results) {
  for (Operand& result : results) {
    // An excused element needs no bound, and one could only put a margin or a pole in doubt.
    if (result.is_rounded() && result.has(kOverflow)) {
      for (std::size_t i = 0; i < result.errors.size(); ++i) {
        if (result.has(kOverflow, i / parts_of(result.dtype))) result.errors[i] = 0;
      }
    }
    bounds_.set(result.tensor, result.errors);
    marks_.set(result.tensor, result.marks);
  }
  for (const Operand& result : results) {
    if (result.elements > 0 && exposure_.is_exposing(result.tensor))
      marks_.add_to_all(result.tensor.storage(), kLayout);
  }
}

void ErrorAnalysis::bound_results(const Invocation& call, const Reading& reading, Operands& results,
                                  Pass pass) const {
  const Operator& op = call.op;
  const Stack& arguments = call.arguments;
  const Operands& operands = call.operands;
  const std::string_view family = without_foreach(op.family);
  const bool inherits = is_rounded(reading);
  const bool jumps = arithmetic_of(family) == Arithmetic::Jump || rounds_its_quotient(op, arguments);
  // Another implementation adds up gradients in another order, so a sum that is exact here need not be there.
  const bool may_be_exact = pass == Pass::Forward || jumps || only_moves(family, operands);
  if (inherits) check_distance_from_poles(family, operands);

  bool needs_bounds = false;
  for (const Operand& result : results) {
    // That `nonzero` finds nothing is a decision too.
    const bool is_empty = result.elements == 0 && !op.schema.depends_on_data;
    if (is_empty || operands.empty() || is_wholly_excused(result)) continue;
    // A user's operator runs the same code on both sides.
    const bool rounds = !op.is_custom && is_float_or_complex(result.dtype) &&
                        !(may_be_exact && is_exact(op.family, operands, result));
    if ((inherits || (rounds && !rounds_its_quotient(op, arguments))) &&
        (jumps || !is_float_or_complex(result.dtype)))
      check_margins(op, arguments, operands, result.dtype);
    const bool follows = !jumps || is_among(family, " frac remainder fmod _unique2 ");
    needs_bounds = needs_bounds || (is_float_or_complex(result.dtype) && (rounds || (inherits && follows)));
  }
  if (needs_bounds) bound_errors(call, results, subnormals_);
}

Operands ErrorAnalysis::bound(const Operator& op, const Stack& arguments, const Reading& reading,
                              const Stack& results) {
  const Operands& operands = reading.operands;
  const Invocation call{op, arguments, operands, reading.storages};
  const Mark deciding = reading.excuses() == 0 ? 0 : excuses_that_decide(call, results);
  if ((deciding & kOverflow) != 0)
    throw IllDefined(InvalidCode::OutOfRange,
                     "what comes of an overflow decides a size, an index or a number");
  layout_decides_a_size_ = layout_decides_a_size_ || deciding != 0;
  if (!results.empty() && results[0].isScalar()) {
    if (is_rounded(reading)) check_margins(op, arguments, operands, DType::Bool);
    numbers_have_open_signs_ |= std::ranges::any_of(operands, has_a_zero_of_open_sign);
  }
  Operands values = new_values(op, arguments, results);
  if (op.leaves_undefined()) return values;
  if (uses_autograd(op.family)) {
    if (rounding_decides_a_gradient_ && !values.empty())
      throw IllDefined(InvalidCode::Margin, "a rounded value decides a gradient that it reads");
    for (const Operand& result : values)
      marks_.add_to_all(result.tensor.storage(), kOpenSign | excuses_of_every_gradient_);
    return values;
  }
  // A backward adds to the ledger, and no sign of a gradient's zero is fixed.
  if (op.family == "record_grad") marks_.add(operands[1].tensor, Marks(operands[1].values.size(), kOpenSign));

  for (const Operand& result : values) {
    if (result.elements == 0 || (op.is_custom && !is_rounded(reading))) continue;
    check_signs_of_divisors(call);
    check_integer_range(op.family, operands, result);
  }
  mark_results(call, reading, values);
  mark_open_signs(call, values);
  bound_results(call, reading, values, Pass::Forward);
  round_trips_.follow(call, values, subnormals_);
  store(values);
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
  if (op.changes_metadata || op.leaves_undefined()) return call();
  const Stack arguments = last_of(stack, op.schema.arguments.size());
  const bool is_readable = all_can_be_read(arguments);
  Reading reading = as_our_own([&] { return is_readable ? read(op, arguments) : Reading(); });
  call();
  const Stack results = last_of(stack, op.schema.returns.size());
  exposure_.follow_views(op, arguments, results);
  if (op.always_views) return;
  if (exposure_.steers_the_running_node()) reading.of_all_results = kLayout;
  if (!is_readable || !all_can_be_read(results)) {
    Mark excuses = reading.of_all_results;
    for (const at::Tensor& tensor : readable_in(arguments)) excuses |= union_of(marks_of(tensor)) & kExcuses;
    for (const at::Tensor& tensor : readable_in(results)) marks_.add(tensor, Marks(tensor.numel(), excuses));
    return;
  }
  if (!results.empty() && results[0].isScalar()) excuses_of_every_gradient_ |= reading.excuses();
  // This is how the backward of amax finds the winner, and its forward has made sure of that.
  const bool finds_the_winner = op.family == "eq" &&
                                std::ranges::none_of(reading.operands, &Operand::is_number) &&
                                std::ranges::all_of(reading.operands, &Operand::is_rounded);
  as_our_own([&] {
    const Invocation invocation{op, arguments, reading.operands, reading.storages};
    Operands values = new_values(op, arguments, results);
    mark_results(invocation, reading, values);
    mark_infinite_gradients(invocation, values);
    try {
      if (follows_bounds_ && !finds_the_winner) bound_results(invocation, reading, values, Pass::Backward);
    } catch (const IllDefined&) {
      rounding_decides_a_gradient_ = true;
    }
    // What a backward writes to a ledger has no fixed sign.
    for (Operand& value : values) {
      if (marks_.has_any(value.tensor.storage())) value.add_to_all(kOpenSign);
    }
    store(values);
  });
}

void ErrorAnalysis::follow_saved(const Operator& op, Stack& stack, const std::function<void()>& call) {
  const Tensors given = readable_in(last_of(stack, op.schema.arguments.size()));
  call();
  for (const at::Tensor& made : readable_in(last_of(stack, op.schema.returns.size()))) {
    if (op.family == "clone" && !given.empty()) {
      if (follows_bounds_) bounds_.set(made, bounds_.of(given[0]));
      marks_.set(made, marks_of(given[0]));
    } else if (excuses_of_saved_ != 0 && std::ranges::count(given, storage_id(made), storage_id) == 0) {
      marks_.add_to_all(made.storage(), excuses_of_saved_);  // A result then gets its own marks instead.
    }
  }
}

ErrorAnalysis::FollowingScope::FollowingScope(ErrorAnalysis& analysis, Following what, bool bounds_too)
    : guard_(kFollowingKey) {
  [[maybe_unused]] static const torch::Library fallback = [] {
    torch::Library library(torch::Library::IMPL, "_", kFollowingKey, __FILE__, __LINE__);
    library.fallback(torch::CppFunction::makeFromBoxedFunction<&follow>());
    return library;
  }();
  follower = &analysis;
  following = what;
  analysis.follows_bounds_ = bounds_too;
}

ErrorAnalysis::FollowingScope::~FollowingScope() { follower = nullptr; }

}  // namespace stridefuzz::oracle
