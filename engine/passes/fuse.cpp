#include <algorithm>
#include <map>
#include <ranges>
#include <utility>
#include "engine/passes/passes.h"
#include "engine/symbolic/overlap.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

// These keep fusion linear in the size of the program. The second also bounds a kernel's parameters.
constexpr std::ptrdiff_t kLookBack = 8;
constexpr std::size_t kLargestBody = 1024;
constexpr std::size_t kMostAccessesToABuffer = 16;

/// A kernel that later steps may be fused into, with an index of its accesses.
class Group {
 public:
  explicit Group(Step first) : step{first.copy} { append_body(std::move(first.body), false); }

  /// Whether `test` holds for two accesses, one here and one in `later`, that a store puts in order.
  template <typename Test>
  bool any_dependency(const Step& later, const Test& test) const {
    for (const Node& b : later.body) {
      const auto earlier = b.is_access() ? accesses_.find(b.memory) : accesses_.end();
      if (earlier == accesses_.end()) continue;
      for (const NodeId id : earlier->second) {
        const Node& a = step.body[id];
        if ((a.kind == Kind::Store || b.kind == Kind::Store) && test(a, b)) return true;
      }
    }
    return false;
  }

  bool has_room_for(const Step& later) const {
    return !reduces_ && !is_crowded_ && step.body.size() + later.body.size() <= kLargestBody;
  }

  /// Threads run in any order, so each may depend only on what it did itself.
  bool can_take(const Step& later) const {
    const bool later_reduces = std::ranges::count(later.body, Kind::Reduce, &Node::kind) > 0;
    return !any_dependency(later, [&](const Node& a, const Node& b) {
      const bool after_reduction = later_reduces && b.kind == Kind::Store;
      return same_elements(a, b) && !after_reduction ? may_overlap_itself(a.layout) : may_touch(a, b);
    });
  }

  void take(Step later) { append_body(std::move(later.body), true); }

  Step step;

 private:
  void append_body(Nodes body, bool forwards) {
    std::vector<NodeId> renamed;
    renamed.reserve(body.size());
    for (Node& node : body) {
      for (NodeId& operand : node.operands()) operand = renamed[operand];
      reduces_ = reduces_ || node.kind == Kind::Reduce;
      const NodeId known =
          forwards && !reduces_ && node.kind == Kind::Load ? value_in_registers(node) : kNone;
      renamed.push_back(known != kNone ? known : append(step.body, std::move(node)));
      if (known == kNone && step.body.back().is_access()) note_access(renamed.back());
    }
  }

  /// The latest access to some elements stands for the earlier ones, unless it only loads what they stored.
  void note_access(NodeId id) {
    const Node& node = step.body[id];
    std::vector<NodeId>& accesses = accesses_[node.memory];
    std::erase_if(accesses, [&](NodeId earlier) {
      return (node.kind == Kind::Store || step.body[earlier].kind == Kind::Load) &&
             same_elements(step.body[earlier], node);
    });
    accesses.push_back(id);
    is_crowded_ = is_crowded_ || accesses.size() >= kMostAccessesToABuffer;
  }

  /// The node that already holds what `load` would get, or kNone. `can_take` let no other store touch it.
  NodeId value_in_registers(const Node& load) {
    for (const NodeId id : std::views::reverse(accesses_[load.memory])) {
      const Node& node = step.body[id];
      if (same_elements(node, load)) return node.kind == Kind::Store ? node.slots[0] : id;
    }
    return kNone;
  }

  std::map<int, std::vector<NodeId>> accesses_;  // By buffer.
  bool reduces_ = false;
  bool is_crowded_ = false;
};

/// The same loop over another shape, if it walks all its memory in even steps.
std::optional<Step> reshaped(const Step& step, const Shape& shape) {
  const auto even_strides = [](const Shape& sizes, SymInt innermost) {
    Shape strides(sizes.size(), innermost);
    for (std::size_t dim = sizes.size() - 1; dim-- > 0;) strides[dim] = strides[dim + 1] * sizes[dim + 1];
    return strides;
  };
  const auto is_even = [&](const Node& node) {
    const Shape& strides = node.layout.strides;
    return node.kind != Kind::Reduce &&
           (strides.empty() || identical(strides, even_strides(node.shape(), strides.back())));
  };
  if (shape.empty() || step.shape().empty() || !std::ranges::all_of(step.body, is_even)) return std::nullopt;
  Step result = step;
  for (Node& node : result.body) {
    node.layout.sizes = shape;
    if (!node.layout.strides.empty()) node.layout.strides = even_strides(shape, node.layout.strides.back());
  }
  return result;
}

/// Takes `step` if it can. A write through a flat view and a read of its base loop over different shapes.
bool try_to_merge(Group& group, Step& step) {
  if (!group.has_room_for(step)) return false;
  const Shape& shape = group.step.shape();
  if (identical(shape, step.shape())) {
    if (!group.can_take(step)) return false;
    group.take(std::move(step));
    return true;
  }
  if (!identical(product(shape), product(step.shape()))) return false;
  if (std::optional<Step> later = reshaped(step, shape)) return try_to_merge(group, *later);
  std::optional<Step> earlier = reshaped(group.step, step.shape());
  if (!earlier) return false;
  Group turned(std::move(*earlier));
  if (!try_to_merge(turned, step)) return false;
  group = std::move(turned);
  return true;
}

/// Merges `step` into the latest group that can take it. It never moves past one that it depends on.
bool merge_into_any(std::vector<Group>& groups, Step& step) {
  for (auto group = groups.rbegin();
       group != groups.rend() && group - groups.rbegin() < kLookBack && !group->step.copy; ++group) {
    if (try_to_merge(*group, step)) return true;
    if (group->any_dependency(step, may_touch)) break;
  }
  return false;
}

}  // namespace

void fuse(Module& module) {
  std::vector<Group> groups;
  for (Step& step : std::exchange(module.schedule.steps, {})) {
    if (step.copy || !merge_into_any(groups, step)) groups.emplace_back(std::move(step));
  }
  for (Group& group : groups) module.schedule.steps.push_back(std::move(group.step));
}

}  // namespace stridefuzz::engine
