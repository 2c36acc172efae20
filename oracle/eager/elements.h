#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <vector>

#include "corpus/format/case.h"

namespace stridefuzz::oracle {

/// offset + sum(index * stride) for each index, in logical order.
Ints addresses_of(const Ints& sizes, const Ints& strides, std::int64_t offset);

std::complex<double> decode(const char* element, DType dtype);
void encode(char* element, DType dtype, std::complex<double> value);

/// How many binary digits the type holds exactly.
int precision_of(DType dtype);

/// Some values in logical order.
struct Elements {
  DType dtype = DType::Float32;
  std::string bytes;
  // Only the reference sets these two.
  double slack = 0;             // How far rounding may have moved any of them.
  std::vector<bool> undefined;  // Empty when all are defined.

  std::size_t size() const { return bytes.size() / element_size(dtype); }
  const char* data(std::size_t index) const { return bytes.data() + index * element_size(dtype); }
  std::complex<double> operator[](std::size_t index) const { return decode(data(index), dtype); }
};

/// Finite values are at most `largest` in magnitude, and are multiples of 2^-fraction_bits.
struct Extent {
  double largest = 0;
  int fraction_bits = 0;
  double smallest = INFINITY;
  bool all_finite = true;
  bool any_negative = false;  // Be it only a zero.
  bool all_powers_of_two = true;

  void include(double value);
  void include(const Elements& elements);
  /// Whether `precision` binary digits hold every such value, so that nothing rounds.
  bool fits(int precision) const;
};

}  // namespace stridefuzz::oracle
