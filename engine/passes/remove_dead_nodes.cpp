#include "engine/passes/passes.h"

namespace stridefuzz::engine {

void remove_dead_nodes(Module& module) {
  Graph& graph = module.graph;
  std::vector<bool> live(graph.nodes.size());
  for (const Storage& storage : graph.storages) {
    if (storage.is_result) live[storage.value] = true;  // Updated inputs are results too.
  }
  const std::vector<NodeId> renamed = keep_reachable(graph.nodes, std::move(live));
  for (Storage& storage : graph.storages) {
    if (storage.is_result) storage.value = renamed[storage.value];
  }
}

}  // namespace stridefuzz::engine
