#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <vector>

#include "oracle/eager/elements.h"

namespace stridefuzz::oracle {

/// For each element in memory, how far a correct implementation's value may lie from eager's. Bounds are kept
/// by address, so views need no rules. A complex element has two, one for each part.
class ErrorBounds {
 public:
  /// In logical order. Empty if all are zero.
  std::vector<double> of(const at::Tensor& tensor) const;
  std::vector<double> of(const c10::Storage& storage, DType dtype, const Ints& addresses) const;
  void set(const at::Tensor& tensor, const std::vector<double>& bounds);

  /// Whether any element that was written as `dtype`, or as its real or complex twin, has had a bound.
  bool has_any(const c10::Storage& storage, DType dtype) const { return find(storage, dtype) != nullptr; }

 private:
  struct Memory {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  // So that its address is not used again.
    std::vector<double> bounds;
  };

  const Memory* find(const c10::Storage& storage, DType dtype) const;

  std::map<std::pair<const void*, DType>, Memory> memories_;
};

}  // namespace stridefuzz::oracle
