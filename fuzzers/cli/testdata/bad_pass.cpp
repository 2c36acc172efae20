// A plugin that misbehaves on each kernel that negates, in the way that $FAULT names. With $ONCE, only the
// first.

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "engine/passes/plugin.h"

using namespace stridefuzz::engine;

static bool triage_has_a_failure() {
  glob_t taken{};
  const bool found = glob("*/pending/*/*.taken[0-9]*", 0, nullptr, &taken) == 0;
  globfree(&taken);
  return found;
}

/// With $STALL, the first call during triage makes the file `stalled`, and waits for as long as that is
/// there.
static void stall_once() {
  if (std::getenv("STALL") == nullptr || access("stalled", F_OK) == 0 || !triage_has_a_failure()) return;
  std::ofstream("stalled").close();
  while (access("stalled", F_OK) == 0) usleep(10'000);
}

static void misbehave(Module& module) {
  const std::string_view fault = std::getenv("FAULT");
  for (Node& node : module.graph.nodes) {
    if (node.kind != Node::Kind::Map || node.math != Math::Negate) continue;
    stall_once();
    if (std::getenv("ONCE") != nullptr && mkdir("has-misbehaved", S_IRWXU) != 0) continue;
    if (fault == "leak") new int;
    if (fault == "values") node.math = Math::Abs;
    if (fault == "error") node.slots[0] = static_cast<NodeId>(module.graph.nodes.size());
    if (fault == "crash") std::raise(SIGSEGV);
    if (fault == "timeout") pause();
    for (std::vector<std::string> hoard; fault == "memory"; usleep(1000)) hoard.emplace_back(1 << 20, 'x');
  }
}

STRIDEFUZZ_PASS(misbehave, "functionalize");
