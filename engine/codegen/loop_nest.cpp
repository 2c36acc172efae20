#include "engine/codegen/loop_nest.h"

#include <algorithm>

namespace stridefuzz::engine {
namespace {

bool continues(const Axis& inner, const Axis& outer) {
  for (std::size_t id = 0; id < inner.strides.size(); ++id) {
    if (!identical(outer.strides[id], inner.strides[id] * inner.size)) return false;
  }
  return true;
}

Axes collapsed(Axes axes, std::size_t leader) {
  std::ranges::stable_sort(axes, {}, [&](const Axis& axis) { return std::abs(axis.strides[leader].hint()); });
  Axes result;
  for (Axis& axis : axes) {
    if (!result.empty() && continues(result.back(), axis)) {
      result.back().size = result.back().size * axis.size;
    } else {
      result.push_back(std::move(axis));
    }
  }
  return result;
}

}  // namespace

LoopNest loop_nest_of(const Step& step) {
  const Nodes& body = step.body;
  const auto reduce = std::ranges::find(body, Node::Kind::Reduce, &Node::kind);
  LoopNest nest;
  for (int dim = static_cast<int>(step.shape().size()); dim-- > 0;) {
    if (identical(step.shape()[dim], 1)) continue;
    const bool reduced = reduce != body.end() && reduce->reduces(dim);
    Axis axis{step.shape()[dim], Shape(body.size(), 0)};
    for (auto node = body.begin(); node != (reduced ? reduce : body.end()); ++node) {
      if (!node->layout.strides.empty()) axis.strides[node - body.begin()] = node->layout.strides[dim];
    }
    (reduced ? nest.reduced : nest.kept).push_back(std::move(axis));
  }
  return {collapsed(std::move(nest.kept), body.size() - 1), collapsed(std::move(nest.reduced), 0)};
}

Shape sizes_of(const Axes& axes) {
  Shape sizes;
  sizes.reserve(axes.size());
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

SymInt iterations(const Axes& axes) {
  SymInt count = 1;
  for (const Axis& axis : axes) count = count * axis.size;
  return count;
}

}  // namespace stridefuzz::engine
