#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// Asks the solver, in a process of its own, and then gives `fails` the witnesses of each claim.
/// A claim is refuted by the first that fails. The target must have `prove`.
Proofs prove(const TargetOptions& options, const Case& program, ProofRequest request,
             const std::function<bool(const Case&)>& fails, const std::function<bool()>& should_stop = {});

}  // namespace stridefuzz::oracle
