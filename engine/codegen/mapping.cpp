#include "engine/codegen/mapping.h"

#include <algorithm>
#include <bit>
#include "engine/codegen/kernel.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

// These are as low as is harmless, so that small generated cases reach every path.
constexpr std::int64_t kLongAxis = 32;
constexpr std::int64_t kFewestTermsOfAThread = 4;

constexpr std::int64_t kThreadsThatFillADevice = 1 << 18;
constexpr int kVectorBytes = 16;
constexpr int kMostVectors = 24;  // More would spill registers.

/// A vector's loads come before all of its stores, so none may want what the thread has just stored.
bool loads_its_own_store(const Nodes& body) {
  for (auto load = body.begin(); load != body.end(); ++load) {
    const auto feeds_it = [&](const Node& store) {
      return store.kind == Kind::Store && store.memory == load->memory && same_elements(store, *load);
    };
    if (load->kind == Kind::Load && std::any_of(body.begin(), load, feeds_it)) return true;
  }
  return false;
}

int lanes_along(const Nodes& body, const Axis& axis) {
  if (axis.size.hint() < kLongAxis) return 1;
  int vectors = 0;
  int widest = 0;
  for (std::size_t id = 0; id < body.size(); ++id) {
    if (lane_access(body, axis, id) == LaneAccess::OneByOne) continue;
    ++vectors;
    widest = std::max(widest, element_size(body[id].dtype));
  }
  if (vectors == 0 || vectors > kMostVectors || loads_its_own_store(body)) return 1;
  return std::min(kVectorBytes / widest, kMostLanes);
}

Mapping pointwise_mapping(const Nodes& body, const LoopNest& nest) {
  if (nest.kept.empty()) return {};
  bool has_vector = false;
  std::size_t across = 0;
  for (std::size_t id = 0; id < body.size(); ++id) {
    if (lane_access(body, nest.kept[0], id) == LaneAccess::Vector) {
      has_vector = true;
    } else if (body[id].kind == Kind::Load && std::abs(nest.kept[0].strides[id].hint()) > 1) {
      for (std::size_t axis = 1; axis < nest.kept.size(); ++axis) {
        if (nest.kept[axis].strides[id].hint() == 1) across = axis;
      }
    }
  }
  // Without a vector, lanes would only move neighbouring threads apart.
  return has_vector ? Mapping{.lanes = lanes_along(body, nest.kept[0]), .across = across} : Mapping();
}

/// Neighbouring threads should load neighbouring addresses, be those terms of one element or of several.
Mapping reduction_mapping(const Nodes& body, const LoopNest& nest, bool may_split) {
  const NodeId reduce = reduce_in(body);
  const std::int64_t terms = iterations(nest.reduced).hint();
  if (terms < kLongAxis) return {};

  bool results_are_neighbours = false;
  for (NodeId id = 0; id < reduce && !nest.kept.empty(); ++id)
    results_are_neighbours |= body[id].kind == Kind::Load && nest.kept[0].strides[id].hint() == 1;
  for (const Node& later : std::span(body).subspan(reduce + 1))
    may_split = may_split && std::ranges::all_of(later.operands(), [&](NodeId id) { return id >= reduce; });
  const int lanes = lanes_along(body, nest.reduced[0]);
  if (!may_split) return {.lanes = lanes, .by_block = true};

  const std::int64_t threads = results_are_neighbours ? 1 : kReductionThreads;
  const std::int64_t results = std::max<std::int64_t>(iterations(nest.kept).hint(), 1);
  const std::int64_t parts =
      std::min(terms / kFewestTermsOfAThread, kThreadsThatFillADevice / results) / threads;
  return {.lanes = lanes, .by_block = !results_are_neighbours, .parts = std::max<std::int64_t>(parts, 1)};
}

}  // namespace

NodeId reduce_in(const Nodes& body) {
  return static_cast<NodeId>(std::ranges::find(body, Kind::Reduce, &Node::kind) - body.begin());
}

LaneAccess lane_access(const Nodes& body, const Axis& axis, std::size_t id) {
  const Node& node = body[id];
  if (!node.is_access() || node.indirect || node.accumulates || identical(axis.strides[id], 0))
    return LaneAccess::OneByOne;
  if (identical(axis.strides[id], 1)) return LaneAccess::Vector;
  const auto writes_there = [&](const Node& other) {
    return other.kind == Kind::Store && other.memory == node.memory;
  };
  return node.kind == Kind::Load && std::ranges::any_of(body, writes_there) ? LaneAccess::Gathered
                                                                            : LaneAccess::OneByOne;
}

Mapping mapping_of(const Step& step, const LoopNest& nest, bool may_split) {
  return reduce_in(step.body) < std::ssize(step.body) ? reduction_mapping(step.body, nest, may_split)
                                                      : pointwise_mapping(step.body, nest);
}

std::pair<Step, Step> split_reduction(const Step& step, std::int64_t parts, int scratch) {
  const NodeId reduce = reduce_in(step.body);
  const Node& fold = step.body[reduce];
  Node access{.kind = Kind::Store,
              .dtype = fold.dtype,
              .slots = {reduce, kNone, kNone},
              .memory = scratch,
              .layout = {fold.shape(), fold.shape(), 0},
              .statement = fold.statement};
  SymInt results = 1;
  for (int dim = access.layout.rank(); dim-- > 0;) {
    access.layout.strides[dim] = results;
    results = results * fold.shape()[dim];
  }
  Step first{.body = {step.body.begin(), step.body.begin() + reduce + 1}};
  first.body.push_back(access);

  const int dim = std::countr_zero(fold.reduced);
  access.kind = Kind::Load;
  access.slots[0] = kNone;
  access.layout.sizes[dim] = parts;
  access.layout.strides[dim] = results;
  Step second{.body = {access}};
  for (Node node : std::span(step.body).subspan(reduce)) {
    for (NodeId& operand : node.operands()) operand = std::max(operand - reduce + 1, 0);
    second.body.push_back(std::move(node));
  }
  return {std::move(first), std::move(second)};
}

}  // namespace stridefuzz::engine
