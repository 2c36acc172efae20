#include <algorithm>

#include "engine/passes/passes.h"
#include "engine/symbolic/overlap.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

// Both keep fusion linear in the size of the program. The second also bounds a kernel's parameters.
constexpr std::ptrdiff_t kLookBack = 8;
constexpr std::size_t kLargestBody = 1024;

bool reduces(const Step& step) { return std::ranges::count(step.body, Kind::Reduce, &Node::kind) > 0; }

/// Whether `test` holds for two accesses, one of each step, that a store puts in order.
template <typename Test>
bool any_dependency(const Step& earlier, const Step& later, const Test& test) {
  for (const Node& a : earlier.body) {
    if (!a.is_access()) continue;
    for (const Node& b : later.body) {
      const bool ordered =
          b.is_access() && a.memory == b.memory && (a.kind == Kind::Store || b.kind == Kind::Store);
      if (ordered && test(a, b)) return true;
    }
  }
  return false;
}

/// Threads run in any order, so each may depend only on what it did itself.
bool can_merge(const Step& earlier, const Step& later) {
  if (reduces(earlier) || earlier.body.size() + later.body.size() > kLargestBody) return false;
  return identical(earlier.shape(), later.shape()) &&
         !any_dependency(earlier, later, [&](const Node& a, const Node& b) {
           const bool after_reduction = reduces(later) && b.kind == Kind::Store;
           return same_elements(a, b) && !after_reduction ? may_overlap_itself(a.layout) : may_touch(a, b);
         });
}

/// The node of `body` that already holds what `load` would get, or kNone.
NodeId value_in_registers(const Nodes& body, const Node& load) {
  for (NodeId id = static_cast<NodeId>(body.size()); id-- > 0;) {
    const Node& node = body[id];
    if (node.kind == Kind::Reduce) break;
    if (!node.is_access() || node.memory != load.memory || !same_elements(node, load)) continue;
    return node.kind == Kind::Store ? node.slots[0] : id;  // can_merge let no other store touch it.
  }
  return kNone;
}

void merge(Step& earlier, Step later) {
  std::vector<NodeId> renamed;
  for (Node& node : later.body) {
    for (NodeId& operand : node.operands()) operand = renamed[operand];
    const NodeId known = node.kind == Kind::Load ? value_in_registers(earlier.body, node) : kNone;
    renamed.push_back(known != kNone ? known : append(earlier.body, std::move(node)));
  }
}

/// The latest step that `step` can join, passing only steps that it does not depend on.
Step* partner_of(std::vector<Step>& steps, const Step& step) {
  for (auto earlier = steps.rbegin(); earlier != steps.rend() && earlier - steps.rbegin() < kLookBack;
       ++earlier) {
    if (earlier->copy) break;
    if (can_merge(*earlier, step)) return &*earlier;
    if (any_dependency(*earlier, step, may_touch)) break;
  }
  return nullptr;
}

}  // namespace

void fuse(Module& module) {
  std::vector<Step> steps;
  for (Step& step : module.schedule.steps) {
    if (Step* partner = step.copy ? nullptr : partner_of(steps, step)) {
      merge(*partner, std::move(step));
    } else {
      steps.push_back(std::move(step));
    }
  }
  module.schedule.steps = std::move(steps);
}

}  // namespace stridefuzz::engine
