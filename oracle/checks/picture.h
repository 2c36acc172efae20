#pragma once

#include <string>
#include "oracle/checks/checks.h"

namespace stridefuzz::oracle {

inline constexpr int kPictureVersion = 1;

/// For a target that gives only values: they are drawn in the cells where eager has them.
Observation placed_like(const Observation& eager, Observation target);

/// One call as strips of cells, for a report to draw. docs/nightly.md describes the JSON. `target` is null
/// where it left nothing to see. Beside values, it shows only the facts that `mismatch` is about.
std::string picture_of(const Observation& eager, const Observation* target, const Block* fn,
                       const Mismatch& mismatch);

}  // namespace stridefuzz::oracle
