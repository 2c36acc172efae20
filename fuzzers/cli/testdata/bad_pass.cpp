// A plugin that misbehaves on each kernel that negates, in the way that $FAULT names.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

#include <fstream>
#include <string>
#include <vector>
#include "engine/passes/plugin.h"

using namespace stridefuzz::engine;

/// With $STALL, its second call waits for as long as the file `stalled`, which it makes, is there.
static void stall_once() {
  static int calls = 0;
  if (std::getenv("STALL") == nullptr || ++calls != 2) return;
  std::ofstream("stalled").close();
  while (access("stalled", F_OK) == 0) usleep(10'000);
}

static void misbehave(Module& module) {
  const std::string_view fault = std::getenv("FAULT");
  for (Node& node : module.graph.nodes) {
    if (node.kind != Node::Kind::Map || node.math != Math::Negate) continue;
    stall_once();
    if (fault == "leak") new int;
    if (fault == "values") node.math = Math::Abs;
    if (fault == "error") node.slots[0] = static_cast<NodeId>(module.graph.nodes.size());
    if (fault == "crash") std::raise(SIGSEGV);
    if (fault == "timeout") pause();
    for (std::vector<std::string> hoard; fault == "memory"; usleep(1000)) hoard.emplace_back(1 << 20, 'x');
  }
}

STRIDEFUZZ_PASS(misbehave, "functionalize");
