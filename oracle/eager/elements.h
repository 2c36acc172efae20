#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "corpus/format/case.h"
#include "oracle/eager/bytes.h"
#include "oracle/eager/reason.h"

namespace stridefuzz::oracle {

/// offset + sum(index * stride) for each index, in logical order.
Ints addresses_of(const Ints& sizes, const Ints& strides, std::int64_t offset);

/// The same, without a list of them all.
template <typename Visit>
void for_each_address(std::span<const std::int64_t> sizes, std::span<const std::int64_t> strides,
                      std::int64_t offset, const Visit& visit) {
  if (sizes.empty()) return visit(offset);
  if (std::ranges::count(sizes, 0) > 0) return;
  for (std::int64_t i = 0; i < sizes[0]; ++i, offset += strides[0])
    sizes.size() == 1 ? visit(offset) : for_each_address(sizes.subspan(1), strides.subspan(1), offset, visit);
}

std::complex<double> decode(const char* element, DType dtype);
void encode(char* element, DType dtype, std::complex<double> value);

/// `count` elements, of which element i is `initial_value(dtype, start, i)`.
void encode_initial_values(char* elements, DType dtype, std::int64_t start, std::int64_t count);

/// How many binary digits the type holds exactly.
int precision_of(DType dtype);

/// The dtype of the real part.
DType part_of(DType dtype);
inline std::size_t parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }
inline bool is_float_or_complex(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// What a target may do with a result of float32 or bfloat16 that is below the normal numbers.
enum class Subnormals : std::uint8_t { Kept, MayBeFlushed };

/// How far an element may be off, by its own size. It serves where nothing is known of single elements.
struct TensorTolerance {
  // From eager's measured error: relative * size + absolute, but at most `most`.
  double relative = 0;
  double absolute = 0;
  double most = 0;
  // Added to that for every element.
  double least_relative = 0;
  double least_absolute = 0;

  double largest_value = 0;

  bool is_given = false;        // By the user, who then answers for how wide it is.
  bool is_all_noise = false;    // In float64 the tensor is zero, so eager's values are only rounding errors.
  std::vector<double> precise;  // The float64 run's values, only where eager's are far from them.

  double at(double size) const {
    return std::min(relative * size + absolute, most) + least_relative * size + least_absolute;
  }
};

/// Some values in logical order.
struct Elements {
  DType dtype = DType::Float32;
  Bytes bytes;
  // Only the reference sets these.
  std::vector<double> tolerance;  // How far rounding may move each part. Empty when all are exact.
  std::vector<bool> undefined;    // Empty when all are defined.
  std::optional<TensorTolerance> tensor_tolerance;  // It stands in for `tolerance`.
  /// How far the whole tensor may be off, by the Euclidean norm. It is infinite where that is not known.
  double distance = INFINITY;
  /// Why a right compiler may give any other value there. Empty when no element has such an excuse.
  std::vector<Reason> excuses;
  /// For each part, whether IEEE 754 fixes its sign if it is zero. Empty when no zero's sign counts.
  std::vector<bool> has_fixed_sign;
  bool forgives_layout = false;  // Otherwise the target must lay out intermediates as eager does.

  std::size_t size() const { return bytes.size() / element_size(dtype); }
  const char* data(std::size_t index) const { return bytes.data() + index * element_size(dtype); }
  std::complex<double> operator[](std::size_t index) const { return decode(data(index), dtype); }
  /// Whether any of `tolerance` is above a sixteenth of the largest value, or of 1 if all values are zero.
  bool is_too_loosely_bounded() const;
  /// `distance` with its floor, for the elements that have a right value. Infinite if it says nothing.
  double most_distance() const;
  bool has_a_right_value(std::size_t index) const {
    return !is_undefined(index) && excuse_of(index) == Reason::None;
  }
  bool is_undefined(std::size_t index) const { return index < undefined.size() && undefined[index]; }
  bool depends_on_a_layout() const {
    return forgives_layout && std::ranges::count(excuses, Reason::Layout) > 0;
  }
  Reason excuse_of(std::size_t index) const {
    const Reason reason = index < excuses.size() ? excuses[index] : Reason::None;
    return reason == Reason::Layout && !forgives_layout ? Reason::None : reason;
  }
};

/// Finite values are at most `largest` in magnitude, and are multiples of 2^-fraction_bits.
struct Extent {
  double largest = 0;
  int fraction_bits = 0;
  double smallest = INFINITY;
  bool all_finite = true;
  bool any_negative = false;  // A negative zero counts too.
  bool all_powers_of_two = true;

  void include(double value);
  void include(const Elements& elements);
  /// Whether `precision` binary digits hold every such value, so that nothing rounds.
  bool fits(int precision) const;
};

}  // namespace stridefuzz::oracle
