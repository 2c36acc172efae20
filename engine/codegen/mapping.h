#pragma once

#include <array>
#include <optional>
#include <utility>
#include "engine/codegen/loop_nest.h"

namespace stridefuzz::engine {

/// The side of a tile of a product.
inline constexpr int kTile = 16;

/// A reduction as a product: some loads are the same along one kept axis, and others along another.
struct Tiling {
  struct Factor {
    NodeId load;
    int side;  // It moves along `axes[side]`, and not along the other.
  };
  std::vector<Factor> factors;
  std::array<std::size_t, 2> axes;
};

/// How a step's loops are mapped to threads. It is chosen by the hints, and is right for any sizes.
struct Mapping {
  int lanes = 1;  // A thread takes so many neighbours on the innermost axis, or so many terms, at a time.
  std::size_t across = 0;  // If not 0, a warp spreads over this axis too, along which a source is contiguous.
  int team = 1;            // So many threads fold the terms of one element.
  std::int64_t parts = 1;  // The terms are folded in so many parts, which a second kernel combines.
  std::optional<Tiling> tiling;
};

/// The vectors that a warp takes from one row before it moves across.
inline constexpr int kTileVectors = 8;

Mapping mapping_of(const Step& step, const LoopNest& nest, bool may_split);

/// How a node of the body meets memory, when a thread takes several lanes along `axis`.
enum class LaneAccess : std::uint8_t {
  OneByOne,
  Vector,    // The lanes are neighbours in memory.
  Gathered,  // All lanes are loaded first, since the compiler cannot move a load above a store.
};
LaneAccess lane_access(const Nodes& body, const Axis& axis, std::size_t id);

/// The position of the Reduce, or else the size of the body.
NodeId reduce_in(const Nodes& body);

/// One step that stores a reduction's result in `scratch`, and one that folds `parts` such results, which lie
/// one after another there, and then does the rest.
std::pair<Step, Step> split_reduction(const Step& step, std::int64_t parts, int scratch);

}  // namespace stridefuzz::engine
