#pragma once

#include <cmath>
#include <optional>

#include "corpus/format/case.h"

// What the built-in `tensor` means. The exporters must build the same.
namespace stridefuzz::oracle {

/// Strides default to contiguous, and the storage to just large enough.
struct TensorLiteral {
  /// Throws Error when the parts do not fit together, or pass a limit.
  TensorLiteral(Ints given_sizes, std::optional<Ints> given_strides, std::int64_t given_offset,
                std::optional<std::int64_t> given_storage);

  Ints sizes;
  Ints strides;
  std::int64_t offset;
  std::int64_t storage = 0;  // In elements.
};

Ints contiguous_strides(const Ints& sizes);
/// How many elements a storage needs for this layout.
std::int64_t storage_needed(const Ints& sizes, const Ints& strides, std::int64_t offset);

/// Without `data`, storage element i is start + i; as a bool, whether 3 does not divide that.
inline double initial_value(DType dtype, std::int64_t start, std::int64_t index) {
  const double value = static_cast<double>(start) + static_cast<double>(index);
  return dtype == DType::Bool ? std::fmod(value, 3) : value;
}

/// Without `start`, the nth `tensor` of a block begins at 10n + 1, so that tensors differ.
inline std::int64_t default_start(std::int64_t n) { return 10 * n + 1; }

}  // namespace stridefuzz::oracle
