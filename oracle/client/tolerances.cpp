#include "oracle/client/tolerances.h"

#include <algorithm>
#include <cmath>

#include "oracle/observe/distances.h"

namespace stridefuzz::oracle {
namespace {

// A run with noise is already further off than a compiler, and over a whole tensor little is left to luck.
constexpr double kTimesTheNoise = 2;
// Python computes in float64, and a compiler may do that in float32.
constexpr double kNumberRoundings = 0x1p-20;
// A float64 run says nothing of float64's own errors, so there the last 16 of 53 digits are left open.
constexpr double kFloat64Error = 0x1p-37;

double roundings_of(DType dtype) {
  const int precision = precision_of(dtype);
  return std::ldexp(precision < precision_of(DType::Float32) ? 2 : 16, -precision);
}

/// A compiler may flush what is below the normal numbers. Float16 has too few of those for that.
double underflow_of(DType dtype) { return dtype == DType::Float16 ? 0x1p-23 : 0x1p-126; }

}  // namespace

void allow_roundings(Run& eager) {
  for_each_elements(eager, {}, [](Elements& elements, const Elements*) {
    if (is_float_or_complex(elements.dtype))
      elements.tensor_tolerance = {.least_relative = roundings_of(elements.dtype),
                                   .least_absolute = underflow_of(elements.dtype)};
  });
  for (Observation& call : eager) call.number_tolerance.least_relative = kNumberRoundings;
}

void allow_as_measured(Run& eager, const Run& distances, double number_error, bool is_noisy) {
  for_each_elements(eager, distances, [&](Elements& elements, const Elements* distance) {
    if (distance == nullptr) return;
    if (distance->excuses.size() == elements.size()) {
      elements.excuses.resize(elements.size());
      std::ranges::transform(
          elements.excuses, distance->excuses, elements.excuses.begin(),
          [](Reason earlier, Reason later) { return earlier == Reason::None ? later : earlier; });
    }
    if (!is_noisy && !distance->has_fixed_sign.empty())
      elements.has_fixed_sign.assign(elements.size() * parts_of(elements.dtype), true);
    if (!elements.tensor_tolerance || !distance->tensor_tolerance) return;
    TensorTolerance& allowed = *elements.tensor_tolerance;
    for (const auto part : {&TensorTolerance::relative, &TensorTolerance::absolute, &TensorTolerance::most})
      allowed.*part = std::max(allowed.*part, kTimesEagersError * (*distance->tensor_tolerance).*part);
    allowed.largest_value = distance->tensor_tolerance->largest_value;
    if (is_noisy) {
      elements.distance = std::max(elements.distance, kTimesTheNoise * distance->distance);
      if (part_of(elements.dtype) == DType::Float64)
        allowed.is_all_noise |= distance->tensor_tolerance->is_all_noise;
    } else {
      elements.distance = kTimesEagersError * distance->distance;
      allowed.is_all_noise = distance->tensor_tolerance->is_all_noise;
      allowed.precise = distance->tensor_tolerance->precise;
    }
    // Another formula, such as sigmoid(x) - 1, may cancel against a constant where eager's does not.
    // Compilers compute such a formula in float32 at the least.
    const double cancelled = std::min(roundings_of(elements.dtype), roundings_of(DType::Float32)) *
                             std::min(allowed.largest_value, 1.0);
    const double unmeasured =
        part_of(elements.dtype) == DType::Float64 ? kFloat64Error * allowed.largest_value : 0;
    allowed.least_absolute = std::max({allowed.least_absolute, cancelled, unmeasured});
  });
  for (Observation& call : eager) {
    double& relative = call.number_tolerance.least_relative;
    relative = std::max(relative, kTimesEagersError * number_error);
  }
}

void allow_usual_rounding(Run& eager) {
  for_each_elements(eager, {}, [](Elements& elements, const Elements*) {
    if (!elements.tensor_tolerance) return;
    Extent extent;
    extent.include(elements);
    elements.tensor_tolerance->least_absolute =
        std::ldexp(std::max(extent.largest, 1.0), -precision_of(elements.dtype) * 2 / 3);
  });
}

void allow_only(Run& eager, const Tolerance& tolerance) {
  const TensorTolerance tensor_tolerance{
      .least_relative = tolerance.relative, .least_absolute = tolerance.absolute, .is_given = true};
  for_each_elements(eager, {}, [&](Elements& elements, const Elements*) {
    elements.has_fixed_sign.clear();
    elements.distance = INFINITY;
    if (is_float_or_complex(elements.dtype)) elements.tensor_tolerance = tensor_tolerance;
  });
  for (Observation& call : eager) call.number_tolerance = tensor_tolerance;
}

}  // namespace stridefuzz::oracle
