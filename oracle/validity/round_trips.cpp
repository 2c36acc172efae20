#include "oracle/validity/round_trips.h"

#include <ATen/ExpandUtils.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "oracle/validity/families.h"
#include "oracle/validity/reach.h"

namespace stridefuzz::oracle {
namespace {

double rounded_to(DType dtype, double value) {
  std::array<char, sizeof value> bytes{};
  encode(bytes.data(), dtype, value);
  return decode(bytes.data(), dtype).real();
}

}  // namespace

void RoundTrips::follow(const Invocation& call, Operands& results, Subnormals subnormals) {
  if (!is_cast(call.op.family) || results.size() != 1 || call.operands.empty()) return;
  const Operand& source = call.operands[0];
  Operand& result = results[0];
  if (source.is_number || !is_float_or_complex(source.dtype) || !is_float_or_complex(result.dtype) ||
      parts_of(source.dtype) != parts_of(result.dtype) ||
      !at::is_expandable_to(sizes_of(source), sizes_of(result)))
    return;
  if (element_size(result.dtype) < element_size(source.dtype)) narrow(source, result, subnormals);
  if (element_size(result.dtype) > element_size(source.dtype) && source.has(kNarrowed)) widen(source, result);
}

void RoundTrips::narrow(const Operand& source, Operand& result, Subnormals subnormals) {
  const std::size_t parts = parts_of(result.dtype);
  const DType narrow_type = part_of(result.dtype);
  // From float64 to half precision, some go by way of float32.
  const bool may_round_twice = element_size(source.dtype) > 2 * element_size(result.dtype);
  const Parts given = parts_in(source.values);
  const Parts made = parts_in(result.values);
  const Ints from = broadcast_indices(sizes_of(source), sizes_of(result));
  Parts bounds(made.size());
  for (std::size_t element = 0; element < from.size(); ++element) {
    bool is_certain = !source.has(kOverflow, from[element]);
    for (std::size_t part = 0; part < parts; ++part) {
      const std::size_t read = from[element] * parts + part;
      const std::size_t at = element * parts + part;
      if (!std::isfinite(given[read])) continue;
      const double error = (source.is_rounded() ? source.errors[read] : 0) +
                           (may_round_twice ? std::abs(given[read]) * FLT_EPSILON : 0);
      for (const double end : {given[read] - error, given[read] + error}) {
        const double other = rounded_to(narrow_type, end);
        if (other != made[at]) bounds[at] = std::max(bounds[at], std::abs(other - made[at]));
      }
      const bool may_be_flushed = subnormals == Subnormals::MayBeFlushed && given[read] != 0 &&
                                  std::abs(given[read]) - error < FLT_MIN;
      is_certain = is_certain && std::isfinite(bounds[at]) && !may_be_flushed;
    }
    if (is_certain) result.add(kNarrowed, element);
  }
  bounds_.set(result.tensor, bounds);
}

void RoundTrips::widen(const Operand& source, Operand& result) const {
  const std::size_t parts = parts_of(result.dtype);
  const Parts bounds = bounds_.of(source.tensor);
  const Ints from = broadcast_indices(sizes_of(source), sizes_of(result));
  result.errors.resize(from.size() * parts);
  for (std::size_t element = 0; element < from.size(); ++element) {
    if (!source.has(kNarrowed, from[element])) continue;
    if (result.has(kOverflow, element)) result.marks[element] ^= kOverflow;
    for (std::size_t part = 0; part < parts; ++part)
      result.errors[element * parts + part] = bounds.empty() ? 0 : bounds[from[element] * parts + part];
  }
  if (std::ranges::count(result.errors, 0.0) == std::ssize(result.errors)) result.errors.clear();
}

}  // namespace stridefuzz::oracle
