#pragma once

#include "oracle/observe/observation.h"

// How far a target may be from eager on a Python program, of which no single element's bound is known.
namespace stridefuzz::oracle {

/// --rtol and --atol.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// A few roundings for every floating value. It comes first, and the others only widen it.
void allow_roundings(Run& eager);

/// A few times eager's own distance from a float64 run. Its elements get that run's excuses.
void allow_as_measured(Run& eager, const Run& distances, double number_error, bool is_noisy);

/// For a program that cannot be run in float64: two thirds of the digits of each tensor's largest value.
void allow_usual_rounding(Run& eager);

/// It replaces all that was allowed before.
void allow_only(Run& eager, const Tolerance& tolerance);

}  // namespace stridefuzz::oracle
