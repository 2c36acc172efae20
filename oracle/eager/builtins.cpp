#include <ATen/EmptyTensor.h>
#include <ATen/FunctionalTensorWrapper.h>
#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <cstring>

#include "corpus/format/limits.h"
#include "oracle/eager/devices.h"
#include "oracle/eager/initial_data.h"
#include "oracle/eager/operators.h"
#include "oracle/eager/tensors.h"
#include "support/errors.h"

namespace stridefuzz::oracle {

namespace {

void make_tensor(Stack& stack) {
  const c10::ScalarType type = stack[0].toScalarType();
  const DType dtype = dtype_of(type);
  const c10::IValue& data = stack[2];
  const TensorLiteral literal(stack[1].toIntVector(),
                              stack[3].isNone() ? std::nullopt : std::optional(stack[3].toIntVector()),
                              stack[4].toInt(), stack[5].toOptional<std::int64_t>());
  if (!data.isNone() && std::ssize(data.toListRef()) != literal.storage) {
    throw Error("data has {} values, but the storage holds {}", data.toListRef().size(), literal.storage);
  }

  at::Tensor tensor = at::detail::empty_cpu({literal.storage}, type);
  auto* element = static_cast<char*>(tensor.storage().mutable_data());
  const std::int64_t start = stack[6].toOptional<std::int64_t>().value_or(1);
  if (data.isNone()) encode_initial_values(element, dtype, start, literal.storage);
  for (std::int64_t i = 0; !data.isNone() && i < literal.storage; ++i, element += element_size(dtype)) {
    if (const c10::IValue given = data.toListRef()[i]; given.isInt() && dtype == DType::Int64) {
      const std::int64_t exact = given.toInt();
      std::memcpy(element, &exact, sizeof exact);
    } else {
      encode(element, dtype, static_cast<std::complex<double>>(given.toScalar().toComplexDouble()));
    }
  }
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(literal.sizes, literal.strides, literal.offset);
  // Functionalize wraps the result of every ATen factory, but never sees this one.
  if (c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Functionalize))
    tensor = at::functionalization::impl::to_functional_tensor(tensor);
  if (stack[7].toBool()) tensor.set_requires_grad(true);
  stack = {std::move(tensor)};
}

void run_backward(Stack& stack) {
  stack[0].toTensor().sum().backward({}, stack[1].toBool() || stack[2].toBool(), stack[2].toBool());
  stack.clear();
}

/// Compilers may give zeros where eager gives None, so a case cannot tell the two apart.
at::Tensor copy_or_zeros(const at::Tensor& gradient, const at::Tensor& subject) {
  const c10::NoGradGuard no_grad;
  return gradient.defined() ? gradient.clone(c10::MemoryFormat::Contiguous)
                            : subject.new_zeros(subject.sizes());
}

void read_grad(Stack& stack) { stack = {copy_or_zeros(stack[0].toTensor().grad(), stack[0].toTensor())}; }

void compute_grad(Stack& stack) {
  const at::Tensor& input = stack[1].toTensor();
  const auto gradients = torch::autograd::grad({stack[0].toTensor().sum()}, {input}, {}, stack[2].toBool(),
                                               /*create_graph=*/false, /*allow_unused=*/true);
  stack = {copy_or_zeros(gradients[0], input)};
}

void register_hook(Stack& stack) {
  const at::Tensor& tensor = stack[0].toTensor();
  // This rebuilds a stale view's history, which LibTorch itself does for the first hook only.
  if (tensor.grad_fn() == nullptr)
    throw IllDefined(InvalidCode::Restriction, "a hook on a leaf would outlast the call");
  tensor.register_hook([factor = stack[1].toInt()](const at::Tensor& grad) {
    return grad.defined() ? grad.mul(factor) : grad;
  });
  stack.clear();
}

void record_grad(Stack& stack) {
  const at::Tensor copy = stack[0].toTensor().clone();
  const at::Tensor& ledger = stack[1].toTensor();
  if (copy.requires_grad()) {
    if (ledger.requires_grad() || !ledger.is_non_overlapping_and_dense() || ledger.sizes() != copy.sizes() ||
        ledger.dtype() != copy.dtype())
      throw IllDefined(InvalidCode::Restriction,
                       "a ledger is dense, needs no gradient, and has the sizes and dtype of its tensor");
    copy.register_hook([ledger](const at::Tensor& grad) {
      if (grad.defined()) ledger.add_(grad);
    });
  }
  stack = {copy};
}

void resize_storage(Stack& stack) {
  const std::int64_t bytes = stack[1].toInt();
  if (bytes < 0 || bytes > limits::kElements) throw Error("a storage cannot be given {} bytes", bytes);
  resize(stack[0].toTensor().storage(), bytes);
  stack.clear();
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"tensor",
     "(ScalarType dtype, int[] sizes, Scalar[]? data=None, *, int[]? strides=None, int offset=0, "
     "int? storage=None, int? start=None, bool requires_grad=False) -> Tensor",
     make_tensor},
    {"backward", "(Tensor self, *, bool retain_graph=False, bool create_graph=False) -> ()", run_backward},
    {"grad", "(Tensor self) -> Tensor", read_grad},
    {"grad_of", "(Tensor self, Tensor input, *, bool retain_graph=False) -> Tensor", compute_grad},
    {"register_hook", "(Tensor self, int factor) -> ()", register_hook},
    {"record_grad", "(Tensor self, Tensor ledger) -> Tensor", record_grad},
    {"resize_storage", "(Tensor self, SymInt bytes) -> ()", resize_storage},
    {"kept", "() -> Tensor", nullptr},
    {"rebind", "(Tensor state, Tensor value) -> Tensor", nullptr},
    {"invoke", "(str helper, Tensor[] operands) -> Tensor[]", nullptr},
    {"cond", "(Tensor predicate, str if_true, str if_false, Tensor[] operands) -> Tensor[]", nullptr},
    {"while_loop", "(str goes_on, str step, Tensor[] carried, Tensor[] captured) -> Tensor[]", nullptr},
    {"scan", "(str step, Tensor carry, Tensor rows, Tensor[] captured) -> Tensor[]", nullptr},
    {"vmap", "(str helper, Tensor rows, Tensor[] captured) -> Tensor[]", nullptr},
    {"func_grad", "(str helper, Tensor input, Tensor[] captured) -> Tensor[]", nullptr},
});

}  // namespace

std::span<const Builtin> builtins() { return kBuiltins; }

}  // namespace stridefuzz::oracle
