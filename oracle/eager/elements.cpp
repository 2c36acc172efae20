#include "oracle/eager/elements.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace stridefuzz::oracle {
namespace {

/// Calls `use` with a value of the C++ type that stands for a real `dtype`.
template <typename Use>
auto with_type(DType dtype, const Use& use) {
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8: return use(std::uint8_t{});
    case DType::Int8: return use(std::int8_t{});
    case DType::Int16: return use(std::int16_t{});
    case DType::Int32: return use(std::int32_t{});
    case DType::Int64: return use(std::int64_t{});
    case DType::Float16: return use(c10::Half());
    case DType::BFloat16: return use(c10::BFloat16());
    case DType::Float32:
    case DType::Complex64: return use(float{});
    default: return use(double{});
  }
}

}  // namespace

Ints addresses_of(const Ints& sizes, const Ints& strides, std::int64_t offset) {
  if (std::ranges::count(sizes, 0) > 0) return {};
  Ints addresses;
  addresses.reserve(std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies()));
  addresses.push_back(offset);
  for (std::size_t dim = sizes.size(); dim-- > 0;) {
    const std::size_t inner = addresses.size();
    addresses.resize(inner * sizes[dim]);
    for (std::size_t i = inner; i < addresses.size(); ++i) addresses[i] = addresses[i - inner] + strides[dim];
  }
  return addresses;
}

std::complex<double> decode(const char* element, DType dtype) {
  return with_type(dtype, [&](auto part) {
    const auto read = [&](std::size_t index) {
      std::memcpy(static_cast<void*>(&part), element + index * sizeof part, sizeof part);
      return static_cast<double>(part);
    };
    return std::complex<double>{read(0), is_complex(dtype) ? read(1) : 0};
  });
}

void encode(char* element, DType dtype, std::complex<double> value) {
  if (dtype == DType::Bool) value = value != 0.0 ? 1 : 0;
  with_type(dtype, [&]<typename T>(T part) {
    for (std::size_t index = 0; index < (is_complex(dtype) ? 2U : 1U); ++index) {
      const double real = index == 0 ? value.real() : value.imag();
      if constexpr (std::is_integral_v<T>) {
        part = static_cast<T>(std::abs(real) < 0x1p63 ? static_cast<std::int64_t>(real) : 0);
      } else {
        part = static_cast<T>(real);
      }
      std::memcpy(element + index * sizeof part, &part, sizeof part);
    }
  });
}

int precision_of(DType dtype) {
  return with_type(dtype, []<typename T>(T) { return std::numeric_limits<T>::digits; });
}

DType part_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

bool Elements::is_too_loosely_bounded() const {
  if (tolerance.empty()) return false;
  Extent extent;
  extent.include(*this);
  return std::ranges::max(tolerance) > (extent.largest > 0 ? extent.largest : 1) / 16;
}

void Extent::include(double value) {
  constexpr int kMantissaBits = 52;
  constexpr int kExponentOfOne = 1023;
  any_negative = any_negative || std::signbit(value);
  value = std::abs(value);
  all_finite = all_finite && std::isfinite(value);
  if (!std::isfinite(value)) return;
  largest = std::max(largest, value);
  smallest = std::min(smallest, value);
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const int digits = kMantissaBits - std::countr_zero(bits | std::uint64_t{1} << kMantissaBits);
  all_powers_of_two = all_powers_of_two && digits == 0 && value != 0;
  if (value != 0)
    fraction_bits =
        std::max(fraction_bits, digits + kExponentOfOne - static_cast<int>(bits >> kMantissaBits));
}

void Extent::include(const Elements& elements) {
  with_type(elements.dtype, [&](auto part) {
    const std::size_t parts = elements.bytes.size() / sizeof part;
    for (std::size_t i = 0; i < parts; ++i) {
      std::memcpy(static_cast<void*>(&part), elements.bytes.data() + i * sizeof part, sizeof part);
      include(static_cast<double>(part));
    }
  });
}

bool Extent::fits(int precision) const {
  constexpr int kFarFromUnderflow = 100;
  return std::ldexp(largest, fraction_bits - precision) <= 1 && fraction_bits < kFarFromUnderflow;
}

}  // namespace stridefuzz::oracle
