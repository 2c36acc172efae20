#include <algorithm>
#include <bit>
#include <limits>
#include "engine/codegen/kernel_builder.h"
#include "engine/codegen/mapping.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;
using Op = Instruction::Op;

Number identity_of(Math math, DType dtype) {
  if (math == Math::Add) return {0};
  const bool lowest = math == Math::Max;
  if (dtype == DType::Bool) return {lowest ? 0 : 1};
  if (dtype == DType::UInt8) return {lowest ? 0 : 255};
  if (is_floating(dtype)) return Number::of_real((lowest ? -1 : 1) * std::numeric_limits<double>::infinity());
  const std::int64_t highest = INT64_MAX >> (64 - 8 * element_size(dtype));
  return {lowest ? -highest - 1 : highest};
}

SymInt divided_up(SymInt count, std::int64_t divisor) { return (count + (divisor - 1)) / divisor; }

Shape sizes_of(const Axes& axes) {
  Shape sizes;
  sizes.reserve(axes.size());
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

/// Writes the code of one thread for one step.
class Lowering {
 public:
  Lowering(const Step& step, LoopNest nest, const Mapping& mapping, DType index)
      : body_(step.body),
        nest_(std::move(nest)),
        mapping_(mapping),
        index_(index),
        values_(body_.size(), kNone) {}

  Launch run() && {
    Launch& launch = code_.launch;
    launch.kernel.code.reserve(8 * body_.size() + 16);
    launch.terms = iterations(nest_.reduced);
    launch.kernel.lanes = mapping_.lanes;
    if (mapping_.by_block) {
      block_per_element();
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

 private:
  /// `body` gets the coordinates of this thread in a grid of those sizes.
  template <typename Body>
  void one_thread_each(const Shape& sizes, const Body& body) {
    code_.launch.elements = product(sizes);
    const Register block = code_.emit(Op::BlockIndex, index_);
    const Register first = code_.math(Math::Multiply, block, code_.emit(Op::BlockSize, index_));
    const Register thread = code_.math(Math::Add, first, code_.emit(Op::ThreadIndex, index_));
    code_.if_then(code_.math(Math::Less, thread, integer(code_.launch.elements)),
                  [&] { body(coordinates(thread, sizes)); });
  }

  void thread_per_element() {
    one_thread_each(sizes_of(nest_.kept), [&](std::vector<Register> position) {
      kept_ = std::move(position);
      const NodeId reduce = reduce_in(body_);
      if (reduce == std::ssize(body_)) return compute(0, body_.size());
      values_[reduce] = accumulate(reduce, mapping_.parts > 1 ? kept_.back() : integer(0), mapping_.parts);
      compute(reduce + 1, body_.size());
    });
  }

  void thread_per_vector() {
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
        vector =
            code_.math(Math::Add, code_.math(Math::Multiply, position[0], integer(kTileVectors)), vector);
      }
      kept_ = std::move(position);
      each_lane(nest_.kept[0], vector, granule, kept_[0], [&] { compute(0, body_.size()); });
    });
  }

  /// Runs `element` with `position` at each lane of one vector on `axis`. Vectors are dealt out `granule`
  /// elements at a time, and what is left of a row after its last whole one goes one element at a time.
  template <typename Body>
  void each_lane(const Axis& axis, Register vector, int granule, Register& position, const Body& element) {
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
  void whole_vector(const Axis& axis, Register& position, const Body& element) {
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

  /// Each thread folds its share of the terms; then half as many fold those, and so on.
  void block_per_element() {
    const NodeId reduce = reduce_in(body_);
    const Node& node = body_[reduce];
    code_.launch.kernel.shared = node.dtype;
    code_.launch.elements = iterations(nest_.kept);
    const Register thread = code_.emit(Op::ThreadIndex, index_);
    const auto shared = [&](Register index) { return code_.emit(Op::SharedLoad, node.dtype, index); };
    const auto share = [&](Register value) { code_.emit(Op::SharedStore, node.dtype, thread, value); };

    kept_ = coordinates(code_.emit(Op::BlockIndex, index_), sizes_of(nest_.kept));
    const Register first =
        mapping_.parts == 1
            ? thread
            : code_.math(Math::Add, code_.math(Math::Multiply, kept_.back(), integer(kReductionThreads)),
                         thread);
    share(accumulate(reduce, first, mapping_.parts * kReductionThreads));
    code_.emit({Op::Barrier});
    code_.loop(integer(0), integer(std::countr_zero<unsigned>(kReductionThreads)), integer(1),
               [&](Register round) {
                 const Register half = code_.math(Math::ShiftRight, integer(kReductionThreads / 2), round);
                 code_.if_then(code_.math(Math::Less, thread, half), [&] {
                   const Register mine = shared(thread);
                   share(code_.data_math(node.math, node.dtype,
                                         {mine, shared(code_.math(Math::Add, thread, half)), kNone}));
                 });
                 code_.emit({Op::Barrier});
               });
    code_.if_then(code_.math(Math::Equal, thread, integer(0)), [&] {
      values_[reduce] = shared(thread);
      compute(reduce + 1, body_.size());
    });
  }

  Register accumulate(NodeId reduce, Register first, std::int64_t step) {
    const Node& node = body_[reduce];
    const Register total =
        code_.emit(Op::Variable, node.dtype, code_.constant(identity_of(node.math, node.dtype), node.dtype));
    const auto add_term = [&] {
      compute(0, reduce);
      code_.emit(Op::Assign, node.dtype, total,
                 code_.data_math(node.math, node.dtype, {total, values_[node.slots[0]], kNone}));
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
    return total;
  }

  void compute(std::size_t from, std::size_t to) {
    for (std::size_t id = from; id < to; ++id) values_[id] = compute(id);
  }

  Register compute(std::size_t id) {
    const Node& node = body_[id];
    std::array<Register, 3> operands{kNone, kNone, kNone};
    std::ranges::transform(node.operands(), operands.begin(),
                           [&](NodeId operand) { return values_[operand]; });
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

  std::vector<Register> coordinates(Register index, const Shape& sizes) {
    std::vector<Register> result;
    for (std::size_t axis = 0; axis + 1 < sizes.size(); ++axis) {
      const Register size = integer(sizes[axis]);
      result.push_back(code_.math(Math::Remainder, index, size));
      index = code_.math(Math::Divide, index, size);
    }
    if (!sizes.empty()) result.push_back(index);
    return result;
  }

  Register address(std::size_t id, DType dtype) {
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

  Register integer(SymInt value) { return code_.integer(value, index_); }

  const Nodes& body_;
  LoopNest nest_;
  Mapping mapping_;
  DType index_;
  KernelBuilder code_;
  std::vector<Register> values_;   // By node id.
  std::vector<Register> vectors_;  // Likewise, inside the loop over lanes.
  Register lane_ = kNone;
  std::vector<Register> kept_;     // This thread's position on each kept axis.
  std::vector<Register> reduced_;  // And on each reduced axis, inside the reduction's loop.
};

void add_launches(Executable& executable, const Step& step, bool may_split) {
  const auto add = [&](const Step& lowered, LoopNest nest, const Mapping& mapping) {
    executable.steps.push_back(
        {.launch = Lowering(lowered, std::move(nest), mapping, executable.index).run()});
  };
  LoopNest nest = loop_nest_of(step);
  const Mapping mapping = mapping_of(step, nest, may_split);
  if (mapping.parts == 1) return add(step, std::move(nest), mapping);

  const SymInt results = iterations(nest.kept);
  const auto [first, second] =
      split_reduction(step, mapping.parts, static_cast<int>(executable.buffers.size()));
  executable.buffers.push_back({results * mapping.parts * element_size(first.body.back().dtype)});
  nest = loop_nest_of(first);
  nest.kept.emplace_back(mapping.parts, Shape(first.body.size(), 0)).strides.back() = results;
  add(first, std::move(nest), mapping);
  add_launches(executable, second, false);
}

/// The margin is for a counter that steps past its limit, and for the threads that fill up the last block.
template <typename ValueOf>
bool fits_32_bits(const Executable& executable, const ValueOf& value_of) {
  const auto fits = [&](SymInt count) { return value_of(count) < INT32_MAX - (1 << 20); };
  return std::ranges::all_of(executable.buffers, fits, &Buffer::bytes) &&
         std::ranges::all_of(executable.steps, [&](const Executable::Step& step) {
           return fits(step.launch.elements) && fits(step.launch.terms);
         });
}

}  // namespace

Grid grid_for(const Kernel& kernel, std::int64_t elements) {
  if (kernel.shared) return {elements, kReductionThreads};
  constexpr std::int64_t kWarp = 32;
  const std::int64_t threads = std::clamp<std::int64_t>((elements + kWarp - 1) / kWarp * kWarp, kWarp, 256);
  return {(elements + threads - 1) / threads, static_cast<int>(threads)};
}

bool Executable::suits(const Valuation& values) const {
  return index == DType::Int64 || fits_32_bits(*this, values);
}

Executable lower(const Schedule& schedule, bool always_wide) {
  Executable executable{.buffers = schedule.buffers, .index = always_wide ? DType::Int64 : DType::Int32};
  executable.steps.reserve(schedule.steps.size());
  for (const Step& step : schedule.steps) {
    if (step.copy) {
      executable.steps.push_back({step.copy});
    } else {
      add_launches(executable, step, true);
    }
  }
  if (always_wide || fits_32_bits(executable, [](SymInt count) { return count.hint(); })) return executable;
  return lower(schedule, true);
}

}  // namespace stridefuzz::engine
