#pragma once

#include <string_view>

#include "engine/ops/registry.h"

// All that pointwise operators have in common: broadcasting, promotion, strides, the three forms
// and what the backward saves. pointwise_table.cpp says what each computes.
namespace stridefuzz::engine {

/// The values at one index, in the dtype of the computation.
struct Elements {
  Array a;
  Array b;
  Array condition;
  Array alpha;
  Array result;  // Only in a derivative, like `grad`.
  Array grad;
};

using Formula = Array (*)(const Elements&);

// What a derivative reads, as bits.
inline constexpr int kA = 1;
inline constexpr int kB = 2;
inline constexpr int kCondition = 4;
inline constexpr int kResult = 8;

/// A partial derivative times `grad`, and what eager saves to compute it.
struct Partial {
  Formula formula = nullptr;
  int saves = 0;
};

struct Pointwise {
  enum class Typing : std::uint8_t {
    Promote,
    Floating,  // Integers become the default float.
    Bool,      // Compares in the promoted dtype.
  };
  Formula formula;
  Typing typing = Typing::Promote;
  /// By `a` and by `b`. With none, the history does not hear of the operator.
  std::array<Partial, 2> partials;
  /// The parameters that are `a` and `b`.
  std::array<std::string_view, 2> operands{"self", "other"};
};

/// An overload whose name ends in '_' writes `self`, and one with an `out` parameter writes that.
void add_pointwise_overload(Registry& ops, std::string_view signature, const Pointwise& op);

}  // namespace stridefuzz::engine
