#include "engine/ir/graph.h"

#include "engine/symbolic/overlap.h"

namespace stridefuzz::engine {

bool may_touch(const Node& a, const Node& b) {
  return a.indirect || b.indirect ||
         may_overlap(a.layout, element_size(a.dtype), b.layout, element_size(b.dtype));
}

std::vector<NodeId> keep_reachable(Nodes& nodes, std::vector<bool> live) {
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const NodeId operand : nodes[id].operands()) live[operand] = true;
  }
  std::vector<NodeId> renamed(nodes.size(), kNone);
  NodeId kept = 0;
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    if (!live[id]) continue;
    for (NodeId& operand : nodes[id].operands()) operand = renamed[operand];
    if (kept != id) nodes[kept] = std::move(nodes[id]);
    renamed[id] = kept++;
  }
  nodes.erase(nodes.begin() + kept, nodes.end());
  return renamed;
}

}  // namespace stridefuzz::engine
