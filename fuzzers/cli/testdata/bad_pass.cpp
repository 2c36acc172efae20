// A plugin that misbehaves on each kernel that negates, in the way that $FAULT names.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

#include <string>
#include <vector>
#include "engine/passes/plugin.h"

using namespace stridefuzz::engine;

static void misbehave(Module& module) {
  const std::string_view fault = std::getenv("FAULT");
  for (Node& node : module.graph.nodes) {
    if (node.kind != Node::Kind::Map || node.math != Math::Negate) continue;
    if (fault == "values") node.math = Math::Abs;
    if (fault == "error") node.slots[0] = static_cast<NodeId>(module.graph.nodes.size());
    if (fault == "crash") std::raise(SIGSEGV);
    if (fault == "timeout") pause();
    for (std::vector<std::string> hoard; fault == "memory"; usleep(1000)) hoard.emplace_back(1 << 20, 'x');
  }
}

STRIDEFUZZ_PASS(misbehave, "functionalize");
