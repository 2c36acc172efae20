#include "engine/codegen/mapping.h"

#include <algorithm>
#include <bit>
#include "engine/codegen/kernel.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

// The thresholds are as low as speed allows, so that small generated cases reach every path.
constexpr std::int64_t kLongAxis = 32;
constexpr std::int64_t kFewestTermsOfAThread = 4;

constexpr std::int64_t kThreadsThatFillADevice = 1 << 18;
constexpr int kVectorBytes = 16;
constexpr int kMostVectors = 24;         // More would spill registers.
constexpr std::size_t kMostFactors = 4;  // Those of a complex product.

/// A vector's loads come before all of its stores, so none may read what the thread has just stored.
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

/// The tiling over two kept axes, if a load can be shared along each.
std::optional<Tiling> tiling_over(std::span<const Node> inner, const LoopNest& nest,
                                  std::array<std::size_t, 2> axes) {
  Tiling tiling{.axes = axes};
  for (NodeId id = 0; id < std::ssize(inner) && tiling.factors.size() < kMostFactors; ++id) {
    const auto moves_along = [&](int side) { return !identical(nest.kept[axes[side]].strides[id], 0); };
    if (inner[id].kind != Kind::Load || inner[id].indirect || moves_along(0) == moves_along(1)) continue;
    if (tiling.factors.empty() || inner[id].dtype == inner[tiling.factors[0].load].dtype)
      tiling.factors.push_back({id, moves_along(0) ? 0 : 1});
  }
  const auto on_the_first_side = std::ranges::count(tiling.factors, 0, &Tiling::Factor::side);
  if (on_the_first_side == 0 || on_the_first_side == std::ssize(tiling.factors)) return std::nullopt;
  return tiling;
}

std::optional<Tiling> tiling_of(const Nodes& body, const LoopNest& nest) {
  const std::span<const Node> inner = std::span(body).first(reduce_in(body));
  const std::int64_t terms = iterations(nest.reduced).hint();
  // With few results and many terms, tiles would leave most of a device idle.
  if (terms < kTile || terms > iterations(nest.kept).hint()) return std::nullopt;
  if (std::ranges::count(inner, Kind::Store, &Node::kind) > 0) return std::nullopt;
  for (std::size_t rows = 1; rows < nest.kept.size(); ++rows) {
    for (std::size_t columns = 0; columns < rows; ++columns) {
      if (std::min(nest.kept[rows].size.hint(), nest.kept[columns].size.hint()) < kTile) continue;
      if (std::optional<Tiling> tiling = tiling_over(inner, nest, {columns, rows})) return tiling;
    }
  }
  return std::nullopt;
}

/// Neighbouring threads should load neighbouring addresses, whether those feed one result or several.
Mapping reduction_mapping(const Nodes& body, const LoopNest& nest, bool may_split) {
  if (std::optional<Tiling> tiling = tiling_of(body, nest)) return {.tiling = std::move(tiling)};
  const NodeId reduce = reduce_in(body);
  const std::int64_t terms = iterations(nest.reduced).hint();
  if (terms < kLongAxis) return {};

  bool results_are_neighbours = false;
  for (NodeId id = 0; id < reduce && !nest.kept.empty(); ++id)
    results_are_neighbours |= body[id].kind == Kind::Load && nest.kept[0].strides[id].hint() == 1;
  for (const Node& later : std::span(body).subspan(reduce + 1))
    may_split = may_split && std::ranges::all_of(later.operands(), [&](NodeId id) { return id >= reduce; });
  const int lanes = lanes_along(body, nest.reduced[0]);
  const auto shares =
      static_cast<std::uint64_t>(terms / std::max<std::int64_t>(lanes, kFewestTermsOfAThread));
  const int team = static_cast<int>(std::min<std::uint64_t>(std::bit_floor(shares), kReductionThreads));
  if (!may_split) return {.lanes = lanes, .team = team};

  const int threads = results_are_neighbours ? 1 : team;
  const std::int64_t results = std::max<std::int64_t>(iterations(nest.kept).hint(), 1);
  const std::int64_t parts =
      std::min(static_cast<std::int64_t>(shares), kThreadsThatFillADevice / results) / threads;
  return {.lanes = lanes, .team = threads, .parts = std::max<std::int64_t>(parts, 1)};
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
