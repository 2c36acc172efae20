#pragma once

#include <vector>

#include "engine/trace/history.h"

namespace stridefuzz::engine {

/// A part of the history that gradients can enter at one node only. It becomes one LibTorch node.
/// LibTorch's graph is then a contraction of eager's: a backward runs, frees and fails in the same
/// places, and outputs that do not depend on each other stay independent.
struct Region {
  std::vector<int> nodes;  // Each before those that it sends gradients to; the entry is first.
  std::vector<Edge> next;  // The distinct edges that leave it.
};

/// Cuts up the history that `exposed` edges reach. A region's `next` leads only to earlier ones.
std::vector<Region> find_regions(const std::vector<GradNode>& history, const std::vector<Edge>& exposed);

}  // namespace stridefuzz::engine
