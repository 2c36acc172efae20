#include "engine/codegen/lowering.h"

#include <algorithm>
#include <limits>

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

Number identity_of(Math math, DType dtype) {
  if (math == Math::Add) return {0};
  const bool lowest = math == Math::Max;
  if (dtype == DType::Bool) return {lowest ? 0 : 1};
  if (dtype == DType::UInt8) return {lowest ? 0 : 255};
  if (is_floating(dtype)) return Number::of_real((lowest ? -1 : 1) * std::numeric_limits<double>::infinity());
  const std::int64_t highest = INT64_MAX >> (64 - 8 * element_size(dtype));
  return {lowest ? -highest - 1 : highest};
}

}  // namespace

Launch Lowering::run() && {
  Launch& launch = code_.launch;
  launch.kernel.code.reserve(8 * body_.size() + 16);
  launch.terms = iterations(nest_.reduced);
  if (!nest_.reduced.empty()) launch.results = iterations(nest_.kept);
  launch.kernel.lanes = mapping_.lanes;
  if (mapping_.tiling) {
    block_per_tile();
  } else if (mapping_.team > 1) {
    team_per_element();
  } else if (mapping_.lanes > 1 && nest_.reduced.empty()) {
    thread_per_vector();
  } else {
    thread_per_element();
  }
  for (const Node& node : body_) {
    if (node.is_work()) launch.statements.push_back(node.statement);
  }
  std::ranges::sort(launch.statements);
  launch.statements.erase(std::ranges::unique(launch.statements).begin(), launch.statements.end());
  return std::move(launch);
}

/// `body` gets the coordinates of this thread in a grid of those sizes.
template <typename Body>
void Lowering::one_thread_each(const Shape& sizes, const Body& body) {
  code_.launch.elements = product(sizes);
  const Register block = code_.emit(Op::BlockIndex, index_);
  const Register first = code_.math(Math::Multiply, block, code_.emit(Op::BlockSize, index_));
  const Register thread = code_.math(Math::Add, first, code_.emit(Op::ThreadIndex, index_));
  code_.if_then(is_below(thread, code_.launch.elements), [&] { body(coordinates(thread, sizes)); });
}

void Lowering::thread_per_element() {
  one_thread_each(sizes_of(nest_.kept), [&](std::vector<Register> position) {
    kept_ = std::move(position);
    if (reduce_ == std::ssize(body_)) return compute(0, body_.size());
    const Register total = values_[reduce_] = empty_total();
    accumulate(total, mapping_.parts > 1 ? kept_.back() : integer(0), mapping_.parts);
    compute(reduce_ + 1, body_.size());
  });
}

void Lowering::thread_per_vector() {
  const std::size_t across = mapping_.across;
  const int granule = across > 0 ? mapping_.lanes * kTileVectors : mapping_.lanes;
  Shape sizes = sizes_of(nest_.kept);
  sizes[0] = divided_up(sizes[0].simplified(), granule);
  if (across > 0) {
    std::swap(sizes[0], sizes[across]);
    sizes.insert(sizes.begin(), kTileVectors);
  }
  one_thread_each(sizes, [&](std::vector<Register> position) {
    Register vector = position[0];
    if (across > 0) {
      position.erase(position.begin());
      std::swap(position[0], position[across]);
      vector = in_group(position[0], kTileVectors, vector);
    }
    kept_ = std::move(position);
    each_lane(nest_.kept[0], vector, granule, kept_[0], [&] { compute(0, body_.size()); });
  });
}

/// Runs `element` with `position` at each lane of one vector on `axis`. Vectors are dealt out `granule`
/// elements at a time, and what is left of a row after its last whole one goes one element at a time.
template <typename Body>
void Lowering::each_lane(const Axis& axis, Register vector, int granule, Register& position,
                         const Body& element) {
  const SymInt row = axis.size.simplified();
  const Register first = position = code_.math(Math::Multiply, vector, integer(mapping_.lanes));
  if (row.is_constant() && row.hint() % granule == 0) return whole_vector(axis, position, element);
  const Register end = code_.math(Math::Add, first, integer(mapping_.lanes));
  code_.if_then(code_.math(Math::LessEqual, end, integer(row)),
                [&] { whole_vector(axis, position, element); });
  code_.if_then(code_.math(Math::Less, integer(row), end), [&] {
    code_.loop(first, integer(row), integer(1), [&](Register index) {
      position = index;
      element();
    });
  });
}

template <typename Body>
void Lowering::whole_vector(const Axis& axis, Register& position, const Body& element) {
  const Register first = position;
  const auto loop_over_lanes = [&](const auto& body) {
    code_.loop(integer(0), integer(mapping_.lanes), integer(1), [&](Register lane) {
      lane_ = lane;
      position = code_.math(Math::Add, first, lane);
      body();
    });
    position = first;
  };
  vectors_.assign(body_.size(), kNone);
  for (std::size_t id = 0; id < body_.size(); ++id) {
    const Node& node = body_[id];
    const LaneAccess access = lane_access(body_, axis, id);
    if (access == LaneAccess::OneByOne) continue;
    vectors_[id] = access == LaneAccess::Vector && node.kind == Kind::Load
                       ? code_.access(Op::LoadVector, node, address(id, index_))
                       : code_.emit(Op::Vector, node.dtype);
    if (access != LaneAccess::Gathered) continue;
    loop_over_lanes([&] {
      code_.emit(Op::SetLane, node.dtype, vectors_[id], lane_,
                 code_.access(Op::Load, node, address(id, index_)));
    });
  }
  loop_over_lanes(element);
  for (std::size_t id = 0; id < body_.size(); ++id) {
    if (vectors_[id] != kNone && body_[id].kind == Kind::Store)
      code_.access(Op::StoreVector, body_[id], address(id, index_), vectors_[id]);
  }
  vectors_.clear();
}

Register Lowering::empty_total() {
  const Node& fold = body_[reduce_];
  return code_.emit(Op::Variable, fold.dtype, code_.constant(identity_of(fold.math, fold.dtype), fold.dtype));
}

void Lowering::fold_term(Register total) {
  const Node& fold = body_[reduce_];
  code_.emit(Op::Assign, fold.dtype, total,
             code_.data_math(fold.math, fold.dtype, {total, values_[fold.slots[0]], kNone}));
}

void Lowering::accumulate(Register total, Register first, std::int64_t step) {
  const auto add_term = [&] {
    compute(0, reduce_);
    fold_term(total);
  };
  const int lanes = mapping_.lanes;
  Shape sizes = sizes_of(nest_.reduced);
  if (lanes > 1) sizes[0] = divided_up(sizes[0].simplified(), lanes);
  code_.loop(first, integer(product(sizes)), integer(step), [&](Register term) {
    reduced_ = coordinates(term, sizes);
    if (lanes == 1) return add_term();
    each_lane(nest_.reduced[0], reduced_[0], lanes, reduced_[0], add_term);
  });
  reduced_.clear();
}

void Lowering::compute(std::size_t from, std::size_t to) {
  for (std::size_t id = from; id < to; ++id) values_[id] = compute(id);
}

Register Lowering::compute(std::size_t id) {
  const Node& node = body_[id];
  std::array<Register, 3> operands{kNone, kNone, kNone};
  std::ranges::transform(node.operands(), operands.begin(), [&](NodeId operand) { return values_[operand]; });
  if (!vectors_.empty() && vectors_[id] != kNone)
    return code_.emit(node.kind == Kind::Load ? Op::Lane : Op::SetLane, node.dtype, vectors_[id], lane_,
                      operands[0]);
  switch (node.kind) {
    case Kind::Constant: return code_.constant(node.constant, node.dtype);
    case Kind::Index: return address(id, DType::Int64);  // It is a value, which no buffer bounds.
    case Kind::Load: return code_.access(Op::Load, node, address(id, index_));
    case Kind::Store:
      return code_.access(node.accumulates ? Op::AtomicAdd : Op::Store, node, address(id, index_),
                          operands[0]);
    default: return code_.data_math(node.math, node.dtype, operands);
  }
}

std::vector<Register> Lowering::coordinates(Register index, const Shape& sizes) {
  std::vector<Register> result;
  for (std::size_t axis = 0; axis + 1 < sizes.size(); ++axis) {
    const Register size = integer(sizes[axis]);
    result.push_back(code_.math(Math::Remainder, index, size));
    index = code_.math(Math::Divide, index, size);
  }
  if (!sizes.empty()) result.push_back(index);
  return result;
}

Register Lowering::address(std::size_t id, DType dtype) {
  Register sum = kNone;
  const auto add = [&](Register term) { sum = sum == kNone ? term : code_.math(Math::Add, sum, term); };
  const auto walk = [&](const std::vector<Register>& position, const Axes& axes) {
    for (std::size_t axis = position.size(); axis-- > 0;) {
      const SymInt stride = axes[axis].strides[id];
      if (identical(stride, 0)) continue;
      const Register steps = code_.cast(position[axis], dtype);
      add(identical(stride, 1) ? steps : code_.math(Math::Multiply, steps, code_.integer(stride, dtype)));
    }
  };
  walk(kept_, nest_.kept);
  walk(reduced_, nest_.reduced);
  if (body_[id].indirect) add(code_.cast(values_[body_[id].operands().back()], dtype));
  if (sum == kNone || !identical(body_[id].layout.offset, 0))
    add(code_.integer(body_[id].layout.offset, dtype));
  return sum;
}

}  // namespace stridefuzz::engine
