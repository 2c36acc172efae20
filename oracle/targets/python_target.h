#pragma once

#include "oracle/client/client.h"
#include "oracle/targets/target.h"

// What torch.compile and the adapters have in common: a worker runs the compiler, and it is judged here.
namespace stridefuzz::oracle {

Standard standard_of(Contract contract, const TargetOptions& options);

/// Gives a description that has its contract and its profile all that it needs to run in a worker, also as a
/// gate. `settings` need only name the compiler.
Description in_python(Description target, const TargetOptions& options, WorkerSettings settings);

}  // namespace stridefuzz::oracle
