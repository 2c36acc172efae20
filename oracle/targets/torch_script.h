#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// What follows "torch:" in the target's name.
std::string backend_of(const TargetOptions& options);

/// Python statements that set torch.compile up as the worker does, and define `compiled`.
std::string define_compiled(const TargetOptions& options, const Case& program, const Reference& reference);

}  // namespace stridefuzz::oracle
