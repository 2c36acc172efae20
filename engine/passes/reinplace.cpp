#include "engine/passes/passes.h"
#include "engine/passes/rewrite.h"
#include "engine/symbolic/overlap.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

/// For each storage value, the last node that needs it. A Read happens inside each Write that uses it.
std::vector<NodeId> last_uses(const Graph& graph) {
  const Nodes& nodes = graph.nodes;
  std::vector<NodeId> last(nodes.size(), kNone);
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    if (nodes[id].kind != Kind::Write) continue;
    last[nodes[id].slots[0]] = id;
    for (const NodeId part : expression_of(nodes, nodes[id])) {
      if (nodes[part].kind == Kind::Read) last[nodes[part].slots[0]] = id;
    }
  }
  // An input that is no result is only lent: a saved buffer may have to serve another backward.
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    if (nodes[id].kind == Kind::Input && !graph.storages[nodes[id].memory].is_result)
      last[id] = static_cast<NodeId>(nodes.size());
  }
  for (const Storage& storage : graph.storages) {
    if (storage.is_result) last[storage.value] = static_cast<NodeId>(nodes.size());
  }
  return last;
}

/// Whether one thread of `write` could overwrite what another has yet to read.
bool races_with_its_reads(const Nodes& nodes, const Node& write) {
  return std::ranges::any_of(expression_of(nodes, write), [&](NodeId part) {
    const Node& read = nodes[part];
    if (read.kind != Kind::Read || read.slots[0] != write.slots[0]) return false;
    return same_elements(read, write) ? may_overlap_itself(write.layout) : may_touch(read, write);
  });
}

/// Computes an operand of `write` into scratch memory, which costs less than copying the whole storage.
NodeId staged(Nodes& nodes, const Node& write, NodeId array) {
  Node access{
      .dtype = nodes[array].dtype, .layout = {write.shape(), write.shape(), 0}, .statement = write.statement};
  SymInt elements = 1;
  for (int dim = write.layout.rank(); dim-- > 0;) {
    access.layout.strides[dim] = elements;
    elements = elements * write.shape()[dim];
  }
  const NodeId scratch =
      append(nodes, {.kind = Kind::Allocate, .layout = {.offset = elements * element_size(access.dtype)}});
  access.kind = Kind::Write;
  access.slots = {scratch, array, kNone};
  const NodeId filled = append(nodes, access);
  access.kind = Kind::Read;
  access.slots = {filled, kNone, kNone};
  return append(nodes, access);
}

}  // namespace

void reinplace(Module& module) {
  Graph& graph = module.graph;
  const std::vector<NodeId> last = last_uses(graph);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    Node& node = graph.nodes[id];
    if (node.kind != Kind::Write || graph.nodes[node.slots[0]].kind == Kind::Allocate) continue;
    node.in_place = last[node.slots[0]] == id;
  }
  rewrite(graph, [](Nodes& nodes, Node node) {
    if (node.in_place && races_with_its_reads(nodes, node)) {
      for (NodeId& array : node.operands().subspan(1)) array = staged(nodes, node, array);
    }
    return append(nodes, std::move(node));
  });
}

}  // namespace stridefuzz::engine
