#pragma once

#include "oracle/client/program_check.h"
#include "oracle/targets/options.h"

namespace stridefuzz::oracle {

/// What torch.compile is held to, with any backend.
Standard torch_standard(const TargetOptions& options);

}  // namespace stridefuzz::oracle
