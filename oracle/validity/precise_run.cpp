#include "oracle/validity/precise_run.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "oracle/eager/tensors.h"
#include "oracle/validity/hazards.h"
#include "support/activity.h"

namespace stridefuzz::oracle {
namespace {

bool is_a_tensor(const Operand& operand) { return operand.tensor.defined() && !operand.is_number; }

/// The items of a list are written in turn, so a later one may read what an earlier one wrote.
bool has_items_that_alias(const Operator& op, const Operands& operands) {
  if (std::ranges::none_of(op.schema.arguments,
                           [](const Schema::Slot& slot) { return slot.list && slot.written; }))
    return false;
  std::set<const void*> seen;
  return std::ranges::any_of(operands, [&](const Operand& operand) {
    return is_a_tensor(operand) && !seen.insert(storage_id(operand.tensor)).second;
  });
}

const Operand* storage_of(const Operand& operand, const Operands& storages) {
  const auto found = std::ranges::find_if(storages, [&](const Operand& storage) {
    return storage.dtype == operand.dtype && storage.tensor.is_alias_of(operand.tensor);
  });
  return found == storages.end() ? nullptr : &*found;
}

}  // namespace

Parts parts_in(const Elements& elements) {
  Parts parts;
  parts.reserve(elements.size() * parts_of(elements.dtype));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::complex<double> value = elements[i];
    parts.push_back(value.real());
    if (is_complex(elements.dtype)) parts.push_back(value.imag());
  }
  return parts;
}

Tensors outcome_of(const Operator& op, const Stack& arguments, const Stack& results) {
  Tensors outcome;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(op, arguments, i))
      std::ranges::copy(tensors_in(arguments[i]), std::back_inserter(outcome));
  }
  const std::size_t written = outcome.size();
  for (const c10::IValue& value : results) {
    for (const at::Tensor& result : tensors_in(value)) {
      const auto is_it = [&](const at::Tensor& destination) { return destination.is_same(result); };
      if (std::ranges::none_of(std::span(outcome).first(written), is_it)) outcome.push_back(result);
    }
  }
  return outcome;
}

Operands storages_behind(const Operator& op, const Operands& operands) {
  Operands storages;
  if (!op.family.starts_with("as_strided") && !has_items_that_alias(op, operands)) return storages;
  for (const Operand& operand : operands) {
    if (!is_a_tensor(operand) || storage_of(operand, storages) != nullptr) continue;
    const auto elements =
        static_cast<std::int64_t>(operand.tensor.storage().nbytes() / operand.tensor.itemsize());
    Operand& storage = storages.emplace_back(
        measured(operand.name, operand.tensor.tensor_data().as_strided({elements}, {1}, 0)));
    storage.slot = operand.slot;
  }
  return storages;
}

bool is_padded_convolution(const Operator& op, const Stack& arguments) {
  if (!op.family.starts_with("conv")) return false;
  const c10::IValue padding = argument_named(op, arguments, "padding");
  return padding.isString() ||
         (padding.isIntList() &&
          std::ranges::any_of(padding.toIntVector(), [](std::int64_t size) { return size > 0; }));
}

struct PreciseRun::Copies {
  const Change& change;
  Operands::const_iterator next;  // The operands come in the order of the arguments.
  std::map<const Operand*, at::Tensor> of_storages;
};

c10::ScalarType PreciseRun::widest(c10::ScalarType type) const {
  if (c10::isComplexType(type)) return at::kComplexDouble;
  return c10::isFloatingType(type) || widening_ == Widening::AllData ? at::kDouble : type;
}

bool PreciseRun::is_widened(const Operand& operand) const {
  if (is_float_or_complex(operand.dtype)) return true;
  if (widening_ == Widening::Floats || is_index(operand)) return false;
  return operand.dtype != DType::Bool ||
         (widening_ == Widening::AllData && operand.name != "mask" && operand.name != "condition");
}

at::Tensor PreciseRun::copy_of(const Operand& operand, const Change& change) const {
  const c10::ScalarType wide = is_complex(operand.dtype) ? at::kComplexDouble : at::kDouble;
  const at::Tensor copy = at::detail::empty_cpu({std::ssize(operand.values)},
                                                is_widened(operand) ? wide : scalar_type_of(operand.dtype));
  void* data = copy.storage().mutable_data();
  if (!is_widened(operand)) {
    std::ranges::copy(operand.values.bytes.view(), static_cast<char*>(data));
    return copy;
  }
  const Parts parts = parts_in(operand.values);
  for (std::size_t i = 0; i < parts.size(); ++i) static_cast<double*>(data)[i] = change(operand, i, parts[i]);
  return copy;
}

c10::IValue PreciseRun::widened(std::size_t slot, const c10::IValue& value, Copies& copies) const {
  if (value.isList()) {
    c10::impl::GenericList items = value.toList().copy();
    for (std::size_t i = 0; i < items.size(); ++i) items.set(i, widened(slot, items.get(i), copies));
    return items;
  }
  if (op_.schema.arguments[slot].type == Schema::Type::DType && value.isInt())
    return widest(value.toScalarType());
  const bool is_tensor = value.isTensor() && value.toTensor().defined();
  if (!is_tensor && !value.isScalar()) return value;
  if (copies.next == operands_.end() || copies.next->slot != slot) {
    if (!is_tensor) return value;
    // Its values are not read.
    return value.toTensor().new_zeros(value.toTensor().sizes(), widest(value.toTensor().scalar_type()));
  }

  const Operand& operand = *copies.next++;
  if (!is_tensor) {
    if (!is_widened(operand)) return value;
    const c10::Scalar changed = copy_of(operand, copies.change).item();
    return changed;
  }
  const at::Tensor& tensor = operand.tensor;
  const Operand* storage = storage_of(operand, storages_);
  if (storage == nullptr) return copy_of(operand, copies.change).view(tensor.sizes());
  at::Tensor& whole = copies.of_storages[storage];
  if (!whole.defined()) whole = copy_of(*storage, copies.change);
  return whole.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

std::optional<Parts> PreciseRun::operator()(const Change& change) const {
  const c10::NoGradGuard no_grad;
  Copies copies{change, operands_.begin()};
  Stack arguments;
  Stack results;
  try {
    for (std::size_t slot = 0; slot < arguments_.size(); ++slot)
      arguments.push_back(widened(slot, arguments_[slot], copies));
    results = arguments;
    const EagerScope eager;
    op_.call(results);
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {  // A number that does not fit its dtype raises no c10::Error.
    return std::nullopt;
  }
  Parts parts;
  for (const at::Tensor& tensor : outcome_of(op_, arguments, results))
    std::ranges::copy(parts_in(elements_of(tensor)), std::back_inserter(parts));
  return parts;
}

}  // namespace stridefuzz::oracle
