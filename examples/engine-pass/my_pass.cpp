#include "engine/passes/plugin.h"

using namespace stridefuzz::engine;

/// x * 2 becomes x + x.
static void double_by_adding(Module& module) {
  rewrite(module.graph, [](Nodes& nodes, Node node) {
    if (node.kind == Node::Kind::Map && node.math == Math::Multiply && is_constant(nodes[node.slots[1]], 2)) {
      node.math = Math::Add;
      node.slots[1] = node.slots[0];
    }
    return append(nodes, std::move(node));
  });
}

STRIDEFUZZ_PASS(double_by_adding, "functionalize");
