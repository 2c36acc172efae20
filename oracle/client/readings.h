#pragma once

#include "oracle/checks/verdict.h"
#include "oracle/observe/observation.h"
#include "support/json.h"

namespace stridefuzz::oracle {

/// From what stridefuzz/_observe/observe.py sends.
Run run_from(const Json& calls);

/// Why nothing can be compared with this eager run, or "".
std::string eager_error_in(const Json& calls);

/// With what `reference` knows of its rounding.
Run eager_run_from(const Json& calls, const Reference& reference);

/// The reference's bounds hold for eager on another device only if this is "".
std::string difference_from_the_cpu(const Json& calls, const Reference& reference);

/// The verdict on the target's calls, unless those with another choice of the autotuner's have a worse one.
Verdict over_all_tunings(const Json& answer, const std::function<Verdict(const Json& calls)>& verdict_on);

/// Adds what the worker says of the compilation to a verdict on its calls.
Verdict with_details(Verdict verdict, const Json& answer);

/// For a target that need not lay out intermediates as eager does.
void forgive_layouts(Run& eager);

/// Copies the reference's knowledge of undefined and rounded elements to a run of the same program.
void qualify(Run& run, const Run& reference);

}  // namespace stridefuzz::oracle
