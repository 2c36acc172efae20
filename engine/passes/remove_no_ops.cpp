#include <unordered_set>

#include "engine/passes/passes.h"
#include "engine/passes/rewrite.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

/// Among floats, adding +0 or subtracting -0 turns -0 into +0, so only the other zero changes nothing.
bool is_neutral_zero(const Node& term, Math math) {
  if (math == Math::Subtract || !is_floating(term.dtype)) return is_constant(term, 0);
  return term.kind == Kind::Constant && term.constant == Number::of_real(-0.0);
}

/// These work on arrays, which have no address, so `x*1` still gets a storage of its own.
/// `x*0` is not here because of NaN.
NodeId unchanged_operand(const Nodes& nodes, const Node& map) {
  const auto& [a, b, c] = map.slots;
  switch (map.math) {
    case Math::Add:
      return is_neutral_zero(nodes[b], map.math) ? a : is_neutral_zero(nodes[a], map.math) ? b : kNone;
    case Math::Multiply: return is_constant(nodes[b], 1) ? a : is_constant(nodes[a], 1) ? b : kNone;
    case Math::Subtract: return is_neutral_zero(nodes[b], map.math) ? a : kNone;
    case Math::Divide: return is_constant(nodes[b], 1) ? a : kNone;
    case Math::Max:
    case Math::Min: return a == b ? a : kNone;
    case Math::Negate:
      return nodes[a].kind == Kind::Map && nodes[a].math == Math::Negate ? nodes[a].slots[0] : kNone;
    case Math::Select: return b == c || is_constant(nodes[a], 1) ? b : is_constant(nodes[a], 0) ? c : kNone;
    default: return kNone;
  }
}

bool changes_nothing(const Nodes& nodes, const Node& write) {
  if (std::ranges::any_of(write.shape(), [](SymInt size) { return identical(size, 0); })) return true;
  const Node& written = nodes[write.slots[1]];
  return written.kind == Kind::Read && written.slots[0] == write.slots[0] && same_elements(written, write);
}

/// Reading a copy back is reading its source. Once the source has been overwritten that would
/// still be right, but keeping its old value alive would cost more than the copy.
NodeId source_of_copy(const Nodes& nodes, const Node& read, const std::unordered_set<NodeId>& overwritten) {
  const Node& write = nodes[read.slots[0]];
  if (write.kind != Kind::Write || !same_elements(read, write)) return kNone;
  const Node& source = nodes[write.slots[1]];
  return source.kind == Kind::Read && !overwritten.contains(source.slots[0]) ? write.slots[1] : kNone;
}

}  // namespace

void remove_no_ops(Module& module) {
  std::unordered_set<NodeId> overwritten;
  rewrite(module.graph, [&](Nodes& nodes, Node node) {
    NodeId same = kNone;
    if (node.kind == Kind::Map) same = unchanged_operand(nodes, node);
    if (node.kind == Kind::Read) same = source_of_copy(nodes, node, overwritten);
    if (node.kind == Kind::Write && changes_nothing(nodes, node)) same = node.slots[0];
    if (same != kNone) return same;
    if (node.kind == Kind::Write) overwritten.insert(node.slots[0]);
    return append(nodes, std::move(node));
  });
}

}  // namespace stridefuzz::engine
