#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// LibTorch's Functionalize dispatch key. It promises sizes, dtypes and values.
std::unique_ptr<Target> make_functionalize_target(const TargetOptions& options);

}  // namespace stridefuzz::oracle
