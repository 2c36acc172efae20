#pragma once

#include <ATen/core/Tensor.h>

#include "oracle/eager/elements.h"
#include "oracle/eager/invalid_code.h"

// Reads real tensors through their data pointers, so that looking changes no counter and no history.
namespace stridefuzz::oracle {

/// In elements.
Ints addresses_of(const at::Tensor& tensor);
bool is_within_its_storage(const at::Tensor& tensor);
Elements elements_of(const at::Tensor& tensor);
inline const void* storage_id(const at::Tensor& tensor) { return tensor.storage().unsafeGetStorageImpl(); }
/// Whether it is conjugated or negated by a flag, and not in memory.
inline bool is_lazy(const at::Tensor& tensor) { return tensor.is_conj() || tensor.is_neg(); }

/// Whether it is not a leaf; empty when autograd refuses to say, as for a stale multi-output view.
std::optional<bool> has_grad_fn(const at::Tensor& tensor);

}  // namespace stridefuzz::oracle
