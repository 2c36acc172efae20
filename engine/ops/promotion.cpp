#include "engine/ops/promotion.h"

#include <algorithm>

namespace stridefuzz::engine {
namespace {

int kind_of(DType dtype) {
  return dtype == DType::Bool ? 0 : is_integer(dtype) ? 1 : is_floating(dtype) ? 2 : 3;
}

}  // namespace

DType promote(DType a, DType b) {
  if (std::min(a, b) == DType::UInt8 && std::max(a, b) == DType::Int8) return DType::Int16;
  if (std::min(a, b) == DType::Float16 && std::max(a, b) == DType::BFloat16) return DType::Float32;
  if (std::min(a, b) == DType::Float64 && std::max(a, b) == DType::Complex64) return DType::Complex128;
  return std::max(a, b);
}

DType result_dtype(const Tracer& tracer, const Values& operands) {
  // For tensors with dims, tensors of rank 0, and numbers. Bool promotes to anything, so it means "none yet".
  std::array<DType, 3> by_priority{DType::Bool, DType::Bool, DType::Bool};
  for (const Value& operand : operands) {
    const Ref* ref = operand.is_tensor() ? &tracer[operand.tensor()].ref : nullptr;
    DType& dtype = by_priority[ref == nullptr ? 2 : ref->rank() == 0 ? 1 : 0];
    dtype = promote(dtype, ref == nullptr ? operand.number_dtype() : ref->dtype);
  }
  const auto combine = [](DType higher, DType lower) {
    if (is_floating(higher) && is_complex(lower)) return complex_type(higher);
    return kind_of(lower) > kind_of(higher) ? lower : higher;
  };
  return combine(by_priority[0], combine(by_priority[1], by_priority[2]));
}

}  // namespace stridefuzz::engine
