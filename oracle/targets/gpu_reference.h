#pragma once

#include "oracle/checks/checks.h"
#include "oracle/observe/observe.h"

namespace stridefuzz::oracle {

/// As `observe`, with all tensors on the GPU. If the device faults, the process dies, and so the present step
/// is blamed.
Run run_on_the_gpu(const Case& program, const Callable& fn, const Reference& reference);

/// The case in CUDA eager. What is undefined, and how far rounding may move a value, is known only on the
/// CPU, and is taken over from there. So it is invalid if the two differ in anything that `contract`
/// promises.
Reference observe_on_the_gpu(const Case& program, const Reference& on_the_cpu, const Contract& contract);

}  // namespace stridefuzz::oracle
