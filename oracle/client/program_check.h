#pragma once

#include <functional>
#include <optional>

#include "oracle/checks/blame.h"
#include "oracle/checks/checks.h"
#include "oracle/client/tolerances.h"
#include "oracle/printer/printer.h"
#include "support/json.h"

// The check of a user's Python program, as it is. Each run starts from the program's first state:
//
// 1. Eager, with all the state that can be reached.
// 2. Eager again, beside shadows in float64. That gives the tolerance, and the calls that may be ill-defined.
// 3. The target.
//
// Only a mismatch costs more. It must then outlast runs with noise in the last digits, in case eager was
// merely lucky, and a second eager run, in case the program is not repeatable.
namespace stridefuzz::oracle {

/// What a target is held to.
struct Standard {
  Contract contract;
  std::optional<Tolerance> tolerance;
  bool is_strict = false;
};

/// Gets the answer of stridefuzz/_worker/sides.py to a request about one program.
using AskAboutProgram = std::function<Json(Json request)>;

Verdict check_program(const AskAboutProgram& ask, const Standard& standard, bool with_pass = true);

/// The verdict on the calls of one more run on a target.
using JudgeTrial = std::function<Verdict(const Json& calls)>;

/// Checks the program, and if it fails, calls `examine`. That gets the keys that a request for another run
/// needs, and a judge with all the tolerances that the check has measured.
void examine_failure(const AskAboutProgram& ask, const Standard& standard,
                     const std::function<void(Json request, const JudgeTrial&)>& examine);

/// For a program that has this failure. Empty unless that is a wrong value which one of its graphs shows.
Divergence first_divergence(const AskAboutProgram& ask, const Mismatch& failure);

std::vector<PythonProgram::Variation> variations_of(const AskAboutProgram& ask, std::uint64_t count,
                                                    std::uint64_t seed);

}  // namespace stridefuzz::oracle
