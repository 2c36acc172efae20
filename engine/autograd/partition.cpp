#include "engine/autograd/partition.h"

#include <map>
#include <utility>

#include "engine/autograd/min_cut.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

enum class Fate : std::uint8_t { Unused, Saved, Recomputed };

/// The size of each storage value.
Shape sizes_of(const Graph& graph) {
  Shape bytes(graph.nodes.size());
  for (std::size_t id = 0; id < bytes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.kind == Kind::Input) bytes[id] = graph.storages[node.memory].bytes;
    if (node.kind == Kind::Allocate) bytes[id] = node.layout.offset;
    if (node.kind == Kind::Write) bytes[id] = bytes[node.slots[0]];
  }
  return bytes;
}

/// Each node is an arc from vertex 2n to vertex 2n + 1, and cutting that arc saves the node.
std::vector<Fate> choose(const Nodes& nodes, const Shape& bytes, const std::vector<NodeId>& wanted) {
  const int source = 2 * static_cast<int>(nodes.size());
  const int sink = source + 1;
  FlowNetwork network(sink + 1);
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    const Node& node = nodes[id];
    network.connect(2 * id, 2 * id + 1,
                    node.kind == Kind::Write ? bytes[id].hint() + 1 : FlowNetwork::kUnlimited);
    if (node.kind == Kind::Input || node.kind == Kind::Reduce)
      network.connect(source, 2 * id, FlowNetwork::kUnlimited);
    for (const NodeId operand : node.operands())
      network.connect(2 * operand + 1, 2 * id, FlowNetwork::kUnlimited);
  }
  for (const NodeId id : wanted) network.connect(2 * id + 1, sink, FlowNetwork::kUnlimited);
  const std::vector<bool> in_backward = network.sink_side(source, sink);

  std::vector<Fate> fates(nodes.size(), Fate::Unused);
  const auto need = [&](NodeId id) {
    fates[id] = in_backward[2 * static_cast<std::size_t>(id)] ? Fate::Recomputed : Fate::Saved;
  };
  for (const NodeId id : wanted) need(id);
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (fates[id] != Fate::Recomputed) continue;
    for (const NodeId operand : nodes[id].operands()) need(operand);
  }
  return fates;
}

class Partitioner {
 public:
  explicit Partitioner(Graph& forward) : forward_(forward), bytes_(sizes_of(forward)) {}

  void split(Backward& backward) {
    const std::vector<PrivateBuffer> asked = std::exchange(backward.buffers, {});
    std::vector<NodeId> wanted;
    wanted.reserve(asked.size());
    for (const PrivateBuffer& buffer : asked) wanted.push_back(forward_.storages[buffer.forward].value);

    Graph& graph = backward.module.graph;
    const Nodes own = std::exchange(graph.nodes, {});
    const std::vector<NodeId> moved = move_over(choose(forward_.nodes, bytes_, wanted), backward);
    std::map<int, NodeId> stand_ins;
    for (std::size_t i = 0; i < asked.size(); ++i) stand_ins[asked[i].backward] = moved[wanted[i]];

    std::vector<NodeId> renamed;
    for (Node node : own) {
      for (NodeId& operand : node.operands()) operand = renamed[operand];
      const bool replaced = node.kind == Kind::Input && stand_ins.contains(node.memory);
      renamed.push_back(replaced ? stand_ins[node.memory] : append(graph.nodes, std::move(node)));
    }
    for (Storage& storage : graph.storages) {
      if (storage.is_result) storage.value = renamed[storage.value];
    }
  }

 private:
  /// Starts the backward's graph with the forward nodes that it needs, and returns their new ids.
  std::vector<NodeId> move_over(const std::vector<Fate>& fates, Backward& backward) {
    Graph& graph = backward.module.graph;
    std::vector<NodeId> moved(fates.size(), kNone);
    for (NodeId id = 0; id < std::ssize(fates); ++id) {
      if (fates[id] == Fate::Recomputed) {
        Node node = forward_.nodes[id];
        for (NodeId& operand : node.operands()) operand = moved[operand];
        moved[id] = append(graph.nodes, std::move(node));
      } else if (fates[id] == Fate::Saved) {
        backward.buffers.push_back({storage_saving(id), static_cast<int>(graph.storages.size())});
        graph.storages.push_back({.bytes = bytes_[id], .is_input = true});
        moved[id] = append(graph.nodes, {.kind = Kind::Input, .memory = backward.buffers.back().backward});
      }
    }
    return moved;
  }

  int storage_saving(NodeId value) {
    const auto [entry, added] = saved_.try_emplace(value, forward_.storages.size());
    if (added) forward_.storages.push_back({.bytes = bytes_[value], .is_result = true, .value = value});
    return entry->second;
  }

  Graph& forward_;
  Shape bytes_;
  std::map<NodeId, int> saved_;
};

}  // namespace

void partition(Graph& forward, std::vector<Backward>& backwards) {
  std::vector<int> asked_for;
  Partitioner partitioner(forward);
  for (Backward& backward : backwards) {
    for (const PrivateBuffer& buffer : backward.buffers) asked_for.push_back(buffer.forward);
    if (!backward.buffers.empty()) partitioner.split(backward);
  }
  for (const int id : asked_for) forward.storages[id] = {.bytes = forward.storages[id].bytes};
}

}  // namespace stridefuzz::engine
