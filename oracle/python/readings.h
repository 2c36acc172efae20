#pragma once

#include "oracle/observe/observation.h"
#include "support/json.h"

namespace stridefuzz::oracle {

/// From what stridefuzz/observe.py sends.
Run run_from(const Json& calls);

/// Why nothing can be compared with this eager run, or "".
std::string flaw_of(const Json& calls);

/// With what `reference` knows of its rounding. That is null for a program that did not import.
Run eager_run_from(const Json& calls, const Reference* reference);

/// Copies the reference's knowledge of undefined and rounded elements to a run of the same program.
void qualify(Run& run, const Run& reference);

}  // namespace stridefuzz::oracle
