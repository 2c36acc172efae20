#include "oracle/validity/validity.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Generator.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>
#include <ranges>

#include "corpus/format/limits.h"
#include "oracle/eager/tensors.h"
#include "oracle/validity/hazards.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

bool leaves_undefined(const Operator& op) { return contains(op.family, "empty"); }
bool resizes(const Operator& op) { return op.family == "resize" || op.family == "resize_as"; }
bool names_addresses(const Operator& op) { return op.family.starts_with("as_strided") || resizes(op); }

bool sizes_depend_on_data(const Operator& op, const Stack& arguments) {
  if (op.family == "index" || op.family == "index_put")
    return std::ranges::count(tensors_in(arguments[1]), at::kBool, &at::Tensor::scalar_type) > 0;
  return op.family == "nonzero" || op.family == "masked_select" || op.family == "item" ||
         op.family == "_local_scalar_dense" || contains(op.family, "unique");
}

bool rebinds(const Operator& op) { return op.family == "set" || op.family == "set_data" || resizes(op); }

/// Whether the values of an argument can matter.
bool reads_values(const Operator& op, const Schema::Slot& slot) {
  if (op.changes_metadata || op.family.starts_with("sym_") || uses_autograd(op.family) ||
      (slot.written && slot.keyword_only))
    return false;
  if (slot.name != "self") return slot.type == Schema::Type::Tensor || slot.type == Schema::Type::Scalar;
  return !op.family.ends_with("_like") && !op.family.starts_with("new_") && op.family != "copy" &&
         op.family != "fill" && op.family != "zero";
}

void check_result(const at::Tensor& result) {
  if (result.layout() != c10::kStrided || !result.is_cpu() || result.is_nested())
    throw Error("a result is not a strided CPU tensor");
  // fill_ with a differentiable value does this, although autograd forbids it everywhere else.
  if (dtype_of(result.scalar_type()) <= DType::Int64 && result.requires_grad())
    throw Error("an integer tensor requires grad");
  if (std::ranges::any_of(result.sizes(), [](std::int64_t size) { return size < 0; }))
    throw Error("a size is negative");
  if (result.dim() > limits::kRank) throw Error("past the limit of {} dims", limits::kRank);
  if (result.numel() > limits::kElements)
    throw Error("past the limit of {} elements in a tensor", limits::kElements);
  if (!is_within_its_storage(result)) throw Error("a tensor reaches outside its storage");
}

DType part_of(DType dtype) { return dtype_of(c10::toRealValueType(scalar_type_of(dtype))); }

bool only_orders(const Operator& op) {
  return op.family == "argmax" || op.family == "argmin" || op.family == "argsort";
}

/// Whether rounding cannot have changed the order of the first argument's values.
bool are_far_apart(const Stack& arguments, const std::vector<Operand>& operands) {
  const Elements elements = elements_of(arguments[0].toTensor());
  std::vector<double> values(elements.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = elements[i].real();
  if (!operands[0].extent.all_finite) return false;
  std::ranges::sort(values);
  return std::ranges::adjacent_find(
             values, [&](double a, double b) { return b - a <= 2 * operands[0].slack; }) == values.end();
}

Operand measured(std::string_view name, const at::Tensor& tensor) {
  Operand operand{name, dtype_of(tensor.scalar_type()), tensor.unsafeGetTensorImpl()->is_wrapped_number(),
                  static_cast<double>(tensor.numel())};
  operand.extent.include(elements_of(tensor));
  return operand;
}

}  // namespace

Validity::~Validity() {
  for (const auto& weak : may_have_history_) {
    const auto tensor = weak.lock();
    if (tensor && tensor->autograd_meta() != nullptr)
      static_cast<torch::autograd::AutogradMeta*>(tensor->autograd_meta())->grad_fn_.reset();
  }
}

Validity::StorageState& Validity::state_of(const c10::Storage& storage) {
  const auto [entry, added] =
      storages_.try_emplace(storage.unsafeGetStorageImpl(), storage, storage.nbytes());
  StorageState& state = entry->second;
  if (storage.nbytes() > state.bytes) {
    state.undefined.resize(state.bytes, false);
    state.undefined.resize(state.bytes = storage.nbytes(), true);
  }
  return state;
}

std::function<bool(std::size_t)> Validity::undefined_test(const StorageState& state, DType dtype) {
  const auto is_foreign = [dtype](DType computed) { return computed != part_of(dtype); };
  if (state.undefined.empty() && std::ranges::none_of(state.computed_as, is_foreign)) return nullptr;
  return [&state, is_foreign, width = static_cast<std::size_t>(element_size(dtype))](std::size_t address) {
    const std::size_t first = address * width;
    for (std::size_t byte = first; byte < first + width && !state.undefined.empty(); ++byte) {
      if (state.undefined[byte]) return true;
    }
    for (const DType computed : state.computed_as | std::views::filter(is_foreign)) {
      const std::size_t step = element_size(computed);
      for (std::size_t byte = first / step * step;
           byte < first + width && byte + step <= state.storage.nbytes(); byte += step) {
        const double value = decode(static_cast<const char*>(state.storage.data()) + byte, computed).real();
        if ((value == 0 && state.has_met_signs) || std::isnan(value) || state.slack > 0) return true;
      }
    }
    return false;
  };
}

bool Validity::has_undefined(const at::Tensor& tensor) {
  const auto is_undefined = undefined_test(state_of(tensor.storage()), dtype_of(tensor.scalar_type()));
  return is_undefined && std::ranges::any_of(addresses_of(tensor), is_undefined);
}

double Validity::slack_for(const Operator& op, const at::Tensor& result, std::optional<double> spread) {
  const Operand seen = measured("", result);
  // A user's operator runs the same code on both sides.
  if (op.is_custom &&
      std::ranges::all_of(operands_, [](const Operand& operand) { return operand.slack == 0; }))
    return 0;
  const double slack = slack_of(op.family, operands_, seen, spread);
  const bool is_constant = slack == 0 && std::ranges::all_of(operands_, &Operand::is_number);
  const auto is_signed = [](const Operand& operand) { return operand.extent.any_negative; };
  // Complex arithmetic has minus signs of its own.
  has_met_signs_ = has_met_signs_ || (op.pointwise && is_complex(seen.dtype)) || is_signed(seen) ||
                   std::ranges::any_of(operands_, is_signed);
  StorageState& state = state_of(result.storage());
  state.has_met_signs = has_met_signs_;
  std::vector<DType>& types = state.computed_as;
  if (in_fn_ && !is_constant && seen.dtype >= DType::Float16 &&
      std::ranges::count(types, part_of(seen.dtype)) == 0)
    types.push_back(part_of(seen.dtype));
  return slack;
}

void Validity::define(const at::Tensor& tensor, double slack) {
  StorageState& state = state_of(tensor.storage());
  state.slack = std::max(state.slack, slack);
  largest_slack_ = std::max(largest_slack_, slack);
  features.add(Feature::Inexact, slack > 0);
  if (state.undefined.empty()) return;
  const auto width = static_cast<std::int64_t>(tensor.itemsize());
  for (const std::int64_t address : addresses_of(tensor))
    std::fill_n(state.undefined.begin() + address * width, width, false);
}

void Validity::qualify(Elements& elements, const c10::Storage& storage,
                       const std::function<Ints()>& addresses) const {
  const auto found = storages_.find(storage.unsafeGetStorageImpl());
  if (found == storages_.end()) return;
  const StorageState& state = found->second;
  elements.slack = state.slack;
  if (const auto is_undefined = undefined_test(state, elements.dtype)) {
    for (const std::size_t address : addresses()) elements.undefined.push_back(is_undefined(address));
  }
}

void Validity::note_operand(const Schema::Slot& slot, const c10::IValue& value) {
  for (const at::Tensor& tensor : tensors_in(value)) {
    reads_undefined_ = reads_undefined_ || has_undefined(tensor);
    operands_.push_back(measured(slot.name, tensor));
    operands_.back().slack = state_of(tensor.storage()).slack;
    // A bool on another dtype's memory can be neither 0 nor 1.
    reads_undefined_ =
        reads_undefined_ || (operands_.back().dtype == DType::Bool && operands_.back().extent.largest > 1);
  }
  if (slot.type != Schema::Type::Scalar) return;
  for (const c10::IValue& item : value.isList() ? value.toListRef() : c10::ArrayRef(value)) {
    if (!item.isScalar()) continue;
    const c10::complex<double> number = item.toScalar().toComplexDouble();
    Operand& operand = operands_.emplace_back(slot.name, dtype_of(item.toScalar().type()), true);
    operand.extent.include(number.real());
    if (number.imag() != 0) operand.extent.include(number.imag());
  }
}

void Validity::before(const Operator& op, const Stack& arguments) {
  operands_.clear();
  reads_undefined_ = false;
  check_before_running(op, arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    if (reads_values(op, slot) && !op.always_views) note_operand(slot, arguments[i]);
  }
  if (only_orders(op) && are_far_apart(arguments, operands_)) {
    for (Operand& operand : operands_) operand.slack = 0;
  }
  if (op.family == "view_copy" && arguments[1].isInt())
    reads_undefined_ =
        reads_undefined_ || has_undefined(arguments[0].toTensor().view(arguments[1].toScalarType()));
  if (op.family == "as_strided_copy") {
    const at::Tensor read = arguments[0].toTensor().detach().as_strided(
        arguments[1].toIntVector(), arguments[2].toIntVector(), arguments[3].toOptional<std::int64_t>());
    reads_undefined_ = reads_undefined_ || has_undefined(read);
  }
  precise_.reset();
  if (op.schema.effect != Schema::Effect::View && !op.seeded && !op.is_custom && !reads_undefined_ &&
      needs_precise_run(op.family, operands_)) {
    precise_.emplace(op, arguments,
                     [&](const at::Tensor& operand) { return state_of(operand.storage()).slack; });
  }
  if (names_addresses(op)) self_addresses_ = addresses_of(arguments[0].toTensor());
  if (rebinds(op)) self_version_ = arguments[0].toTensor()._version();
  features.add(Feature::SizesFromData, in_fn_ && sizes_depend_on_data(op, arguments));
  if (op.seeded) random_state_ = at::detail::getDefaultCPUGenerator().get_state();
  if (in_fn_ && !arguments.empty() && arguments[0].isTensor()) note_situation(op, arguments[0].toTensor());
}

void Validity::after(const Operator& op, const Stack& arguments, const Stack& results) {
  if (op.seeded && !random_state_.equal(at::detail::getDefaultCPUGenerator().get_state()))
    throw Error("it draws random numbers");
  Tensors made;
  Tensors written;
  for (const c10::IValue& value : results) {
    for (const at::Tensor& result : tensors_in(value)) {
      has_met_gradients_ |= result.requires_grad();
      // A view also gets a history from a later write to its base.
      if (result.requires_grad() || result.is_view())
        may_have_history_.emplace_back(result.getIntrusivePtr());
      if (result.is_view()) may_have_history_.emplace_back(result._base().getIntrusivePtr());
      check_result(result);
      features.add(Feature::HalfPrecision, result.is_floating_point() && result.itemsize() == 2);
      features.add(Feature::Complex, result.is_complex());
      features.add(Feature::ChannelsLast, result.dim() == 4 && !result.is_contiguous() &&
                                              result.is_contiguous(c10::MemoryFormat::ChannelsLast));
      features.add(Feature::SeveralDtypes, op.schema.effect == Schema::Effect::View &&
                                               arguments[0].isTensor() &&
                                               result.is_alias_of(arguments[0].toTensor()) &&
                                               result.dtype() != arguments[0].toTensor().dtype());
      features.add(Feature::ZeroSize, result.numel() == 0);
      if (storages_.contains(storage_id(result))) {
        state_of(result.storage());  // It may have grown.
      } else {
        made.push_back(result);
      }
    }
  }
  for (std::size_t i = 0; i < arguments.size() && !op.changes_metadata; ++i) {
    if (op.schema.arguments[i].written)
      std::ranges::copy(tensors_in(arguments[i]), std::back_inserter(written));
  }
  const bool returns_numbers = !results.empty() && results[0].isScalar();
  if (reads_undefined_ && (!made.empty() || !written.empty() || returns_numbers))
    throw Error("it reads undefined memory");
  if (returns_numbers) slack_of(op.family, operands_, {.dtype = DType::Bool});
  if (rebinds(op)) check_rebinding(arguments[0].toTensor());
  check_hazards(op, arguments, results);
  if (in_fn_) check_exposure(op, arguments, results);

  const std::optional<double> spread =
      precise_ ? precise_->spread(written.empty() ? made : written) : std::nullopt;
  for (const at::Tensor& result : made) {
    const bool layout_is_fixed = !in_fn_ || has_fixed_layout(op, arguments, result);
    StorageState& state = state_of(result.storage());
    state.layout_is_fixed = layout_is_fixed;
    const bool has_gaps = op.family != "tensor" && state.bytes != result.numel() * result.itemsize();
    if (leaves_undefined(op) || has_gaps) state.undefined.assign(state.bytes, true);
    if (uses_autograd(op.family))
      operands_ = {{.dtype = dtype_of(result.scalar_type()), .slack = largest_slack_}};
    if (!leaves_undefined(op)) define(result, slack_for(op, result, spread));
  }
  for (const at::Tensor& destination : written) {
    define(destination, slack_for(op, destination, spread));
    if (in_fn_) note_write(destination);
  }
}

/// A backward may read what a tensor was given, and no watcher sees that.
void Validity::check_rebinding(const at::Tensor& self) {
  if (has_undefined(self)) {
    if (has_met_gradients_ && self._version() == self_version_)
      throw Error("it gives undefined memory to what may be saved, and hides that from autograd");
  } else if (self.scalar_type() == at::kBool && measured("", self).extent.largest > 1) {
    throw Error("it makes a bool that is neither 0 nor 1");
  }
}

bool Validity::has_fixed_layout(const Operator& op, const Stack& arguments, const at::Tensor& result) {
  if (op.family == "contiguous" || op.family.ends_with("empty_strided")) return true;
  return result.is_contiguous() && std::ranges::all_of(arguments, [&](const c10::IValue& argument) {
           return std::ranges::all_of(tensors_in(argument), [&](const at::Tensor& operand) {
             return operand.dim() < 2 ||
                    (operand.is_contiguous() && state_of(operand.storage()).layout_is_fixed);
           });
         });
}

void Validity::check_exposure(const Operator& op, const Stack& arguments, const Stack& results) {
  const auto depends = [&](std::string_view on) {
    if (layout_dependence.empty()) layout_dependence = fmt::format("{} {}", op.family, on);
  };
  const bool sets_addresses =
      op.family == "set" && arguments.size() > 1 && (arguments.size() > 2 || arguments[1].isStorage());
  const bool reads_layout = op.family == "sym_stride" || op.family == "sym_storage_offset";
  if (!names_addresses(op) && !sets_addresses && !reads_layout) return;

  const at::Tensor& self = arguments[0].toTensor();
  const StorageState& state = state_of(self.storage());
  const bool insignificant = reads_layout && state.arguments == 0 &&
                             std::ranges::any_of(self.sizes(), [](std::int64_t size) { return size <= 1; });
  if (!state.layout_is_fixed || insignificant)
    depends("exposes the layout that eager chose for an intermediate");
  if (!op.family.starts_with("as_strided") && !(resizes(op) && state.undefined.empty())) return;
  const at::Tensor& result = results[0].toTensor();
  if (storage_id(result) == storage_id(self) && !lies_within(result, self_addresses_, self.itemsize()))
    depends("reaches outside its argument");
}

void Validity::note_situation(const Operator& op, const at::Tensor& subject) {
  const StorageState& state = state_of(subject.storage());
  std::uint64_t hash = stable_hash(op.family);
  for (const bool trait : {op.schema.arguments[0].written, state.arguments > 0, state.arguments > 1,
                           state.written, subject.is_view(), subject.numel() == 0, subject.requires_grad()}) {
    hash = hash * 2 + (trait ? 1 : 0);
  }
  situations.push_back(hash * 0x9e3779b97f4a7c15 >> 32);
  features.add(Feature::Set, op.family == "set");
  features.add(Feature::MetadataMutation,
               op.changes_metadata && op.family != "set" && op.family != "requires_grad");

  features.add(Feature::SizesAsNumbers, op.family.starts_with("sym_"));
}

void Validity::note_write(const at::Tensor& destination) {
  StorageState& state = state_of(destination.storage());
  state.written = true;
  features.add(Feature::InputWrite, state.arguments > 0);
  features.add(Feature::WriteThroughView, destination.is_view());
  features.add(Feature::OverlappingWrite, overlaps_itself(destination));
}

void Validity::enter_fn(const Tensors& arguments, bool dynamic) {
  constexpr std::int64_t kLarge = 64;
  in_fn_ = true;
  for (auto input = arguments.begin(); input != arguments.end(); ++input) {
    features.add(Feature::AliasedInputs, ++state_of(input->storage()).arguments > 1);
    features.add(Feature::SelfOverlappingInput, overlaps_itself(*input));
    features.add(Feature::StridedInput, !input->is_contiguous());
    features.add(Feature::OffsetInput, input->storage_offset() > 0);
    features.add(Feature::SizeOneInput, std::ranges::count(input->sizes(), 1) > 0);
    features.add(Feature::LargeInput, input->numel() >= kLarge);
    features.add(Feature::Gradients, input->requires_grad());
    // The engine and PyTorch both treat strides 0 and 1 as constants.
    features.add(Feature::ZeroSizeSymbolicStrides,
                 dynamic && input->numel() == 0 &&
                     std::ranges::any_of(input->strides(), [](std::int64_t stride) { return stride > 1; }));
    for (auto other = arguments.begin(); other != input; ++other) {
      features.add(Feature::SameObjectInputs, input->is_same(*other));
      if (!features.has(Feature::OverlappingInputs))
        features.add(Feature::OverlappingInputs, !input->is_same(*other) && share_bytes(*input, *other));
    }
  }
}

void Validity::leave_fn(const Tensors& arguments, const Tensors& outputs) {
  in_fn_ = false;
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const bool is_input =
        std::ranges::any_of(arguments, [&](const at::Tensor& input) { return input.is_same(*output); });
    const bool on_input = state_of(output->storage()).arguments > 0;
    features.add(Feature::OutputIsInput, is_input);
    features.add(Feature::OutputViewsInput, !is_input && on_input);
    features.add(Feature::OutputViewsIntermediate, !on_input && output->is_view());
    features.add(Feature::OutputsShareStorage,
                 std::any_of(outputs.begin(), output,
                             [&](const at::Tensor& other) { return other.is_alias_of(*output); }));
    features.add(Feature::Gradients, output->requires_grad());
  }
}

}  // namespace stridefuzz::oracle
