#include <algorithm>
#include <limits>

#include "engine/codegen/kernel.h"
#include "engine/codegen/loop_nest.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;
using Op = Instruction::Op;

/// From this many terms on, a block shares the work of one sum. Either kernel is right for any size.
constexpr std::int64_t kBlockReductionFrom = 32;

Number identity_of(Math math, DType dtype) {
  if (math == Math::Add) return {0};
  const bool lowest = math == Math::Max;
  if (dtype == DType::Bool) return {lowest ? 0 : 1};
  if (dtype == DType::UInt8) return {lowest ? 0 : 255};
  if (is_floating(dtype)) return Number::of_real((lowest ? -1 : 1) * std::numeric_limits<double>::infinity());
  const std::int64_t highest = INT64_MAX >> (64 - 8 * element_size(dtype));
  return {lowest ? -highest - 1 : highest};
}

/// Writes the code of one thread for one step.
class Lowering {
 public:
  explicit Lowering(const Step& step)
      : body_(step.body), nest_(loop_nest_of(step)), values_(body_.size(), kNone) {}

  Launch run() && {
    launch_.kernel.code.reserve(8 * body_.size() + 16);
    launch_.elements = iterations(nest_.kept);
    const auto reduce =
        static_cast<NodeId>(std::ranges::find(body_, Kind::Reduce, &Node::kind) - body_.begin());
    if (reduce < std::ssize(body_) && iterations(nest_.reduced).hint() >= kBlockReductionFrom) {
      block_per_element(reduce);
    } else {
      thread_per_element(reduce);
    }
    for (const Node& node : body_) {
      if (node.is_work()) launch_.statements.push_back(node.statement);
    }
    std::ranges::sort(launch_.statements);
    launch_.statements.erase(std::ranges::unique(launch_.statements).begin(), launch_.statements.end());
    return std::move(launch_);
  }

 private:
  void thread_per_element(NodeId reduce) {
    const Register first = math(Math::Multiply, emit({Op::BlockIndex}), emit({Op::BlockSize}));
    const Register element = math(Math::Add, first, emit({Op::ThreadIndex}));
    const Register in_range = open_if(math(Math::Less, element, integer(launch_.elements)));
    kept_ = coordinates(element, nest_.kept);
    if (reduce < std::ssize(body_)) {
      values_[reduce] = accumulate(reduce, integer(0), integer(1));
      compute(reduce + 1, body_.size());
    } else {
      compute(0, body_.size());
    }
    close(in_range);
  }

  /// Each thread folds every kReductionThreads-th term; then half as many fold those, and so on.
  void block_per_element(NodeId reduce) {
    const Node& node = body_[reduce];
    launch_.kernel.shared = node.dtype;
    const auto shared = [&](Register index) {
      return emit({Op::SharedLoad, node.dtype, {}, {index, kNone, kNone}});
    };
    const Register thread = emit({Op::ThreadIndex});
    const auto share = [&](Register value) {
      emit({Op::SharedStore, node.dtype, {}, {thread, value, kNone}});
    };

    kept_ = coordinates(emit({Op::BlockIndex}), nest_.kept);
    share(accumulate(reduce, thread, integer(kReductionThreads)));
    emit({Op::Barrier});

    const Register round =
        open_for(integer(0), integer(std::countr_zero<unsigned>(kReductionThreads)), integer(1));
    const Register half = math(Math::ShiftRight, integer(kReductionThreads / 2), round);
    const Register folds = open_if(math(Math::Less, thread, half));
    const Register mine = shared(thread);
    share(math(node.math, mine, shared(math(Math::Add, thread, half))));
    close(folds);
    emit({Op::Barrier});
    close(round);

    const Register leads = open_if(math(Math::Equal, thread, integer(0)));
    values_[reduce] = shared(thread);
    compute(reduce + 1, body_.size());
    close(leads);
  }

  Register accumulate(NodeId reduce, Register first, Register step) {
    const Node& node = body_[reduce];
    const Register start = constant(identity_of(node.math, node.dtype), node.dtype);
    const Register total = emit({Op::Variable, node.dtype, {}, {start, kNone, kNone}});
    const Register term = open_for(first, integer(iterations(nest_.reduced)), step);
    reduced_ = coordinates(term, nest_.reduced);
    compute(0, reduce);
    emit({Op::Assign, node.dtype, {}, {total, math(node.math, total, values_[node.slots[0]]), kNone}});
    reduced_.clear();
    close(term);
    return total;
  }

  void compute(std::size_t from, std::size_t to) {
    for (std::size_t id = from; id < to; ++id) {
      const Node& node = body_[id];
      std::array<Register, 3> operands{kNone, kNone, kNone};
      std::ranges::transform(node.operands(), operands.begin(),
                             [&](NodeId operand) { return values_[operand]; });
      switch (node.kind) {
        case Kind::Constant: values_[id] = constant(node.constant, node.dtype); break;
        case Kind::Index: values_[id] = address(id); break;
        case Kind::Load:
          values_[id] = emit({Op::Load, node.dtype, {}, {address(id), kNone, kNone}, pointer(node)});
          break;
        case Kind::Store:
          emit({node.accumulates ? Op::AtomicAdd : Op::Store,
                node.dtype,
                {},
                {address(id), operands[0], kNone},
                pointer(node)});
          break;
        default: values_[id] = emit({Op::Math, node.dtype, node.math, operands}); break;
      }
    }
  }

  std::vector<Register> coordinates(Register index, const Axes& axes) {
    std::vector<Register> result;
    for (std::size_t axis = 0; axis + 1 < axes.size(); ++axis) {
      const Register size = integer(axes[axis].size);
      result.push_back(math(Math::Remainder, index, size));
      index = math(Math::Divide, index, size);
    }
    if (!axes.empty()) result.push_back(index);
    return result;
  }

  Register address(std::size_t id) {
    Register sum = kNone;
    const auto add = [&](Register term) { sum = sum == kNone ? term : math(Math::Add, sum, term); };
    const auto walk = [&](const std::vector<Register>& position, const Axes& axes) {
      for (std::size_t axis = position.size(); axis-- > 0;) {
        const SymInt stride = axes[axis].strides[id];
        if (identical(stride, 0)) continue;
        add(identical(stride, 1) ? position[axis] : math(Math::Multiply, position[axis], integer(stride)));
      }
    };
    walk(kept_, nest_.kept);
    walk(reduced_, nest_.reduced);
    if (body_[id].indirect) add(values_[body_[id].operands().back()]);
    if (sum == kNone || !identical(body_[id].layout.offset, 0)) add(integer(body_[id].layout.offset));
    return sum;
  }

  int pointer(const Node& access) {
    std::vector<Kernel::Pointer>& pointers = launch_.kernel.pointers;
    std::size_t slot = 0;
    while (slot < pointers.size() &&
           (launch_.buffers[slot] != access.memory || pointers[slot].dtype != access.dtype))
      ++slot;
    if (slot == pointers.size()) {
      pointers.push_back({access.dtype});
      launch_.buffers.push_back(access.memory);
    }
    if (access.kind == Kind::Store) pointers[slot].written = true;
    return static_cast<int>(slot);
  }

  Register integer(SymInt value) {
    value = value.simplified();
    if (value.is_constant()) return constant({value.hint()}, DType::Int64);
    Shape& scalars = launch_.scalars;
    const auto slot = std::ranges::find_if(scalars, [&](SymInt other) { return identical(other, value); }) -
                      scalars.begin();
    if (slot == std::ssize(scalars)) scalars.push_back(value);
    launch_.kernel.scalars = static_cast<int>(scalars.size());
    return emit({.op = Op::Parameter, .slot = static_cast<int>(slot)});
  }

  Register constant(Number value, DType dtype) {
    return emit({.op = Op::Constant, .dtype = dtype, .constant = value});
  }

  Register math(Math function, Register a, Register b) {
    const DType dtype = is_comparison(function) ? DType::Bool : launch_.kernel.code[a].dtype;
    return emit({Op::Math, dtype, function, {a, b, kNone}});
  }

  Register open_if(Register condition) { return emit({.op = Op::If, .operands = {condition, kNone, kNone}}); }
  Register open_for(Register first, Register limit, Register step) {
    return emit({.op = Op::For, .operands = {first, limit, step}});
  }

  void close(Register opened) {
    const Register end = emit({.op = Op::End, .slot = opened});
    launch_.kernel.code[opened].slot = end;
  }

  Register emit(const Instruction& instruction) {
    launch_.kernel.code.push_back(instruction);
    return static_cast<Register>(launch_.kernel.code.size()) - 1;
  }

  const Nodes& body_;
  LoopNest nest_;
  Launch launch_;
  std::vector<Register> values_;   // By node id.
  std::vector<Register> kept_;     // This thread's position on each kept axis.
  std::vector<Register> reduced_;  // And on each reduced axis, inside the reduction's loop.
};

}  // namespace

Grid grid_for(const Kernel& kernel, std::int64_t elements) {
  if (kernel.shared) return {elements, kReductionThreads};
  constexpr std::int64_t kWarp = 32;
  const std::int64_t threads = std::clamp<std::int64_t>((elements + kWarp - 1) / kWarp * kWarp, kWarp, 256);
  return {(elements + threads - 1) / threads, static_cast<int>(threads)};
}

Executable lower(const Schedule& schedule) {
  Executable executable{.buffers = schedule.buffers};
  for (const Step& step : schedule.steps) {
    executable.steps.push_back({step.copy, step.copy ? Launch{} : Lowering(step).run()});
  }
  return executable;
}

}  // namespace stridefuzz::engine
