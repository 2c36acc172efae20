#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "corpus/format/case.h"

namespace stridefuzz {

/// That of the timings.
inline constexpr std::int64_t kFullSide = 4096;

/// A program whose kernels are counted, and timed on a GPU.
struct Workload {
  const char* name;
  bool is_contiguous;
  double least_matrices;  // What any implementation has to load and store, in matrices of `side` by `side`.
  const char* fn;
  const char* call = "x = ones([{n}, {n}]);y = ones([{n}, {n}]);return x, y";

  /// `side` is a multiple of 64. At the full side, no list of sizes may ask for more than one matrix.
  Case program(std::int64_t side) const;
  double least_bytes(std::int64_t side) const {
    return least_matrices * static_cast<double>(side * side * 4);
  }
};

std::span<const Workload> workloads();

/// Sixteen matrices on the GPU, with whatever its memory holds. The host may not have a tensor so large.
at::Tensor ballast(std::int64_t side);

}  // namespace stridefuzz
