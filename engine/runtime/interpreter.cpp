#include <algorithm>
#include <bitset>

#include "engine/runtime/backend.h"
#include "engine/runtime/shadow.h"

namespace stridefuzz::engine {
namespace {

using Op = Instruction::Op;

/// An instruction, with all that is the same for every thread looked up once. If, For and End have a step as
/// `slot`.
struct Step : Instruction {
  DType from = DType::Int64;  // Of its first operand.
  CheckedMemory* memory = nullptr;
  Register result = kNone;
};

/// Most of a kernel's arithmetic is on its indices, and that needs no call.
Number compute(const Step& step, Number a, Number b, Number c) {
  if (step.from == DType::Int32 && !step.wraps) {
    if (step.math == Math::Add) return {static_cast<std::int32_t>(a.integer + b.integer)};
    if (step.math == Math::Multiply) return {static_cast<std::int32_t>(a.integer * b.integer)};
    if (step.math == Math::Less) return {a.integer < b.integer ? 1 : 0};
  }
  return evaluate(step.math, step.from, step.dtype, {a, b, c});
}

/// One launch. Each thread of a block runs to its next barrier, and then the next thread does.
class Machine {
 public:
  Machine(const Launch& launch, const Valuation& values, std::vector<CheckedMemory>& buffers,
          KernelCounts& counts)
      : launch_(launch), counts_(counts), grid_(grid_for(launch.kernel, values(launch.elements))) {
    decode(values, buffers);
    if (launch.kernel.lanes > 1) vectors_.resize(preset_.size());
    const std::vector<Kernel::Pointer>& pointers = launch.kernel.pointers;
    for (const int buffer : launch.buffers) {
      bool written = false;
      int granule = sizeof(Number);
      for (std::size_t slot = 0; slot < pointers.size(); ++slot) {
        if (launch.buffers[slot] != buffer) continue;
        written = written || pointers[slot].written;
        granule = std::min(granule, element_size(pointers[slot].dtype));
      }
      buffers[buffer].begin_launch(written, granule);
    }
  }

  void run() {
    const bool has_barriers = std::ranges::count(code_, Op::Barrier, &Instruction::op) > 0;
    const std::size_t stride =
        has_barriers ? preset_.size() : 0;  // Else all threads reuse one register file.
    std::vector<Number> registers;
    for (int thread = 0; thread < (has_barriers ? grid_.threads : 1); ++thread)
      registers.insert(registers.end(), preset_.begin(), preset_.end());
    const std::optional<Kernel::Shared>& array = launch_.kernel.shared;
    const int shared_width = array ? element_size(array->dtype) : 1;
    std::vector<std::byte> shared(array ? array->elements * shared_width : 0);

    for (std::int64_t block = 0; block < grid_.blocks; ++block) {
      CheckedMemory checked({shared.data(), std::ssize(shared), 0}, "shared memory");
      checked.begin_launch(true, shared_width);
      Actor actor{.block = block};
      std::bitset<kMostThreads> busy;
      for (std::size_t start = 0; start < code_.size(); ++actor.phase) {
        std::size_t stop = 0;
        for (actor.thread = 0; actor.thread < grid_.threads; ++actor.thread) {
          const std::int64_t bytes_before = counts_.bytes;
          const std::size_t reached = resume(start, actor, &registers[stride * actor.thread], checked);
          if (counts_.bytes > bytes_before) busy[actor.thread] = true;
          if (actor.thread > 0 && reached != stop)
            throw KernelFault("some threads of a block miss a barrier");
          stop = reached;
        }
        start = stop + 1;
      }
      counts_.barriers += actor.phase - 1;
      counts_.threads += grid_.threads;
      counts_.idle_threads += grid_.threads - static_cast<std::int64_t>(busy.count());
    }
  }

 private:
  void decode(const Valuation& values, std::vector<CheckedMemory>& buffers) {
    const std::vector<Instruction>& code = launch_.kernel.code;
    preset_.resize(code.size() + 1);  // The last is for the operands that an instruction does not have.
    std::vector<int> step_of(code.size());
    for (Register id = 0; id < std::ssize(code); ++id) {
      Step step{code[id], DType::Int64, nullptr, id};
      const Op op = step.op;
      if (op == Op::Constant) preset_[id] = step.constant;
      if (op == Op::BlockSize) preset_[id] = {grid_.threads};
      if (op == Op::Parameter)
        preset_[id] =
            convert({values(launch_.scalars[step.slot])}, DType::Int64, launch_.kernel.scalars[step.slot]);
      if (op == Op::Constant || op == Op::BlockSize || op == Op::Parameter) continue;

      std::ranges::replace(step.operands, kNone, static_cast<Register>(code.size()));
      if (op == Op::Math) step.from = code[step.operands[0]].dtype;
      if (op == Op::Load || op == Op::Store || op == Op::AtomicAdd || op == Op::LoadVector ||
          op == Op::StoreVector)
        step.memory = &buffers[launch_.buffers[step.slot]];
      step_of[id] = static_cast<int>(code_.size());
      if (op == Op::End) code_[step.slot = step_of[step.slot]].slot = step_of[id];
      code_.push_back(step);
    }
  }

  /// Returns the barrier at which the thread waits, or the size of the code when it is done.
  std::size_t resume(std::size_t at, const Actor& actor, Number* registers, CheckedMemory& shared) {
    const std::span<const Step> code = code_;
    const int lanes = launch_.kernel.lanes;
    for (; at < code.size(); ++at) {
      const Step& step = code[at];
      const auto operand = [&](std::size_t i) { return registers[step.operands[i]]; };
      Number& result = registers[step.result];
      if (step.memory != nullptr) count_access(step);
      switch (step.op) {
        case Op::Constant:
        case Op::Parameter:
        case Op::BlockSize: break;
        case Op::ThreadIndex: result = {actor.thread}; break;
        case Op::BlockIndex: result = {actor.block}; break;
        case Op::Math: result = compute(step, operand(0), operand(1), operand(2)); break;
        case Op::Variable: result = operand(0); break;
        case Op::Assign: registers[step.operands[0]] = operand(1); break;
        case Op::Load: result = step.memory->load(operand(0).integer, step.dtype, actor); break;
        case Op::Store: step.memory->store(operand(0).integer, step.dtype, operand(1), actor); break;
        case Op::AtomicAdd: step.memory->atomic_add(operand(0).integer, step.dtype, operand(1)); break;
        case Op::SharedLoad: result = shared.load(operand(0).integer, step.dtype, actor); break;
        case Op::SharedStore: shared.store(operand(0).integer, step.dtype, operand(1), actor); break;
        case Op::Vector: vectors_[step.result] = {}; break;
        case Op::LoadVector:
          step.memory->load(operand(0).integer, step.dtype, std::span(vectors_[step.result]).first(lanes),
                            actor);
          break;
        case Op::StoreVector:
          step.memory->store(operand(0).integer, step.dtype,
                             std::span(vectors_[step.operands[1]]).first(lanes), actor);
          break;
        case Op::Lane: result = vectors_[step.operands[0]].at(operand(1).integer); break;
        case Op::SetLane: vectors_[step.operands[0]].at(operand(1).integer) = operand(2); break;
        case Op::Barrier: return at;
        case Op::If:
          if (operand(0).integer == 0) at = step.slot;
          break;
        case Op::For:
          result = operand(0);
          if (result.integer >= operand(1).integer) at = step.slot;
          break;
        case Op::End:
          if (repeats(code[step.slot], registers)) at = step.slot;
          break;
      }
    }
    return at;
  }

  void count_access(const Step& step) {
    const bool is_vector = step.op == Op::LoadVector || step.op == Op::StoreVector;
    counts_.bytes += std::int64_t{element_size(step.dtype)} * (is_vector ? launch_.kernel.lanes : 1);
    if (step.op == Op::Load || step.op == Op::LoadVector) ++counts_.loads;
  }

  static bool repeats(const Step& loop, Number* registers) {
    if (loop.op != Op::For) return false;
    registers[loop.result].integer += registers[loop.operands[2]].integer;
    return registers[loop.result].integer < registers[loop.operands[1]].integer;
  }

  const Launch& launch_;
  KernelCounts& counts_;
  Grid grid_;
  std::vector<Step> code_;
  std::vector<Number> preset_;  // The registers that every thread starts with.
  // None lives across a barrier, so the threads share them.
  std::vector<std::array<Number, kMostLanes>> vectors_;
};

class Interpreter : public Backend {
 public:
  explicit Interpreter(KernelCounts* counts) : counts_(counts != nullptr ? *counts : own_counts_) {}

  void run(const Executable& executable, const Valuation& values, std::span<const Memory> memory) override {
    std::vector<CheckedMemory> buffers;
    buffers.reserve(memory.size());
    for (const Memory& buffer : memory)
      buffers.emplace_back(buffer, "buffer" + std::to_string(buffers.size()));
    for (const auto& [copy, launch] : executable.steps) {
      if (copy) {
        buffers[copy->to].copy_from(buffers[copy->from]);
      } else {
        Machine(launch, values, buffers, counts_).run();
      }
    }
  }

 private:
  KernelCounts own_counts_;
  KernelCounts& counts_;
};

}  // namespace

std::shared_ptr<Backend> make_interpreter(KernelCounts* counts) {
  return std::make_shared<Interpreter>(counts);
}

}  // namespace stridefuzz::engine
