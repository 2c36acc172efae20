#include <algorithm>

#include "engine/passes/passes.h"
#include "engine/symbolic/overlap.h"

namespace stridefuzz::engine {
namespace {

/// Within one kernel, each thread must read its own element of `donor` before it writes that element.
bool can_hand_over_within(const Step& step, int donor, int heir) {
  const Node* first = nullptr;
  bool heir_used = false;
  for (const Node& node : step.body) {
    if (node.kind == Node::Kind::Reduce) return false;
    if (!node.is_access() || (node.memory != donor && node.memory != heir)) continue;
    if (first == nullptr) first = &node;
    if (!same_elements(*first, node) || (heir_used && node.memory == donor)) return false;
    heir_used = heir_used || node.memory == heir;
  }
  return first != nullptr && !may_overlap_itself(first->layout);
}

}  // namespace

void donate_buffers(Schedule& schedule, const std::vector<int>& donated) {
  auto& [buffers, steps] = schedule;
  std::vector<const Step*> first_use(buffers.size());
  std::vector<const Step*> last_use(buffers.size(), steps.data());
  std::vector<bool> written(buffers.size());
  for (Step& step : steps) {
    for_each_buffer(step, [&](int buffer) {
      if (first_use[buffer] == nullptr) first_use[buffer] = &step;
      last_use[buffer] = &step;
    });
    if (step.copy) written[step.copy->to] = true;
    for (const Node& node : step.body) {
      if (node.kind == Node::Kind::Store) written[node.memory] = true;
    }
  }

  for (int donor = 0; donor < std::ssize(buffers); ++donor) {
    if (std::ranges::count(donated, buffers[donor].storage) == 0) continue;
    for (int heir = 0; heir < std::ssize(buffers); ++heir) {
      if (!written[heir] || first_use[heir] < last_use[donor] ||
          !identical(buffers[heir].bytes, buffers[donor].bytes))
        continue;
      if (first_use[heir] == last_use[donor] && !can_hand_over_within(*first_use[heir], donor, heir))
        continue;
      for (Step& step : steps)
        for_each_buffer(step, [&](int& buffer) { buffer = buffer == heir ? donor : buffer; });
      buffers[donor].heir = buffers[heir].storage;
      buffers[heir] = {};
      written[heir] = false;
      break;
    }
  }
}

}  // namespace stridefuzz::engine
