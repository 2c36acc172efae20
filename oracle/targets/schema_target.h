#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// Eager LibTorch itself, held to each operator's schema, to its other forms, to Functionalize and to Meta.
std::unique_ptr<Target> make_schema_target(const TargetOptions& options);

}  // namespace stridefuzz::oracle
