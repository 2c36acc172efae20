#include <unordered_map>

#include "engine/passes/passes.h"
#include "engine/passes/rewrite.h"

namespace stridefuzz::engine {
namespace {

std::uint64_t hash_of(const Node& node) {
  std::uint64_t hash = static_cast<std::uint64_t>(node.kind) << 8 | static_cast<std::uint64_t>(node.math);
  const auto mix = [&](std::int64_t value) {
    hash = (hash ^ static_cast<std::uint64_t>(value)) * 0x9e3779b97f4a7c15;
  };
  for (const NodeId operand : node.operands()) mix(operand);
  for (const SymInt size : node.shape()) mix(size.hint());
  mix(node.layout.offset.hint());
  mix(node.constant.integer);
  mix(node.memory);
  return hash;
}

bool same_value(const Node& a, const Node& b) {
  return a.kind == b.kind && a.math == b.math && a.slots == b.slots && a.memory == b.memory &&
         a.reduced == b.reduced && a.constant == b.constant && same_elements(a, b);
}

}  // namespace

void merge_common_subexpressions(Module& module) {
  std::unordered_multimap<std::uint64_t, NodeId> seen;
  rewrite(module.graph, [&](Nodes& nodes, Node node) {
    const std::uint64_t hash = hash_of(node);
    for (auto [entry, end] = seen.equal_range(hash); entry != end; ++entry) {
      if (same_value(nodes[entry->second], node)) return entry->second;
    }
    return seen.emplace(hash, append(nodes, std::move(node)))->second;
  });
}

}  // namespace stridefuzz::engine
