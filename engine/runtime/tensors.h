#pragma once

#include <ATen/core/Tensor.h>

#include "engine/analysis/signature.h"
#include "engine/runtime/backend.h"

// Between LibTorch's tensors and the engine's plain data. No operator of LibTorch is called.
namespace stridefuzz::engine {

/// The arguments of one call, as facts and as the objects that the facts number.
struct CallInputs {
  Signature signature;
  std::vector<at::Tensor> tensors;
  std::vector<c10::Storage> storages;
  std::vector<c10::VariableVersion> counters;
};

/// The layouts of bases matter only to gradients, and are left out unless some can arise.
CallInputs describe_inputs(const std::vector<at::Tensor>& arguments, bool fn_makes_leaves);

Ints evaluate(const Shape& shape, const Valuation& values);

/// A tensor with a counter of its own, no base and no history.
at::Tensor wrap(const c10::Storage& storage, const Ref& ref, const Valuation& values);
void set_layout(const at::Tensor& tensor, const Layout& layout, const Valuation& values);

/// Runs `executable` on `storages`, which is indexed like the graph's. Inputs must be there, and
/// grow if they need to; results are allocated and put there.
void execute(Backend& backend, const Executable& executable, const Valuation& values,
             std::vector<c10::Storage>& storages);

}  // namespace stridefuzz::engine
