#include <algorithm>
#include <ranges>

#include "engine/passes/passes.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

/// `needed` tells which buffers are read after this kernel, and is updated to before it.
void prune_kernel(Nodes& body, std::vector<bool>& needed) {
  std::vector<bool> live(body.size());
  std::vector<const Node*> later_stores;
  for (std::size_t id = body.size(); id-- > 0;) {
    const Node& node = body[id];
    if (node.kind == Kind::Store) {
      live[id] = needed[node.memory] && std::ranges::none_of(later_stores, [&](const Node* later) {
                   return later->memory == node.memory && same_elements(*later, node);
                 });
      later_stores.push_back(&node);
    }
    if (!live[id]) continue;
    for (const NodeId operand : node.operands()) live[operand] = true;
    if (node.kind != Kind::Load) continue;
    needed[node.memory] = true;
    std::erase_if(later_stores, [&](const Node* later) { return later->memory == node.memory; });
  }
  keep_reachable(body, std::move(live));
}

}  // namespace

void remove_dead_stores(Module& module) {
  Schedule& schedule = module.schedule;
  std::vector<bool> needed;
  needed.reserve(schedule.buffers.size());
  for (const Buffer& buffer : schedule.buffers) needed.push_back(buffer.storage != kNone);

  for (Step& step : std::views::reverse(schedule.steps)) {
    if (!step.copy) {
      prune_kernel(step.body, needed);
    } else if (needed[step.copy->to]) {
      needed[step.copy->from] = true;
    } else {
      step.copy.reset();
    }
  }
  std::erase_if(schedule.steps, [](const Step& step) { return !step.copy && step.body.empty(); });
}

}  // namespace stridefuzz::engine
