#pragma once

#include <string_view>

#include "engine/ops/registry.h"

// All that pointwise operators have in common: broadcasting, promotion, strides, the forms and what
// the backward saves. pointwise_table.cpp says what each computes.
namespace stridefuzz::engine {

/// The values at one index, in the dtype of the computation. In a derivative they are conjugated, so
/// that the real formula serves for complex numbers too.
struct Elements {
  Array a;
  Array b;
  Array c;
  Array scale;  // The number that is called alpha, value, weight or negative_slope. 1 for approximate="tanh".
  Array result;  // Only in a derivative, like `grad`.
  Array grad;
  DType dtype = DType::Float32;  // The operator's own, which the values may be wider than.
};

using Formula = Array (*)(const Elements&);

// What a derivative reads, as bits.
inline constexpr int kA = 1;
inline constexpr int kB = 2;
inline constexpr int kC = 4;
inline constexpr int kResult = 8;

/// A partial derivative times `grad`, and what eager saves to compute it.
struct Partial {
  Formula formula = nullptr;
  int saves = 0;
};

struct Pointwise {
  enum class Typing : std::uint8_t {
    Promote,
    Floating,   // Integers become the default float.
    Bool,       // Compares in the promoted dtype.
    Magnitude,  // Complex numbers give real ones.
  };

  Formula formula;
  Typing typing = Typing::Promote;
  /// By `a`, `b` and `c`. With none, autograd does not record the operator.
  std::array<Partial, 3> partials;
  /// The parameters that are `a`, `b` and `c`. One that is called `condition` stays a bool.
  std::array<std::string_view, 3> operands{"self", "other"};
  bool wraps_numbers = true;         // Eager makes a tensor of a number, which then affects the strides.
  bool saturates_numbers = false;    // One beyond an integer dtype's range stops at its end.
  bool keeps_a_scalar_wide = false;  // In half precision, a `b` of one value is not rounded first.
  bool lacks_derivative = false;     // Autograd records it, and the backward raises.
};

/// An overload whose name ends in '_' writes `self`, and one with an `out` parameter writes that.
/// One that begins with `_foreach_` writes each tensor of the list `self` in turn.
void add_pointwise_overload(Registry& ops, std::string_view signature, const Pointwise& op);

}  // namespace stridefuzz::engine
