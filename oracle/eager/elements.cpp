#include "oracle/eager/elements.h"
#include "oracle/eager/initial_data.h"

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

/// Gathers an Extent from the bits of doubles, which are ordered like their magnitudes.
class Digits {
 public:
  void add(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t magnitude = bits & ~kSign;
    if (magnitude >= kInfinity) {
      all_finite_ = false;
      signs_and_mantissas_ |= bits & kSign;
      return;
    }
    signs_and_mantissas_ |= bits;
    largest_ = std::max(largest_, magnitude);
    smallest_ = std::min(smallest_, magnitude);
    const int last_digit =
        static_cast<int>(magnitude >> kMantissaBits) + std::countr_zero(magnitude | kLeadingOne);
    if (magnitude != 0) last_digit_ = std::min(last_digit_, last_digit);
  }

  void widen(Extent& extent) const {
    extent.largest = std::max(extent.largest, std::bit_cast<double>(largest_));
    extent.smallest = std::min(extent.smallest, std::bit_cast<double>(smallest_));
    extent.fraction_bits = std::max(extent.fraction_bits, kLastDigitOfOne - last_digit_);
    extent.all_finite &= all_finite_;
    extent.any_negative |= (signs_and_mantissas_ & kSign) != 0;
    extent.all_powers_of_two &= smallest_ != 0 && signs_and_mantissas_ % kLeadingOne == 0;
  }

 private:
  static constexpr int kMantissaBits = 52;
  static constexpr int kLastDigitOfOne = 1023 + kMantissaBits;
  static constexpr std::uint64_t kLeadingOne = std::uint64_t{1} << kMantissaBits;
  static constexpr std::uint64_t kInfinity = 0x7ff * kLeadingOne;
  static constexpr std::uint64_t kSign = std::uint64_t{1} << 63;

  std::uint64_t largest_ = 0;
  std::uint64_t smallest_ = kInfinity;
  std::uint64_t signs_and_mantissas_ = 0;
  int last_digit_ = kLastDigitOfOne;
  bool all_finite_ = true;
};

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

void encode_initial_values(char* elements, DType dtype, std::int64_t start, std::int64_t count) {
  const std::size_t width = element_size(dtype);
  for (std::int64_t i = 0; i < count; ++i, elements += width) {
    const double value = initial_value(dtype, start, i);
    if (dtype == DType::Float32) {  // Large tensors mostly are.
      const auto narrow = static_cast<float>(value);
      std::memcpy(elements, &narrow, sizeof narrow);
    } else {
      encode(elements, dtype, value);
    }
  }
}

int precision_of(DType dtype) {
  return with_type(dtype, []<typename T>(T) { return std::numeric_limits<T>::digits; });
}

DType part_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

double Elements::most_distance() const {
  constexpr std::size_t kFewest = 8;  // In fewer elements, eager's error may be small by luck.
  constexpr double kLeastShare = 1.0 / 64;
  if (std::isinf(distance) || size() < kFewest) return INFINITY;
  double squares = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    if (has_a_right_value(i) && std::isfinite(std::abs((*this)[i]))) squares += std::norm((*this)[i]);
  }
  return distance + kLeastShare * std::sqrt(squares) +
         (tensor_tolerance ? tensor_tolerance->least_absolute * std::sqrt(size()) : 0);
}

bool Elements::is_too_loosely_bounded() const {
  if (tolerance.empty()) return false;
  Extent extent;
  extent.include(*this);
  return std::ranges::max(tolerance) > (extent.largest > 0 ? extent.largest : 1) / 16;
}

void Extent::include(double value) {
  Digits digits;
  digits.add(value);
  digits.widen(*this);
}

void Extent::include(const Elements& elements) {
  const std::string_view bytes = elements.bytes.view();
  Digits digits;
  with_type(elements.dtype, [&](auto part) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof part) {
      std::memcpy(static_cast<void*>(&part), &bytes[at], sizeof part);
      digits.add(static_cast<double>(part));
    }
  });
  digits.widen(*this);
}

bool Extent::fits(int precision) const {
  constexpr int kFarFromUnderflow = 100;
  return std::ldexp(largest, fraction_bits - precision) <= 1 && fraction_bits < kFarFromUnderflow;
}

}  // namespace stridefuzz::oracle
