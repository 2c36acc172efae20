#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>
#include <vector>

#include "oracle/eager/elements.h"

// Inputs are small integers and constants are dyadic, so most operators round nothing. That is decided here,
// from the size and the digits of the operands alone. Order, fusion and FMA then cannot matter.
namespace stridefuzz::oracle {

/// A tensor or a number that an operator reads, as it was before the operator ran. Or else one result.
struct Operand {
  std::string_view name;  // In the schema.
  DType dtype = DType::Float32;
  bool is_number = false;
  double elements = 1;
  Extent extent;

  std::size_t slot = 0;
  at::Tensor tensor;  // Undefined for a Scalar.
  Elements values;
  std::vector<double> errors;  // As ErrorBounds::of gives them.

  bool is_rounded() const { return !errors.empty(); }
};

using Operands = std::vector<Operand>;

Operand measured(std::string_view name, const at::Tensor& tensor);

bool only_moves(std::string_view family, const Operands& operands);
double most_terms(const Operands& operands);
/// Of all but indices.
Extent hull(const Operands& operands);

/// The digits that the computation has: eager rounds in the narrowest floating type on the way.
int working_precision(std::string_view family, const Operands& operands, const Operand& result);

/// Whether every correct implementation gives this very result, if it gets these very operands.
bool is_exact(std::string_view family, const Operands& operands, const Operand& result);

/// Throws IllDefined if a value leaves the range in which its dtype has one meaning. Integers wrap.
void check_range(std::string_view family, const Operands& operands, const Operand& result);

}  // namespace stridefuzz::oracle
