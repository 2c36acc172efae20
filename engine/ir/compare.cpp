#include <algorithm>

#include "engine/ir/module.h"

namespace stridefuzz::engine {
namespace {

bool same_node(const Node& a, const Node& b) {
  const auto fields = [](const Node& n) {
    return std::tie(n.kind, n.dtype, n.math, n.in_place, n.accumulates, n.indirect, n.slots, n.memory,
                    n.reduced, n.constant);
  };
  return fields(a) == fields(b) && identical(a.layout, b.layout);
}

bool same_step(const Step& a, const Step& b) {
  const auto ends = [](const Step& step) {
    return step.copy ? std::pair(step.copy->from, step.copy->to) : std::pair(kNone, kNone);
  };
  return ends(a) == ends(b) && std::ranges::equal(a.body, b.body, same_node);
}

}  // namespace

bool identical(const Module& a, const Module& b) {
  const auto same_buffer = [](const Buffer& x, const Buffer& y) {
    return x.storage == y.storage && identical(x.bytes, y.bytes);
  };
  return std::ranges::equal(a.graph.nodes, b.graph.nodes, same_node) &&
         std::ranges::equal(a.graph.storages, b.graph.storages, {}, &Storage::value, &Storage::value) &&
         std::ranges::equal(a.schedule.steps, b.schedule.steps, same_step) &&
         std::ranges::equal(a.schedule.buffers, b.schedule.buffers, same_buffer);
}

}  // namespace stridefuzz::engine
