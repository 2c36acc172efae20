#include "engine/autograd/min_cut.h"

#include <algorithm>

namespace stridefuzz::engine {

void FlowNetwork::connect(int from, int to, std::int64_t capacity) {
  arcs_from_[from].push_back(static_cast<int>(arcs_.size()));
  arcs_.push_back({to, capacity});
  arcs_from_[to].push_back(static_cast<int>(arcs_.size()));
  arcs_.push_back({from, 0});
}

std::vector<int> FlowNetwork::paths_to(int sink) const {
  std::vector<int> onward(arcs_from_.size(), -1);
  std::vector<int> queue{sink};
  for (std::size_t head = 0; head < queue.size(); ++head) {
    for (const int arc : arcs_from_[queue[head]]) {
      const int neighbour = arcs_[arc].to;
      if (neighbour == sink || onward[neighbour] >= 0 || arcs_[arc ^ 1].residual == 0) continue;
      onward[neighbour] = arc ^ 1;
      queue.push_back(neighbour);
    }
  }
  return onward;
}

/// Edmonds-Karp: saturate a shortest augmenting path until none is left.
std::vector<bool> FlowNetwork::sink_side(int source, int sink) {
  std::vector<int> onward = paths_to(sink);
  for (; onward[source] >= 0; onward = paths_to(sink)) {
    std::int64_t flow = kUnlimited;
    for (int at = source; at != sink; at = arcs_[onward[at]].to)
      flow = std::min(flow, arcs_[onward[at]].residual);
    for (int at = source; at != sink; at = arcs_[onward[at]].to) {
      arcs_[onward[at]].residual -= flow;
      arcs_[onward[at] ^ 1].residual += flow;
    }
  }
  std::vector<bool> side(onward.size());
  for (std::size_t vertex = 0; vertex < side.size(); ++vertex) side[vertex] = onward[vertex] >= 0;
  side[sink] = true;
  return side;
}

}  // namespace stridefuzz::engine
