#include "engine/ir/math.h"

#include <algorithm>
#include <cmath>

#include "corpus/format/print.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// Rounding a double is exact for + - * / and sqrt, since it has over twice a float's precision.
Number narrow(double value, DType dtype) {
  if (is_half(dtype)) return Number::of_real(half_value(half_bits(static_cast<float>(value), dtype), dtype));
  return Number::of_real(dtype == DType::Float32 ? static_cast<float>(value) : value);
}

Number narrow(std::int64_t value, DType dtype) {
  switch (dtype) {
    case DType::Bool: return {value != 0 ? 1 : 0};
    case DType::UInt8: return {static_cast<std::uint8_t>(value)};
    case DType::Int8: return {static_cast<std::int8_t>(value)};
    case DType::Int16: return {static_cast<std::int16_t>(value)};
    case DType::Int32: return {static_cast<std::int32_t>(value)};
    default: return {value};
  }
}

Number cast(Number value, DType from, DType to) {
  if (!is_floating(from)) {
    if (to == DType::Float64) return Number::of_real(static_cast<double>(value.integer));
    return is_floating(to) ? narrow(static_cast<float>(value.integer), to) : narrow(value.integer, to);
  }
  const double real = value.real();
  if (is_floating(to)) return narrow(real, to);
  if (to == DType::Bool) return {real != 0 ? 1 : 0};
  return narrow(std::abs(real) < 0x1p63 ? static_cast<std::int64_t>(real) : INT64_MIN, to);
}

template <typename T>
bool compare(Math math, T a, T b) {
  switch (math) {
    case Math::Equal: return a == b;
    case Math::NotEqual: return a != b;
    case Math::Less: return a < b;
    default: return a <= b;
  }
}

double on_reals(Math math, double a, double b) {
  switch (math) {
    case Math::Negate: return -a;
    case Math::Abs: return std::abs(a);
    case Math::Sin: return std::sin(a);
    case Math::Cos: return std::cos(a);
    case Math::Exp: return std::exp(a);
    case Math::Log: return std::log(a);
    case Math::Tanh: return std::tanh(a);
    case Math::Erf: return std::erf(a);
    case Math::Log1p: return std::log1p(a);
    case Math::Expm1: return std::expm1(a);
    case Math::Floor: return std::floor(a);
    case Math::Rint: return std::rint(a);
    case Math::Sqrt: return std::sqrt(a);
    case Math::Add: return a + b;
    case Math::Subtract: return a - b;
    case Math::Multiply: return a * b;
    case Math::Divide: return a / b;
    case Math::Remainder: return std::fmod(a, b);
    case Math::Power: return std::pow(a, b);
    case Math::Atan2: return std::atan2(a, b);
    case Math::Max: return a > b || std::isnan(a) ? a : b;
    case Math::Min: return a < b || std::isnan(a) ? a : b;
    default: throw Error("{} is not defined on floating types", math);
  }
}

std::uint64_t power(std::uint64_t base, std::int64_t exponent) {
  std::uint64_t result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

struct HalfFormat {
  explicit HalfFormat(DType dtype) : fraction_bits(dtype == DType::Float16 ? 10 : 7) {}

  int fraction_bits;
  int least_exponent = 2 - (1 << (14 - fraction_bits));
  int infinity = 0x7fff >> fraction_bits << fraction_bits;
};

std::int64_t on_integers(Math math, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);  // Unsigned arithmetic wraps.
  const auto y = static_cast<std::uint64_t>(b);
  if ((math == Math::Divide || math == Math::Remainder) && b == 0) throw Error("a kernel divides by zero");
  if (math == Math::CheckedIndex && x >= y) throw Error("index {} is out of bounds for a size of {}", a, b);
  switch (math) {
    case Math::CheckedIndex: return a;
    case Math::Negate: return static_cast<std::int64_t>(-x);
    case Math::Abs: return static_cast<std::int64_t>(a < 0 ? -x : x);
    case Math::Add: return static_cast<std::int64_t>(x + y);
    case Math::Subtract: return static_cast<std::int64_t>(x - y);
    case Math::Multiply: return static_cast<std::int64_t>(x * y);
    case Math::Divide: return b == -1 ? static_cast<std::int64_t>(-x) : a / b;  // The least would trap.
    case Math::Remainder: return b == -1 ? 0 : a % b;
    case Math::Power: return static_cast<std::int64_t>(power(x, b));
    case Math::ShiftRight: return a >> b;
    case Math::Max: return a > b ? a : b;
    case Math::Min: return a < b ? a : b;
    case Math::And: return a & b;
    case Math::Or: return a | b;
    case Math::Xor: return a ^ b;
    default: throw Error("{} is not defined on integers", math);
  }
}

}  // namespace

std::string_view format_as(Math math) {
  static constexpr std::array<std::string_view, static_cast<int>(Math::CheckedIndex) + 1> kNames{
      "cast",  "neg",  "abs",  "sin", "cos", "exp", "log", "tanh", "erf", "log1p",  "expm1",
      "floor", "rint", "sqrt", "add", "sub", "mul", "div", "rem",  "pow", "atan2",  "shr",
      "max",   "min",  "and",  "or",  "xor", "eq",  "ne",  "lt",   "le",  "select", "checked_index"};
  return kNames[static_cast<int>(math)];
}

std::uint16_t half_bits(float value, DType dtype) {
  const HalfFormat format(dtype);
  int bits = std::isnan(value) ? 0x7fff : value == 0 ? 0 : format.infinity;
  if (std::isfinite(value) && value != 0) {
    const int exponent = std::max(std::ilogb(value), format.least_exponent);
    // The leading one, and a carry from rounding, add themselves to the exponent's field.
    const auto digits =
        static_cast<int>(std::rint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
    bits = std::min(((exponent - format.least_exponent) << format.fraction_bits) + digits, format.infinity);
  }
  return bits | (std::signbit(value) ? 0x8000 : 0);
}

float half_value(std::uint16_t bits, DType dtype) {
  const HalfFormat format(dtype);
  const int magnitude = bits & 0x7fff;
  const int steps = std::max((magnitude >> format.fraction_bits) - 1, 0);
  float value = std::ldexp(static_cast<float>(magnitude - (steps << format.fraction_bits)),
                           steps + format.least_exponent - format.fraction_bits);
  if (magnitude >= format.infinity) value = magnitude == format.infinity ? INFINITY : NAN;
  return magnitude == bits ? value : -value;
}

Number evaluate(Math math, DType from, DType to, const std::array<Number, 3>& operands) {
  const auto& [a, b, c] = operands;
  if (math == Math::Cast) return cast(a, from, to);
  if (math == Math::Select) return a.integer != 0 ? b : c;
  if (is_comparison(math)) {
    const bool holds =
        is_floating(from) ? compare(math, a.real(), b.real()) : compare(math, a.integer, b.integer);
    return {holds ? 1 : 0};
  }
  return is_floating(to) ? narrow(on_reals(math, a.real(), b.real()), to)
                         : narrow(on_integers(math, a.integer, b.integer), to);
}

std::string print_number(Number value, DType dtype) {
  if (dtype == DType::Bool) return value.integer != 0 ? "true" : "false";
  return is_floating(dtype) ? print_float(value.real()) : std::to_string(value.integer);
}

}  // namespace stridefuzz::engine
