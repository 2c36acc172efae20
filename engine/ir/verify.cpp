#include <algorithm>

#include "engine/ir/module.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

std::size_t arity_of(const Node& node) {
  switch (node.kind) {
    case Kind::Map: return node.math == Math::Select ? 3 : node.math >= Math::Add ? 2 : 1;
    case Kind::Write: return node.indirect ? 3 : 2;
    case Kind::Reduce:
    case Kind::Store:
    case Kind::Read: return node.indirect ? 2 : 1;
    case Kind::Load: return node.indirect ? 1 : 0;
    default: return 0;
  }
}

DType expected_dtype(const Nodes& nodes, const Node& node, std::size_t slot) {
  if (node.indirect && slot + 1 == node.operands().size()) return DType::Int64;
  if (node.kind != Kind::Map) return node.dtype;
  if (node.math == Math::Select && slot == 0) return DType::Bool;
  return node.math == Math::Cast || is_comparison(node.math) ? nodes[node.slots[0]].dtype : node.dtype;
}

/// What is wrong with a node, or null.
const char* flaw_in(const Nodes& nodes, NodeId id, bool functional, std::size_t memories) {
  const Node& node = nodes[id];
  if (functional ? node.is_access() : node.kind >= Kind::Input) return "does not belong to this form";
  if (node.operands().size() != arity_of(node)) return "has the wrong number of operands";
  if ((node.is_access() || node.kind == Kind::Input) && static_cast<std::size_t>(node.memory) >= memories) {
    return "names memory that does not exist";
  }
  if (node.is_work() && node.statement == kNone) return "has lost the statement that it comes from";
  const bool computes = node.kind == Kind::Reduce || (node.kind == Kind::Map && node.math != Math::Cast);
  if (is_complex(node.dtype) || (is_half(node.dtype) && computes))
    return "is of a dtype that kernels do not compute in";
  const bool addresses = node.is_access() || node.kind >= Kind::Read || node.kind == Kind::Index;
  if (addresses && node.layout.strides.size() != node.shape().size()) return "lacks a stride for each size";

  for (std::size_t slot = 0; slot < node.operands().size(); ++slot) {
    if (node.slots[slot] < 0 || node.slots[slot] >= id) return "uses a node that does not come before it";
    const Node& operand = nodes[node.slots[slot]];
    const bool wants_storage = node.kind >= Kind::Read && slot == 0;
    if (operand.kind == Kind::Store || operand.is_storage() != wants_storage)
      return "confuses a storage and an array";
    if (wants_storage) continue;
    if (operand.dtype != expected_dtype(nodes, node, slot)) return "has an operand of the wrong dtype";
    if (operand.layout.rank() != node.layout.rank()) return "has an operand of another rank";
    for (int dim = 0; dim < node.layout.rank(); ++dim) {
      const std::int64_t size = node.reduces(dim) ? 1 : operand.shape()[dim].hint();
      if (node.shape()[dim].hint() != size) return "has an operand of another shape";
    }
  }
  return nullptr;
}

void verify_nodes(const Nodes& nodes, bool functional, std::size_t memories) {
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    if (const char* flaw = flaw_in(nodes, id, functional, memories)) throw Error("%{} {}", id, flaw);
  }
}

void verify_schedule(const Schedule& schedule) {
  const std::size_t buffers = schedule.buffers.size();
  for (const Step& step : schedule.steps) {
    if (step.copy.has_value() != step.body.empty()) throw Error("a step must be either a copy or a kernel");
    if (step.copy && std::max<std::size_t>(step.copy->from, step.copy->to) >= buffers) {
      throw Error("a copy names a buffer that does not exist");
    }
    verify_nodes(step.body, false, buffers);
    if (std::ranges::count(step.body, Kind::Reduce, &Node::kind) > 1) throw Error("a kernel reduces twice");
  }
}

}  // namespace

void verify(const Module& module) {
  if (module.form == Form::Scheduled) return verify_schedule(module.schedule);
  const Graph& graph = module.graph;
  const bool functional = module.form != Form::Mutating;
  verify_nodes(graph.nodes, functional, graph.storages.size());
  for (const Storage& storage : graph.storages) {
    if (!functional || !storage.is_result) continue;
    if (static_cast<std::size_t>(storage.value) >= graph.nodes.size() ||
        !graph.nodes[storage.value].is_storage()) {
      throw Error("a result has no storage value");
    }
  }
}

}  // namespace stridefuzz::engine
