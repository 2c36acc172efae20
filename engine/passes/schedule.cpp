#include <utility>

#include "engine/passes/passes.h"
#include "engine/passes/rewrite.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

class Scheduler {
 public:
  explicit Scheduler(const Graph& graph)
      : graph_(graph), buffer_of_(graph.nodes.size(), kNone), input_buffer_(graph.storages.size(), kNone) {}

  Schedule run() && {
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      if (node.kind == Kind::Input) {
        buffer_of_[id] = input_buffer_[node.memory] =
            add_buffer(graph_.storages[node.memory].bytes, node.memory);
      } else if (node.kind == Kind::Write) {
        buffer_of_[id] = destination_of(node);
        add_kernel(node, buffer_of_[id]);
      }
    }
    // New storages first: one may still need what an input's buffer holds now.
    for (const bool inputs : {false, true}) {
      for (int id = 0; id < std::ssize(graph_.storages); ++id) {
        if (graph_.storages[id].is_result && graph_.storages[id].is_input == inputs) deliver(id);
      }
    }
    return std::move(schedule_);
  }

 private:
  int add_buffer(SymInt bytes, int storage = kNone) {
    schedule_.buffers.push_back({bytes.simplified(), storage});
    return static_cast<int>(schedule_.buffers.size()) - 1;
  }

  /// An allocation holds nothing worth sharing, so each use of it gets a buffer of its own.
  int buffer_holding(NodeId value) {
    const Node& node = graph_.nodes[value];
    return node.kind == Kind::Allocate ? add_buffer(node.layout.offset) : buffer_of_[value];
  }

  int copy_of(int buffer) {
    const int copy = add_buffer(schedule_.buffers[buffer].bytes);
    schedule_.steps.push_back({.copy = Copy{buffer, copy}});
    return copy;
  }

  int destination_of(const Node& write) {
    const int old = buffer_holding(write.slots[0]);
    return write.in_place || graph_.nodes[write.slots[0]].kind == Kind::Allocate ? old : copy_of(old);
  }

  void add_kernel(const Node& write, int buffer) {
    const Nodes& nodes = graph_.nodes;
    std::vector<NodeId> order = expression_of(nodes, write);
    // All that feeds a reduction goes before it, and all the rest after.
    const auto reduce = std::ranges::find(order, Kind::Reduce, [&](NodeId id) { return nodes[id].kind; });
    if (reduce != order.end()) {
      std::vector<NodeId> inner = expression_of(nodes, nodes[*reduce]);
      inner.push_back(*reduce);
      std::vector<NodeId> outer{*reduce};
      collect_operands(nodes, write, outer);
      inner.insert(inner.end(), outer.begin() + 1, outer.end());
      order = std::move(inner);
    }

    Nodes body;
    const auto latest = [&](NodeId id) {
      const auto end = order.begin() + std::ssize(body);
      return static_cast<NodeId>(std::find(std::make_reverse_iterator(end), order.rend(), id).base() -
                                 order.begin()) -
             1;
    };
    const auto add = [&](Node node) {
      if (node.kind == Kind::Read || node.kind == Kind::Write) {
        node.memory = node.kind == Kind::Read ? buffer_holding(node.slots[0]) : buffer;
        node.kind = node.kind == Kind::Read ? Kind::Load : Kind::Store;
        node.slots = {node.slots[1], node.slots[2], kNone};
      }
      for (NodeId& operand : node.operands()) operand = latest(operand);
      body.push_back(std::move(node));
    };
    for (const NodeId id : order) add(nodes[id]);
    add(write);
    schedule_.steps.push_back({.body = std::move(body)});
  }

  /// Gets a result's final value into the storage that the caller will see.
  void deliver(int storage) {
    int buffer = buffer_holding(graph_.storages[storage].value);
    if (graph_.storages[storage].is_input) {
      if (input_buffer_[storage] == kNone)
        input_buffer_[storage] = add_buffer(graph_.storages[storage].bytes, storage);
      if (buffer != input_buffer_[storage])
        schedule_.steps.push_back({.copy = Copy{buffer, input_buffer_[storage]}});
      return;
    }
    // Two results with one value must still not share memory.
    if (schedule_.buffers[buffer].storage != kNone) buffer = copy_of(buffer);
    schedule_.buffers[buffer].storage = storage;
  }

  const Graph& graph_;
  Schedule schedule_;
  std::vector<int> buffer_of_;
  std::vector<int> input_buffer_;
};

}  // namespace

void schedule(Module& module) {
  module.schedule = Scheduler(module.graph).run();
  module.graph.nodes.clear();
}

}  // namespace stridefuzz::engine
