#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>
#include <vector>

#include "oracle/eager/elements.h"
#include "oracle/validity/marks.h"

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
  std::optional<std::size_t> item;  // Its place in a list.
  at::Tensor tensor;                // Undefined for a Scalar.
  Elements values;
  std::vector<double> errors;  // As ErrorBounds::of gives them.
  Marks marks;

  bool is_rounded() const { return !errors.empty(); }
  bool has(Mark mark) const { return (union_of(marks) & mark) != 0; }
  bool has(Mark mark, std::size_t element) const { return !marks.empty() && (marks[element] & mark) != 0; }
  void add(Mark mark, std::size_t element);
  void add_to_all(Mark mark);
};

using Operands = std::vector<Operand>;

Operand measured(std::string_view name, const at::Tensor& tensor);

/// Whether its values say where to read or write.
bool is_index(const Operand& operand);
bool only_moves(std::string_view family, const Operands& operands);
double most_terms(const Operands& operands);
/// Of all but indices.
Extent hull(const Operands& operands);

/// The digits that the computation has: eager rounds in the narrowest floating type on the way.
int working_precision(std::string_view family, const Operands& operands, const Operand& result);

/// A bound on every value that computing the operator can pass through, if it needs no rounding.
std::optional<Extent> exact_bound(std::string_view family, const Operands& operands, const Operand& result);
/// Whether every correct implementation gives this very result, if it gets these very operands.
bool is_exact(std::string_view family, const Operands& operands, const Operand& result);

double largest_of(DType floating);
/// Half precision computes in float32.
double largest_while_computing(DType floating);
/// The least magnitude that an integer type cannot hold.
double range_of(DType integer);
/// Throws IllDefined where integers do not simply wrap.
void check_integer_range(std::string_view family, const Operands& operands, const Operand& result);

}  // namespace stridefuzz::oracle
