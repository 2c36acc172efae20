#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "corpus/format/dtype.h"

namespace stridefuzz::engine {

/// One element. Floating types are held as a double, and all others as an int64.
struct Number {
  std::int64_t integer = 0;

  static Number of_real(double value) { return {std::bit_cast<std::int64_t>(value)}; }
  double real() const { return std::bit_cast<double>(integer); }
  bool operator==(const Number&) const = default;
};

/// The scalar functions that kernels are made of. Operands have one type, except Select's first.
enum class Math : std::uint8_t {
  Cast,
  Negate,
  Abs,
  Sin,
  Cos,
  Exp,
  Log,
  Tanh,
  Erf,
  Log1p,
  Expm1,
  Floor,
  Rint,
  Sqrt,
  Add,
  Subtract,
  Multiply,
  Divide,     // Integers round toward zero.
  Remainder,  // With the sign of the dividend.
  Power,
  Atan2,
  ShiftRight,
  Max,  // Max and Min pass a NaN on.
  Min,
  And,
  Or,
  Xor,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,
  CheckedIndex,  // The first operand. The kernel faults unless it is from 0 to below the second.
};

std::string_view format_as(Math math);
inline bool is_comparison(Math math) { return math >= Math::Equal && math <= Math::LessEqual; }

/// Kernels only load, store and convert these. They compute in float32.
inline bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
std::uint16_t half_bits(float value, DType dtype);
float half_value(std::uint16_t bits, DType dtype);

/// `from` is the type of the last operand, and `to` the type of the result.
Number evaluate(Math math, DType from, DType to, const std::array<Number, 3>& operands);
inline Number convert(Number value, DType from, DType to) { return evaluate(Math::Cast, from, to, {value}); }

std::string print_number(Number value, DType dtype);

}  // namespace stridefuzz::engine
