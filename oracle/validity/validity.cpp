#include "oracle/validity/validity.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Generator.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "oracle/eager/tensors.h"
#include "oracle/validity/eager_bugs.h"
#include "oracle/validity/families.h"
#include "oracle/validity/hazards.h"
#include "oracle/validity/zero_signs.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

void check_bools(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kBool && measured("", tensor).extent.largest > 1)
    throw IllDefined(InvalidCode::UndefinedMemory, "it makes a bool that is neither 0 nor 1");
}

Marks marks_of_bools_above_one(const at::Tensor& bools) {
  const Elements elements = elements_of(bools);
  Marks marks;
  for (std::size_t i = 0; i < elements.size(); ++i) marks.push_back(elements[i].real() > 1 ? kOverflow : 0);
  return marks;
}

bool resizes(const Operator& op) { return op.family == "resize" || op.family == "resize_as"; }
bool names_addresses(const Operator& op) { return op.family.starts_with("as_strided") || resizes(op); }

bool sizes_depend_on_data(const Operator& op, const Stack& arguments) {
  if (op.family == "index" || op.family == "index_put")
    return std::ranges::count(tensors_in(arguments[1]), at::kBool, &at::Tensor::scalar_type) > 0;
  return op.family == "nonzero" || op.family == "masked_select" || op.family == "item" ||
         op.family == "_local_scalar_dense" || contains(op.family, "unique");
}

bool rebinds(const Operator& op) { return op.family == "set" || op.family == "set_data" || resizes(op); }

}  // namespace

Validity::~Validity() {
  for (const auto& weak : may_have_history_) {
    const auto tensor = weak.lock();
    if (tensor && tensor->autograd_meta() != nullptr)
      static_cast<torch::autograd::AutogradMeta*>(tensor->autograd_meta())->grad_fn_.reset();
  }
}

void Validity::expect_history(const at::Tensor& tensor) {
  may_have_history_.emplace_back(tensor.getIntrusivePtr());
  if (tensor.is_view()) may_have_history_.emplace_back(tensor._base().getIntrusivePtr());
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

std::function<bool(std::size_t)> Validity::undefined_test(const StorageState& state, DType dtype) const {
  const auto is_foreign = [dtype](DType computed) { return computed != part_of(dtype); };
  if (state.undefined.empty() && std::ranges::none_of(state.computed_as, is_foreign)) return nullptr;
  return [this, &state, is_foreign,
          width = static_cast<std::size_t>(element_size(dtype))](std::size_t address) {
    const std::size_t first = address * width;
    for (std::size_t byte = first; byte < first + width && !state.undefined.empty(); ++byte) {
      if (state.undefined[byte]) return true;
    }
    for (const DType computed : state.computed_as | std::views::filter(is_foreign)) {
      const std::size_t step = element_size(computed);
      for (std::size_t byte = first / step * step;
           byte < first + width && byte + step <= state.storage.nbytes(); byte += step) {
        const double value = decode(static_cast<const char*>(state.storage.data()) + byte, computed).real();
        const Ints place{static_cast<std::int64_t>(byte / step)};
        if (std::isnan(value) || !errors_.bounds().of(state.storage, computed, place).empty() ||
            (value == 0 && (union_of(errors_.marks().of(state.storage, computed, place)) & kOpenSign) != 0))
          return true;
      }
    }
    return false;
  };
}

bool Validity::has_undefined(const at::Tensor& tensor) {
  const auto is_undefined = undefined_test(state_of(tensor.storage()), dtype_of(tensor.scalar_type()));
  return is_undefined && std::ranges::any_of(addresses_of(tensor), is_undefined);
}

void Validity::note_computed(const Operator& op, const Operands& operands, const Operand& result) {
  // A user's operator runs the same code on both sides.
  if (op.is_custom && !result.is_rounded()) return;
  features.add(Feature::Inexact, result.is_rounded());
  // Even a constant NaN has many encodings.
  const bool is_constant = !result.is_rounded() && result.extent.all_finite && !uses_autograd(op.family) &&
                           std::ranges::all_of(operands, &Operand::is_number);
  std::vector<DType>& types = state_of(result.tensor.storage()).computed_as;
  const bool has_open_bits = (in_fn_ && !is_constant) || result.is_rounded();
  if (has_open_bits && is_float_or_complex(result.dtype) &&
      std::ranges::count(types, part_of(result.dtype)) == 0)
    types.push_back(part_of(result.dtype));
}

void Validity::define(const at::Tensor& tensor) {
  StorageState& state = state_of(tensor.storage());
  if (state.undefined.empty()) return;
  const auto width = static_cast<std::int64_t>(tensor.itemsize());
  for (const std::int64_t address : addresses_of(tensor))
    std::fill_n(state.undefined.begin() + address * width, width, false);
}

/// A narrower write leaves some bytes of a computed NaN or a rounded value, and no longer shows whose they
/// were.
void Validity::undefine_around(const at::Tensor& destination) {
  StorageState& state = state_of(destination.storage());
  const std::size_t width = destination.itemsize();
  std::size_t widest = width;
  for (const DType computed : state.computed_as)
    widest = std::max<std::size_t>(widest, element_size(computed));
  if (widest == width || !is_within_its_storage(destination)) return;
  Ints open = addresses_of(destination);
  std::erase_if(open, std::not_fn(undefined_test(state, dtype_of(destination.scalar_type()))));
  for (const std::size_t address : open) {
    state.undefined.resize(state.bytes, false);
    const std::size_t first = address * width / widest * widest;
    std::fill_n(state.undefined.begin() + static_cast<std::ptrdiff_t>(first),
                std::min(widest, state.bytes - first), true);
  }
}

void Validity::qualify(Elements& elements, const at::Tensor& tensor) const {
  if (elements.size() == 0) return;
  add_bounds_and_undefined(elements, tensor.storage(), [&] { return addresses_of(tensor); });
  const Marks marks = errors_.marks_of(tensor);
  elements.excuses = excuses_in(marks);
  if (!is_lazy(tensor)) elements.has_fixed_sign = fixed_signs(elements, marks);
}

void Validity::qualify(Elements& elements, const c10::Storage& storage) const {
  const auto addresses = [&] { return addresses_of({std::ssize(elements)}, {1}, 0); };
  add_bounds_and_undefined(elements, storage, addresses);
  const Marks marks =
      errors_.marks().has_any(storage) ? errors_.marks().of(storage, elements.dtype, addresses()) : Marks();
  elements.excuses = excuses_in(marks);
  elements.has_fixed_sign = fixed_signs(elements, marks);
}

void Validity::add_bounds_and_undefined(Elements& elements, const c10::Storage& storage,
                                        const std::function<Ints()>& addresses) const {
  if (errors_.bounds().has_any(storage, elements.dtype))
    elements.tolerance = errors_.bounds().of(storage, elements.dtype, addresses());
  const auto found = storages_.find(storage.unsafeGetStorageImpl());
  if (found == storages_.end()) return;
  const StorageState& state = found->second;
  if (const auto is_undefined = undefined_test(state, elements.dtype)) {
    for (const std::size_t address : addresses()) elements.undefined.push_back(is_undefined(address));
  }
}

void Validity::before(const Operator& op, const Stack& arguments) {
  failure_ = nullptr;
  try {
    as_our_own([&] { look_before(op, arguments); });
  } catch (const InternalError&) {
    failure_ = std::current_exception();
  }
}

void Validity::call(const Operator& op, Stack& stack) {
  if (uses_autograd(op.family)) return run_backward([&] { op.call(stack); });
  if (op.family == "resize_storage") return op.call(stack);
  has_met_gradients_ ? errors_.call_and_follow(op, stack, reading_) : op.call(stack);
}

void Validity::after(const Operator& op, const Stack& arguments, const Stack& results) {
  try {
    if (failure_) std::rethrow_exception(failure_);
    as_our_own([&] { look_after(op, arguments, results); });
  } catch (const InternalError& error) {
    throw EnvironmentError("{}, while it looked at a call of {}", error.what(), op.family);
  }
}

void Validity::replay(const std::function<void()>& fn) {
  in_fn_ = true;
  fn();
  in_fn_ = false;
}

bool Validity::has_freed_what_may_be_saved() const {
  return std::ranges::any_of(storages_, [](const auto& entry) {
    const StorageState& state = entry.second;
    return state.bytes < state.bytes_maybe_saved ||
           (state.bytes_maybe_saved > 0 && std::ranges::count(state.undefined, true) > 0);
  });
}

void Validity::note_resized(const c10::Storage& storage) {
  StorageState& state = state_of(storage);
  features.add(Feature::StorageResize);
  if (storage.nbytes() == state.bytes) return;
  if (has_met_gradients_ && is_past_the_arguments_)
    state.bytes_maybe_saved = std::max(state.bytes_maybe_saved, state.bytes);
  state.bytes = storage.nbytes();
  if (!state.undefined.empty()) state.undefined.resize(state.bytes);
}

void Validity::run_backward(const std::function<void()>& backward) {
  if (has_freed_what_may_be_saved())
    throw IllDefined(InvalidCode::UndefinedMemory, "its backward may read a storage that has been freed");
  for (const auto& [indices, dim, version] : saved_orders_) {
    if (indices._version() == version && repeats_along(indices, dim))
      throw IllDefined(InvalidCode::RepeatedIndex,
                       "it gives a sort's backward repeated indices, and hides that from autograd");
  }
  for (const auto& [indices, plane, version] : saved_winners_) {
    if (indices._version() == version && is_within_its_storage(indices) &&
        indices.ge(plane).logical_or(indices.lt(0)).any().item<bool>())
      throw IllDefined(
          InvalidCode::UndefinedMemory,
          "it gives a backward an index outside its plane or its table, and hides that from autograd");
  }
  std::optional<ErrorAnalysis::FollowingScope> scope;
  const bool bounds_too = follows_backward_ || in_fn_;
  if (bounds_too || errors_.has_excuses())
    scope.emplace(errors_, ErrorAnalysis::Following::Backward, bounds_too);
  backward();
}

void Validity::look_before(const Operator& op, const Stack& arguments) {
  check_before_running(op, arguments);
  if (op.family == "resize_storage") return;
  // A write to a list returns nothing, and one that raises may already have left a history.
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!op.schema.arguments[i].written) continue;
    for (const at::Tensor& written : tensors_in(arguments[i])) expect_history(written);
  }
  reading_ = errors_.read(op, arguments);
  reads_undefined_ = std::ranges::any_of(reading_.operands, [&](const Operand& operand) {
    // A bool on another dtype's memory can be neither 0 nor 1.
    return operand.tensor.defined() && is_within_its_storage(operand.tensor) &&
           (has_undefined(operand.tensor) || (operand.dtype == DType::Bool && operand.extent.largest > 1));
  });
  if (op.family == "view_copy" && arguments[1].isInt()) {
    const at::Tensor& self = arguments[0].toTensor();
    // Resolving a lazy sign is arithmetic, which leaves the sign of a zero open.
    reads_undefined_ =
        reads_undefined_ || is_lazy(self) || has_undefined(self.view(arguments[1].toScalarType()));
  }
  // Of a lazy tensor it reads a resolved copy, which has only that tensor's own elements.
  if (op.family == "as_strided_copy" && !is_lazy(arguments[0].toTensor())) {
    const at::Tensor read = arguments[0].toTensor().detach().as_strided(
        arguments[1].toIntVector(), arguments[2].toIntVector(), arguments[3].toOptional<std::int64_t>());
    reads_undefined_ = reads_undefined_ || has_undefined(read);
  }
  for (std::size_t i = 0; i < arguments.size() && !op.changes_metadata; ++i) {
    if (!op.schema.arguments[i].written) continue;
    for (const at::Tensor& written : tensors_in(arguments[i])) undefine_around(written);
  }
  if (names_addresses(op)) self_addresses_ = addresses_of(arguments[0].toTensor());
  if (rebinds(op)) self_version_ = arguments[0].toTensor()._version();
  features.add(Feature::SizesFromData, in_fn_ && sizes_depend_on_data(op, arguments));
  if (op.seeded) random_state_ = at::detail::getDefaultCPUGenerator().get_state();
  if (in_fn_ && !arguments.empty() && arguments[0].isTensor()) note_situation(op, arguments[0].toTensor());
}

void Validity::look_after(const Operator& op, const Stack& arguments, const Stack& results) {
  if (op.family == "resize_storage") return note_resized(arguments[0].toTensor().storage());
  ErrorAnalysis::Reading reading = std::move(reading_);
  if (op.seeded && !random_state_.equal(at::detail::getDefaultCPUGenerator().get_state()))
    throw IllDefined(InvalidCode::Random, "it draws random numbers");
  Tensors made;
  Tensors written;
  for (const c10::IValue& value : results) {
    for (const at::Tensor& result : tensors_in(value)) {
      has_met_gradients_ |= result.requires_grad();
      // A view also gets a history from a later write to its base.
      if (result.requires_grad() || result.is_view()) expect_history(result);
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
    throw IllDefined(InvalidCode::UndefinedMemory, "it reads undefined memory");
  if (rebinds(op)) check_rebinding(arguments[0].toTensor());
  check_hazards(op, arguments, results);
  if ((op.family == "sort" || op.family == "topk") && results[0].toTensor().requires_grad())
    saved_orders_.push_back({results[1].toTensor(), argument_named(op, arguments, "dim").toInt(),
                             results[1].toTensor()._version()});
  if (op.family == "embedding" && arguments[3].toBool() && results[0].toTensor().requires_grad()) {
    const at::Tensor& indices = arguments[1].toTensor();  // To scale by frequency, its backward counts them.
    saved_winners_.push_back({indices, arguments[0].toTensor().size(0), indices._version()});
  }
  if (op.family == "max_pool2d_with_indices" && results[0].toTensor().requires_grad()) {
    const at::Tensor& input = arguments[0].toTensor();
    saved_winners_.push_back(
        {results[1].toTensor(), input.size(-2) * input.size(-1), results[1].toTensor()._version()});
  }
  errors_.exposure().follow_views(op, arguments, results);
  if (in_fn_ && check_exposure(op, arguments, results)) {
    errors_.exposure().expose(arguments[0].toTensor(), results[0].toTensor());
    reading.of_all_results = kLayout;
  }

  for (const at::Tensor& result : made) {
    const bool layout_is_fixed = !in_fn_ || has_fixed_layout(op, arguments, result);
    StorageState& state = state_of(result.storage());
    state.layout_is_fixed = layout_is_fixed;
    const bool has_gaps = op.family != "tensor" && state.bytes != result.numel() * result.itemsize();
    if (op.leaves_undefined() || has_gaps) state.undefined.assign(state.bytes, true);
    if (!op.leaves_undefined()) define(result);
  }
  for (const at::Tensor& destination : written) {
    define(destination);
    errors_.exposure().note_write(destination);
    if (in_fn_) note_write(destination);
  }
  for (const Operand& result : errors_.bound(op, arguments, reading, results)) {
    if (!op.leaves_undefined()) note_computed(op, reading.operands, result);
  }
}

/// A backward may read what a tensor was given, and no watcher sees that.
void Validity::check_rebinding(const at::Tensor& self) {
  if (has_undefined(self)) {
    if (has_met_gradients_ && self._version() == self_version_)
      throw IllDefined(InvalidCode::UndefinedMemory,
                       "it gives undefined memory to what may be saved, and hides that from autograd");
  } else {
    check_bools(self);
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

bool Validity::check_exposure(const Operator& op, const Stack& arguments, const Stack& results) {
  const auto depends = [&](std::string_view on) {
    if (layout_dependence.empty()) layout_dependence = fmt::format("{} {}", op.family, on);
  };
  const bool sets_addresses =
      op.family == "set" && arguments.size() > 1 && (arguments.size() > 2 || arguments[1].isStorage());
  const bool reads_layout = op.family == "sym_stride" || op.family == "sym_storage_offset";
  if (!names_addresses(op) && !sets_addresses && !reads_layout) return false;

  const at::Tensor& self = arguments[0].toTensor();
  const StorageState& state = state_of(self.storage());
  const bool insignificant = reads_layout && state.arguments == 0 &&
                             std::ranges::any_of(self.sizes(), [](std::int64_t size) { return size <= 1; });
  if (!state.layout_is_fixed || insignificant) {
    depends("exposes the layout that eager chose for an intermediate");
    reads_a_layout_ = reads_a_layout_ || reads_layout;
    return !reads_layout;
  }
  // The offset of a view that reaches outside its argument is as doubtful as its elements.
  if (reads_layout && errors_.exposure().is_exposing(self)) reads_a_layout_ = true;
  if (!op.family.starts_with("as_strided") && !(resizes(op) && state.undefined.empty())) return false;
  const at::Tensor& result = results[0].toTensor();
  if (storage_id(result) != storage_id(self) || lies_within(result, self_addresses_, self.itemsize()))
    return false;
  depends("reaches outside its argument");
  return true;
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
               op.changes_metadata && !is_among(op.family, " set requires_grad retain_grad register_hook "));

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
  in_fn_ = is_past_the_arguments_ = true;
  std::unordered_map<const void*, Tensors> by_storage;
  std::unordered_set<const void*> objects;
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
    const bool is_new = objects.insert(input->unsafeGetTensorImpl()).second;
    features.add(Feature::SameObjectInputs, !is_new);
    if (is_new && is_within_its_storage(*input)) by_storage[storage_id(*input)].push_back(*input);
  }
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): any order sets the same flag.
  for (const auto& [storage, inputs] : by_storage)
    features.add(Feature::OverlappingInputs, any_two_share_bytes(inputs));
}

void Validity::leave_fn(const Tensors& arguments, const Tensors& outputs) {
  in_fn_ = false;
  std::unordered_set<const void*> inputs;
  std::unordered_set<const void*> storages;
  for (const at::Tensor& input : arguments) {
    inputs.insert(input.unsafeGetTensorImpl());
    // A compiler may copy an input back, which turns every true into 1.
    if (input.scalar_type() == at::kBool && is_within_its_storage(input) && !has_undefined(input))
      errors_.marks().add(input, marks_of_bools_above_one(input));
  }
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const bool is_input = inputs.contains(output->unsafeGetTensorImpl());
    const bool on_input = state_of(output->storage()).arguments > 0;
    features.add(Feature::OutputIsInput, is_input);
    features.add(Feature::OutputViewsInput, !is_input && on_input);
    features.add(Feature::OutputViewsIntermediate, !on_input && output->is_view());
    features.add(Feature::OutputsShareStorage, !storages.insert(storage_id(*output)).second);
    features.add(Feature::Gradients, output->requires_grad());
  }
}

}  // namespace stridefuzz::oracle
