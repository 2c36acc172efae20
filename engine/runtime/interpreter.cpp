#include <algorithm>

#include "engine/runtime/backend.h"
#include "engine/runtime/shadow.h"

namespace stridefuzz::engine {
namespace {

using Op = Instruction::Op;

/// One launch. Each thread of a block runs to its next barrier, and then the next thread does.
class Machine {
 public:
  Machine(const Launch& launch, const Valuation& values, std::vector<CheckedMemory>& buffers)
      : launch_(launch),
        code_(launch.kernel.code),
        buffers_(buffers),
        grid_(grid_for(launch.kernel, values(launch.elements))) {
    for (std::size_t slot = 0; slot < launch.scalars.size(); ++slot)
      scalars_.push_back(
          convert({values(launch.scalars[slot])}, DType::Int64, launch.kernel.scalars[slot]).integer);
    if (launch.kernel.lanes > 1) vectors_.resize(code_.size());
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
    const std::size_t stride = has_barriers ? code_.size() : 0;  // Else all threads reuse one register file.
    std::vector<Number> registers(code_.size() + stride * grid_.threads);
    const int shared_width = element_size(launch_.kernel.shared.value_or(DType::UInt8));
    std::vector<std::byte> shared(launch_.kernel.shared ? kReductionThreads * shared_width : 0);

    for (std::int64_t block = 0; block < grid_.blocks; ++block) {
      CheckedMemory checked({shared.data(), std::ssize(shared), 0}, "shared memory");
      checked.begin_launch(true, shared_width);
      Actor actor{.block = block};
      for (std::size_t start = 0; start < code_.size(); ++actor.phase) {
        std::size_t stop = 0;
        for (actor.thread = 0; actor.thread < grid_.threads; ++actor.thread) {
          const std::size_t reached = resume(start, actor, &registers[stride * actor.thread], checked);
          if (actor.thread > 0 && reached != stop)
            throw KernelFault("some threads of a block miss a barrier");
          stop = reached;
        }
        start = stop + 1;
      }
    }
  }

 private:
  /// Returns the barrier at which the thread waits, or the size of the code when it is done.
  std::size_t resume(std::size_t at, const Actor& actor, Number* registers, CheckedMemory& shared) {
    for (; at < code_.size(); ++at) {
      const Instruction& instruction = code_[at];
      const auto operand = [&](std::size_t i) {
        return instruction.operands[i] == kNone ? Number() : registers[instruction.operands[i]];
      };
      const auto global = [&]() -> CheckedMemory& { return buffers_[launch_.buffers[instruction.slot]]; };
      const DType dtype = instruction.dtype;
      Number& result = registers[at];
      switch (instruction.op) {
        case Op::Constant: result = instruction.constant; break;
        case Op::Parameter: result = {scalars_[instruction.slot]}; break;
        case Op::ThreadIndex: result = {actor.thread}; break;
        case Op::BlockIndex: result = {actor.block}; break;
        case Op::BlockSize: result = {grid_.threads}; break;
        case Op::Math:
          result = evaluate(instruction.math, code_[instruction.operands[0]].dtype, dtype,
                            {operand(0), operand(1), operand(2)});
          break;
        case Op::Variable: result = operand(0); break;
        case Op::Assign: registers[instruction.operands[0]] = operand(1); break;
        case Op::Load: result = global().load(operand(0).integer, dtype, actor); break;
        case Op::Store: global().store(operand(0).integer, dtype, operand(1), actor); break;
        case Op::AtomicAdd: global().atomic_add(operand(0).integer, dtype, operand(1)); break;
        case Op::SharedLoad: result = shared.load(operand(0).integer, dtype, actor); break;
        case Op::SharedStore: shared.store(operand(0).integer, dtype, operand(1), actor); break;
        case Op::Vector: vectors_[at] = {}; break;
        case Op::LoadVector:
          for (int lane = 0; lane < launch_.kernel.lanes; ++lane)
            vectors_[at][lane] = global().load(operand(0).integer + lane, dtype, actor);
          break;
        case Op::StoreVector:
          for (int lane = 0; lane < launch_.kernel.lanes; ++lane)
            global().store(operand(0).integer + lane, dtype, vectors_[instruction.operands[1]][lane], actor);
          break;
        case Op::Lane: result = vectors_[instruction.operands[0]].at(operand(1).integer); break;
        case Op::SetLane: vectors_[instruction.operands[0]].at(operand(1).integer) = operand(2); break;
        case Op::Barrier: return at;
        case Op::If:
          if (operand(0).integer == 0) at = instruction.slot;
          break;
        case Op::For:
          result = operand(0);
          if (result.integer >= operand(1).integer) at = instruction.slot;
          break;
        case Op::End:
          if (repeats(instruction.slot, registers)) at = instruction.slot;
          break;
      }
    }
    return at;
  }

  bool repeats(Register opened, Number* registers) const {
    const Instruction& loop = code_[opened];
    if (loop.op != Op::For) return false;
    registers[opened].integer += registers[loop.operands[2]].integer;
    return registers[opened].integer < registers[loop.operands[1]].integer;
  }

  const Launch& launch_;
  const std::vector<Instruction>& code_;
  std::vector<CheckedMemory>& buffers_;
  Grid grid_;
  Ints scalars_;
  std::vector<std::array<Number, kMostLanes>>
      vectors_;  // None lives across a barrier, so the threads share them.
};

class Interpreter : public Backend {
 public:
  void run(const Executable& executable, const Valuation& values, std::span<const Memory> memory) override {
    std::vector<CheckedMemory> buffers;
    buffers.reserve(memory.size());
    for (const Memory& buffer : memory)
      buffers.emplace_back(buffer, "buffer" + std::to_string(buffers.size()));
    for (const auto& [copy, launch] : executable.steps) {
      if (copy) {
        buffers[copy->to].copy_from(buffers[copy->from]);
      } else {
        Machine(launch, values, buffers).run();
      }
    }
  }
};

}  // namespace

std::shared_ptr<Backend> make_interpreter() { return std::make_shared<Interpreter>(); }

}  // namespace stridefuzz::engine
