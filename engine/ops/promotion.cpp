#include "engine/ops/promotion.h"

#include <algorithm>

namespace stridefuzz::engine {
namespace {

int kind_of(DType dtype) { return dtype == DType::Bool ? 0 : is_integer(dtype) ? 1 : 2; }

}  // namespace

DType promote(DType a, DType b) {
  if (std::min(a, b) == DType::UInt8 && std::max(a, b) == DType::Int8) return DType::Int16;
  return std::max(a, b);
}

DType result_dtype(const Tracer& tracer, const Values& operands) {
  // Bool gives way to everything, so it serves as "none yet".
  std::array<DType, 3> by_standing{DType::Bool, DType::Bool, DType::Bool};
  for (const Value& operand : operands) {
    const Ref* ref = operand.is_tensor() ? &tracer[operand.tensor()].ref : nullptr;
    DType& dtype = by_standing[ref == nullptr ? 2 : ref->rank() == 0 ? 1 : 0];
    dtype = promote(dtype, ref == nullptr ? operand.number_dtype() : ref->dtype);
  }
  return std::ranges::max(by_standing, {}, kind_of);
}

}  // namespace stridefuzz::engine
