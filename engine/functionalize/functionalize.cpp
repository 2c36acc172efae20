#include "engine/functionalize/functionalize.h"

namespace stridefuzz::engine {

void functionalize(Module& module) {
  using Kind = Node::Kind;
  Graph& graph = module.graph;
  Nodes nodes;
  nodes.reserve(graph.nodes.size() + graph.storages.size());

  std::vector<NodeId> current(graph.storages.size(), kNone);
  const auto value_of = [&](int storage) {
    if (current[storage] != kNone) return current[storage];
    const Layout size{.offset = graph.storages[storage].bytes.simplified()};
    return current[storage] =
               append(nodes, graph.storages[storage].is_input ? Node{.kind = Kind::Input, .memory = storage}
                                                              : Node{.kind = Kind::Allocate, .layout = size});
  };

  std::vector<NodeId> renamed;
  renamed.reserve(graph.nodes.size());
  for (Node& node : graph.nodes) {
    for (NodeId& operand : node.operands()) operand = renamed[operand];
    node.layout = node.layout.simplified();
    const int storage = node.memory;
    const bool stores = node.kind == Kind::Store;
    if (node.is_access()) {
      node.kind = stores ? Kind::Write : Kind::Read;
      node.slots = {value_of(storage), node.slots[0], node.slots[1]};
      node.memory = kNone;
    }
    renamed.push_back(append(nodes, std::move(node)));
    if (stores) current[storage] = renamed.back();
  }

  for (int id = 0; id < std::ssize(graph.storages); ++id) {
    if (graph.storages[id].is_result) graph.storages[id].value = value_of(id);
  }
  graph.nodes = std::move(nodes);
}

}  // namespace stridefuzz::engine
