#pragma once

#include <algorithm>

#include "engine/ir/graph.h"

namespace stridefuzz::engine {

/// Rebuilds a functional graph in order. `replace(nodes, node)` gets the new nodes so far and a
/// node whose operands are already among them, and returns the id that stands for it.
template <typename Replace>
void rewrite(Graph& graph, const Replace& replace) {
  Nodes nodes;
  nodes.reserve(graph.nodes.size());
  std::vector<NodeId> renamed;
  renamed.reserve(graph.nodes.size());
  for (Node& node : graph.nodes) {
    for (NodeId& operand : node.operands()) operand = renamed[operand];
    renamed.push_back(replace(nodes, std::move(node)));
  }
  graph.nodes = std::move(nodes);
  for (Storage& storage : graph.storages) {
    if (storage.is_result) storage.value = renamed[storage.value];
  }
}

/// The array nodes that computing `array` takes, operands first. A Read ends the walk.
inline void collect_expression(const Nodes& nodes, NodeId array, std::vector<NodeId>& found) {
  if (std::ranges::find(found, array) != found.end()) return;
  if (nodes[array].kind != Node::Kind::Read) {
    for (const NodeId operand : nodes[array].operands()) collect_expression(nodes, operand, found);
  }
  found.push_back(array);
}

inline std::vector<NodeId> expression_of(const Nodes& nodes, NodeId array) {
  std::vector<NodeId> found;
  collect_expression(nodes, array, found);
  return found;
}

}  // namespace stridefuzz::engine
