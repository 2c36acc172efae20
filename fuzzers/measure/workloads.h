#pragma once

#include <span>

#include "corpus/format/case.h"

namespace stridefuzz {

/// A program whose kernels are counted, and timed on a GPU.
struct Workload {
  const char* name;
  bool is_contiguous;
  double least_matrices;  // What any implementation has to load and store, in matrices of `side` by `side`.
  const char* fn;
  const char* call = "x = ones([{n}, {n}]);y = ones([{n}, {n}]);return x, y";

  /// `side` is a multiple of 64.
  Case program(std::int64_t side) const;
  double least_bytes(std::int64_t side) const {
    return least_matrices * static_cast<double>(side * side * 4);
  }
};

std::span<const Workload> workloads();

}  // namespace stridefuzz
