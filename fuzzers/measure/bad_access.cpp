// A pass that has each kernel read one element further on, for compute-sanitizer to catch on bad_access.case.

#include "engine/passes/plugin.h"

using namespace stridefuzz::engine;

static void read_one_further(Module& module) {
  for (Node& node : module.graph.nodes) {
    if (node.kind == Node::Kind::Read) node.layout.offset = node.layout.offset + 1;
  }
}

STRIDEFUZZ_PASS(read_one_further, "functionalize");
