#pragma once

#include "oracle/checks/checks.h"

namespace stridefuzz::oracle {

/// Records what the checks of one call have really compared, and what they have not. A tensor that passes
/// only because its bounds are wide, or its elements excused, does not count.
void record_evidence(const Sides& sides, std::size_t call, const Contract& contract, Verdict& verdict);

}  // namespace stridefuzz::oracle
