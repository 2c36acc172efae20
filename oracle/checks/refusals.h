#pragma once

#include "oracle/checks/checks.h"

// What PyTorch declines on purpose, and what it never promised.
namespace stridefuzz::oracle {

/// The fragment by which `message` is one of them, or "".
std::string_view deliberate_refusal(std::string_view message);

/// Like `compare`, but a deliberate refusal ends the run and is no mismatch. A difference before
/// it still counts, also in the forward of a call whose backward is refused.
Verdict compare_unless_refused(const Run& eager, Run target, const Contract& contract, const Block* fn);

/// For a case whose result depends on strides that only eager and the engine are bound to.
Verdict layout_dependent(const Reference& reference);

}  // namespace stridefuzz::oracle
