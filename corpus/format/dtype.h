#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stridefuzz {

/// The element types that a case can name.
enum class DType : std::uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};
inline constexpr int kDTypeCount = static_cast<int>(DType::Complex128) + 1;

std::string_view format_as(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
int element_size(DType dtype);

inline bool is_integer(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::Int64; }
inline bool is_floating(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float64; }
inline bool is_complex(DType dtype) { return dtype >= DType::Complex64; }

}  // namespace stridefuzz
