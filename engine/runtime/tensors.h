#pragma once

#include <ATen/core/Tensor.h>

#include "engine/analysis/signature.h"

// Between LibTorch's tensors and the engine's plain data. No operator of LibTorch is called, but for the
// views that a caller has recorded in its own tensor.
namespace stridefuzz::engine {

/// The arguments of one call, as facts and as the objects that the facts number.
struct CallInputs {
  Signature signature;
  c10::Device device = c10::kCPU;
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
void set_signs(const at::Tensor& tensor, Signs signs);

}  // namespace stridefuzz::engine
