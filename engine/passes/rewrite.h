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

/// Appends the array nodes that `node` uses, operands first. A storage ends the walk.
inline void collect_operands(const Nodes& nodes, const Node& node, std::vector<NodeId>& found) {
  for (const NodeId operand : node.operands()) {
    if (nodes[operand].is_storage() || std::ranges::find(found, operand) != found.end()) continue;
    collect_operands(nodes, nodes[operand], found);
    found.push_back(operand);
  }
}

inline std::vector<NodeId> expression_of(const Nodes& nodes, const Node& node) {
  std::vector<NodeId> found;
  collect_operands(nodes, node, found);
  return found;
}

}  // namespace stridefuzz::engine
