#pragma once

#include <vector>

#include "engine/ir/module.h"

namespace stridefuzz::engine {

/// One loop, and how far each node of the body moves in memory for one step of it.
struct Axis {
  SymInt size;
  Shape strides;  // By node id; 0 for a node without an address.
};

/// Innermost first.
using Axes = std::vector<Axis>;

struct LoopNest {
  Axes kept;
  Axes reduced;
};

/// Orders a kernel's loops so that neighbouring threads store to neighbouring addresses, and
/// collapses those that every access walks as one. Leaves no guard.
LoopNest loop_nest_of(const Step& step);

Shape sizes_of(const Axes& axes);
SymInt iterations(const Axes& axes);

}  // namespace stridefuzz::engine
