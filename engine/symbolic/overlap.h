#pragma once

#include "engine/symbolic/layout.h"

// Both tests are conservative. "No" is proved, and guarded; "maybe" leaves no guard.
namespace stridefuzz::engine {

/// Whether two indices of the layout may name one element.
bool may_overlap_itself(const Layout& layout);

/// Whether two layouts over one storage, with elements of the given widths, may share a byte.
bool may_overlap(const Layout& a, int a_width, const Layout& b, int b_width);

}  // namespace stridefuzz::engine
