#pragma once

#include <cstdint>
#include <string_view>

// What the oracle knows about the arithmetic of operators, by their names. One that is in no list is taken
// for any smooth function, and is bounded by running it.
namespace stridefuzz::oracle {

/// `families` has a space before and after each name.
bool is_among(std::string_view family, std::string_view families);

std::string_view without_foreach(std::string_view family);

enum class Arithmetic : std::uint8_t {
  Move,         // Each result is one of the operands' values, but for its sign and dtype.
  Sum,          // Of two terms.
  Product,      // Or a quotient.
  LongSum,      // Into an accumulator of at least float32.
  Scatter,      // A sum into the result's own elements, which may round after each term.
  Contraction,  // A sum of products.
  Jump,         // It is not continuous.
  Other,
};

Arithmetic arithmetic_of(std::string_view family);

/// Whether its usual formula loses small results, as `exp(x) - 1` does for expm1.
bool has_a_formula_that_cancels(std::string_view family);

bool is_divisor(std::string_view family, std::string_view argument);

/// Whether it is a composite whose backward reads a rounded intermediate, which must get a bound too.
bool saves_a_rounded_intermediate(std::string_view family);
bool is_cast(std::string_view family);
/// Whether it works element by element, though PyTorch may not tag it so.
bool is_untagged_pointwise(std::string_view family);
/// Whether a NaN in an operand shows in every element that depends on it.
bool passes_nan_on(std::string_view family);
/// Whether each row along its `dim` gives its own part of the results.
bool works_on_rows(std::string_view family);
/// Whether it picks the larger or the smaller of some values.
bool chooses_by_size(std::string_view family);
/// Whether its first result is values, and a second one says where they were.
bool returns_indices(std::string_view family);

}  // namespace stridefuzz::oracle
