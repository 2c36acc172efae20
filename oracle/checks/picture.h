#pragma once

#include <string>
#include "oracle/checks/checks.h"

namespace stridefuzz::oracle {

inline constexpr int kPictureVersion = 1;

/// One call as strips of cells, for a report to draw. docs/nightly.md describes the JSON. `target` is null
/// where it left nothing to see. Beside values, it shows only the facts that `mismatch` is about.
std::string picture_of(const Observation& eager, const Observation* target, const Block* fn,
                       const Mismatch& mismatch);

}  // namespace stridefuzz::oracle
