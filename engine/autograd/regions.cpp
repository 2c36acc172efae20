#include "engine/autograd/regions.h"

#include <algorithm>

namespace stridefuzz::engine {

std::vector<Region> find_regions(const std::vector<GradNode>& history, const std::vector<Edge>& exposed) {
  constexpr int kSeveral = -2;
  std::vector<int> region_of(history.size(), kNone);  // Until a node is placed: the region of its users.
  for (const Edge edge : exposed) region_of[edge.node] = kSeveral;

  std::vector<Region> regions;
  for (int id = static_cast<int>(history.size()); id-- > 0;) {
    if (region_of[id] == kNone || history[id].kind != GradNode::Kind::Derived) continue;
    if (region_of[id] == kSeveral) {
      region_of[id] = static_cast<int>(regions.size());
      regions.emplace_back();
    }
    regions[region_of[id]].nodes.push_back(id);
    for (const Edge edge : history[id].next) {
      if (!edge.exists()) continue;
      int& users = region_of[edge.node];
      users = users == kNone || users == region_of[id] ? region_of[id] : kSeveral;
    }
  }

  for (Region& region : regions) {
    for (const int id : region.nodes) {
      for (const Edge edge : history[id].next) {
        if (!edge.exists()) continue;
        const bool inside =
            history[edge.node].kind == GradNode::Kind::Derived && region_of[edge.node] == region_of[id];
        if (!inside && std::ranges::count(region.next, edge) == 0) region.next.push_back(edge);
      }
    }
  }
  std::ranges::reverse(regions);
  return regions;
}

}  // namespace stridefuzz::engine
