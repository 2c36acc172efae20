#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// A target with a change, which fails only the cases that are right without it. The change is
/// `options.pass`, or the PyTorch of `options.python` beside that of `options.baseline_python`.
std::unique_ptr<Target> make_gate_target(const TargetOptions& options);

}  // namespace stridefuzz::oracle
