#include "engine/runtime/tensors.h"

#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <unordered_map>

#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

namespace autograd = torch::autograd;

constexpr std::array<c10::ScalarType, kDTypeCount> kScalarTypes{
    c10::kBool, c10::kByte,     c10::kChar,  c10::kShort,  c10::kInt,          c10::kLong,
    c10::kHalf, c10::kBFloat16, c10::kFloat, c10::kDouble, c10::kComplexFloat, c10::kComplexDouble};

DType dtype_of(const at::Tensor& tensor) {
  const auto index = std::ranges::find(kScalarTypes, tensor.scalar_type()) - kScalarTypes.begin();
  if (index == kDTypeCount || tensor.layout() != c10::kStrided || tensor._is_zerotensor())
    throw Refusal("the engine takes only plain strided tensors");
  return static_cast<DType>(index);
}

/// Counters have no public identity, so each is marked with a number and then put back.
std::vector<int> number_counters(const std::vector<at::Tensor>& tensors,
                                 std::vector<c10::VariableVersion>& distinct) {
  std::vector<c10::VariableVersion> counters;
  std::vector<std::uint32_t> versions;
  versions.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) {
    versions.push_back(counters.emplace_back(autograd::impl::version_counter(tensor)).current_version());
  }
  for (std::size_t i = counters.size(); i-- > 0;) counters[i].set_version(static_cast<std::int64_t>(i));
  std::vector<int> numbers;
  for (std::size_t i = 0; i < counters.size(); ++i) {
    const std::size_t first = counters[i].current_version();
    numbers.push_back(first == i ? static_cast<int>(distinct.size()) : numbers[first]);
    if (first == i) distinct.push_back(counters[i]);
  }
  for (std::size_t i = 0; i < counters.size(); ++i) counters[i].set_version(versions[i]);
  return numbers;
}

/// Reads the fields directly: asking a stale view for its grad_fn would rebuild it, or raise.
void describe_history(const at::Tensor& tensor, TensorFacts& facts) {
  if (const autograd::AutogradMeta* meta = autograd::impl::get_autograd_meta(tensor)) {
    facts.is_grad_leaf = meta->requires_grad_;
    facts.has_grad_fn = meta->grad_fn_ != nullptr;
  }
  if (!tensor.is_view()) return;
  const autograd::DifferentiableViewMeta* view = autograd::impl::get_view_autograd_meta(tensor);
  facts.grad_fn_is_stale = view->get_attr_version() != tensor._version();
  if (view->get_creation_meta() == autograd::CreationMeta::NO_GRAD_MODE) facts.origin = ViewOrigin::NoGrad;
  if (view->get_creation_meta() == autograd::CreationMeta::MULTI_OUTPUT_NODE)
    facts.origin = ViewOrigin::MultiOutput;
}

/// Autograd replays these steps for the gradient of a write, wherever the view lies by then.
std::optional<TensorFacts::Placement> placement_as_made(const at::Tensor& view) {
  const autograd::ViewInfo& info = autograd::impl::get_view_autograd_meta(view)->get_backward_view();
  if (!info.has_view_fn()) return std::nullopt;
  try {
    const at::Tensor made = info.view_fn()(info.base_.tensor_data());
    if (made.sizes() == view.sizes() && made.strides() == view.strides() &&
        made.storage_offset() == view.storage_offset())
      return std::nullopt;
    return {{made.sizes().vec(), made.strides().vec(), made.storage_offset()}};
  } catch (const c10::Error&) {
    return std::nullopt;  // Then eager has no such gradient either.
  }
}

/// Whether those steps end at the view's strides from a base with other ones too.
bool is_made_by_strides(const at::Tensor& view) {
  const autograd::ViewInfo& info = autograd::impl::get_view_autograd_meta(view)->get_backward_view();
  if (!info.has_view_fn() || info.base_.is_non_overlapping_and_dense()) return false;
  const at::Tensor& base = info.base_;
  const auto room = static_cast<std::int64_t>(base.storage().nbytes()) + base.numel();
  try {
    const at::Tensor dense =
        base.tensor_data().new_empty({room}, base.options().device(at::kMeta)).narrow(0, 0, base.numel());
    return info.view_fn()(dense.view(base.sizes())).strides() == view.strides();
  } catch (const c10::Error&) {
    return false;
  }
}

}  // namespace

CallInputs describe_inputs(const std::vector<at::Tensor>& arguments, bool fn_makes_leaves) {
  CallInputs inputs;
  Signature& signature = inputs.signature;
  std::unordered_map<const void*, int> numbers;
  const auto number = [&](const void* identity, auto& objects, const auto& object) {
    const auto [entry, added] = numbers.try_emplace(identity, objects.size());
    if (added) objects.push_back(object);
    return entry->second;
  };
  for (const at::Tensor& argument : arguments)
    signature.arguments.push_back(number(argument.unsafeGetTensorImpl(), inputs.tensors, argument));
  if (!arguments.empty()) inputs.device = arguments[0].device();
  if (std::ranges::count(arguments, inputs.device, &at::Tensor::device) != std::ssize(arguments))
    throw Refusal("the engine takes tensors on one device only");
  const std::size_t distinct_arguments = inputs.tensors.size();
  const bool with_history = fn_makes_leaves || std::ranges::any_of(arguments, [](const at::Tensor& t) {
                              return t.requires_grad();
                            });

  for (std::size_t i = 0; i < inputs.tensors.size(); ++i) {
    const at::Tensor tensor = inputs.tensors[i];
    TensorFacts& facts = signature.tensors.emplace_back();
    describe_history(tensor, facts);
    if (tensor.is_view())
      facts.base = number(tensor._base().unsafeGetTensorImpl(), inputs.tensors, at::Tensor(tensor._base()));
    if (i < distinct_arguments)
      facts.storage = number(tensor.storage().unsafeGetStorageImpl(), inputs.storages, tensor.storage());
    if (i >= distinct_arguments && !with_history) continue;
    facts.dtype = dtype_of(tensor);
    facts.signs = {tensor.is_conj(), tensor.is_neg()};
    facts.sizes = tensor.sizes().vec();
    facts.strides = tensor.strides().vec();
    facts.offset = tensor.storage_offset();
    if (!with_history || !tensor.is_view()) continue;
    facts.as_made = placement_as_made(tensor);
    facts.is_made_by_strides = is_made_by_strides(tensor);
  }
  const std::vector<int> counters = number_counters(inputs.tensors, inputs.counters);
  for (std::size_t i = 0; i < counters.size(); ++i) signature.tensors[i].counter = counters[i];
  for (const c10::Storage& storage : inputs.storages)
    signature.storage_bytes.push_back(static_cast<std::int64_t>(storage.nbytes()));
  return inputs;
}

Ints evaluate(const Shape& shape, const Valuation& values) {
  Ints numbers;
  numbers.reserve(shape.size());
  for (const SymInt value : shape) numbers.push_back(values(value));
  return numbers;
}

void set_layout(const at::Tensor& tensor, const Layout& layout, const Valuation& values) {
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(
      evaluate(layout.sizes, values), evaluate(layout.strides, values), values(layout.offset));
}

void set_signs(const at::Tensor& tensor, Signs signs) {
  tensor._set_conj(signs.is_conj);
  tensor._set_neg(signs.is_neg);
}

at::Tensor wrap(const c10::Storage& storage, const Ref& ref, const Valuation& values) {
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(storage),
      c10::DispatchKeySet(storage.device().is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA),
      c10::scalarTypeToTypeMeta(kScalarTypes[static_cast<int>(ref.dtype)]));
  set_layout(tensor, ref.layout, values);
  set_signs(tensor, ref.signs);
  return tensor;
}

}  // namespace stridefuzz::engine
