#include "engine/prove/kernel_faults.h"

namespace stridefuzz::engine {
namespace {

/// Runs a kernel once, for a thread whose place is a symbol. Each loop runs once, with a symbol as its
/// counter.
class SymbolicThread {
 public:
  struct Access {
    int buffer;
    z3::expr begin;  // In bytes.
    z3::expr end;
    z3::expr is_reached;
    Instruction::Op op;
    bool depends_on_data;

    bool writes() const { return op != Instruction::Op::Load && op != Instruction::Op::LoadVector; }
  };

  SymbolicThread(Solver& solver, const Executable& executable, const Launch& launch)
      : block(solver.fresh()),
        thread(solver.fresh()),
        solver_(solver),
        executable_(executable),
        launch_(launch),
        // A kernel without shared memory uses only its place in the whole grid, so the largest block covers
        // all.
        threads_(launch.kernel.shared ? launch.kernel.shared->threads : kMostThreads),
        path_(block >= 0 && thread >= 0 && thread < threads_ &&
              block * (launch.kernel.shared ? 1 : threads_) < solver.integer(launch.elements)) {
    for (const Instruction& instruction : launch.kernel.code) registers_.push_back(run(instruction));
  }

  z3::expr block;
  z3::expr thread;
  std::vector<Access> accesses;
  std::vector<KernelHazard> hazards;

 private:
  using Op = Instruction::Op;

  struct Content {
    z3::expr value;  // A bool is 0 or 1.
    bool depends_on_data = false;
  };

  Content unknown() { return {solver_.fresh(), true}; }
  z3::expr number(std::int64_t value) { return solver_.context.int_val(value); }

  void require(const z3::expr& condition, std::string what, bool depends_on_data = false) {
    hazards.push_back({path_ && !condition, std::move(what), depends_on_data});
  }

  Content fitting(Content content, DType dtype) {
    if (dtype == DType::Int32)
      require(content.value >= INT32_MIN && content.value <= INT32_MAX, "an index overflows 32 bits",
              content.depends_on_data);
    return content;
  }

  /// Z3 gets further with a product than with a quotient of two symbols.
  const std::pair<z3::expr, z3::expr>& divided(Register dividend, const z3::expr& divisor) {
    const z3::expr& whole = registers_[dividend].value;
    const auto [entry, is_new] =
        divisions_.try_emplace({dividend, divisor.id()}, solver_.fresh(), solver_.fresh());
    const auto& [quotient, rest] = entry->second;
    if (is_new) require(whole >= 0 && divisor > 0, "an index is divided while it is negative, or by zero");
    path_ = path_ && whole == quotient * divisor + rest && quotient >= 0 && rest >= 0 && rest < divisor;
    return entry->second;
  }

  std::optional<z3::expr> arithmetic(const Instruction& step, const z3::expr& a, const z3::expr& b,
                                     const z3::expr& c) {
    const auto as_number = [&](const z3::expr& condition) {
      return z3::ite(condition, number(1), number(0));
    };
    switch (step.math) {
      case Math::Cast: return step.dtype == DType::Bool ? as_number(a != 0) : a;
      case Math::Add: return step.dtype == DType::Bool ? z3::max(a, b) : a + b;
      case Math::Subtract: return a - b;
      case Math::Multiply: return a * b;
      case Math::Min: return z3::min(a, b);
      case Math::Max: return z3::max(a, b);
      case Math::Less: return as_number(a < b);
      case Math::LessEqual: return as_number(a <= b);
      case Math::Equal: return as_number(a == b);
      case Math::NotEqual: return as_number(a != b);
      case Math::Select: return z3::ite(a != 0, b, c);
      case Math::And:
        return step.dtype == DType::Bool ? std::optional(as_number(a != 0 && b != 0)) : std::nullopt;
      default: break;
    }
    if (step.wraps) return std::nullopt;
    if (step.math == Math::Divide) return divided(step.operands[0], b).first;
    if (step.math == Math::Remainder) return divided(step.operands[0], b).second;
    if (step.math != Math::ShiftRight) return std::nullopt;
    z3::expr shifted = solver_.fresh();
    for (int bits = 0; (1 << bits) <= kMostThreads; ++bits)
      shifted = z3::ite(b == bits, a / (1 << bits), shifted);
    return shifted;
  }

  Content math(const Instruction& step) {
    const auto operand = [&](int slot) {
      return registers_[step.operands[step.operands[slot] == kNone ? 0 : slot]];
    };
    if (step.math == Math::CheckedIndex) {  // The kernel stops here unless it is in range.
      const z3::expr index = solver_.fresh();
      path_ = path_ && index >= 0 && index < operand(1).value;
      return {index, true};
    }
    const auto is_exact = [](DType dtype) { return dtype == DType::Int64 || dtype == DType::Bool; };
    const DType from = launch_.kernel.code[step.operands[0]].dtype;
    if (step.wraps && !(is_exact(step.dtype) && is_exact(from))) return unknown();
    const std::optional<z3::expr> value =
        arithmetic(step, operand(0).value, operand(1).value, operand(2).value);
    const bool depends_on_data =
        operand(0).depends_on_data || operand(1).depends_on_data || operand(2).depends_on_data;
    return value ? fitting({*value, depends_on_data}, step.dtype) : unknown();
  }

  void access(const Instruction& step) {
    const auto& [address, depends_on_data] = registers_[step.operands[0]];
    if (step.op == Op::SharedLoad || step.op == Op::SharedStore)
      return require(address >= 0 && address < launch_.kernel.shared.value().elements,
                     "an access lies outside shared memory");
    const int width = element_size(step.dtype);
    const int lanes = step.op == Op::LoadVector || step.op == Op::StoreVector ? launch_.kernel.lanes : 1;
    const int buffer = launch_.buffers[step.slot];
    const Access& made = accesses.emplace_back(
        Access{buffer, address * width, (address + lanes) * width, path_, step.op, depends_on_data});
    require(made.begin >= 0 && made.end <= solver_.integer(executable_.buffers[buffer].bytes),
            fmt::format("an access lies outside buffer{}", buffer), depends_on_data);
  }

  Content run(const Instruction& step) {
    const auto operand = [&](int slot) { return registers_[step.operands[slot]].value; };
    switch (step.op) {
      case Op::Constant: return {number(step.constant.integer)};
      case Op::Parameter: return fitting({solver_.integer(launch_.scalars[step.slot])}, step.dtype);
      case Op::ThreadIndex: return {thread};
      case Op::BlockIndex: return {block};
      case Op::BlockSize: return {number(threads_)};
      case Op::Math: return math(step);
      case Op::If:
        outer_paths_.push_back(path_);
        path_ = path_ && operand(0) != 0;
        break;
      case Op::For: {
        outer_paths_.push_back(path_);
        const z3::expr round = solver_.fresh();
        const z3::expr counter = operand(0) + round * operand(2);
        path_ = path_ && round >= 0 && counter < operand(1);
        fitting({counter + operand(2)}, step.dtype);
        return {counter};
      }
      case Op::End:
        path_ = outer_paths_.back();
        outer_paths_.pop_back();
        break;
      default:
        if (step.op >= Op::Load && step.op <= Op::StoreVector && step.op != Op::Vector) access(step);
    }
    return unknown();
  }

  Solver& solver_;
  const Executable& executable_;
  const Launch& launch_;
  int threads_;
  z3::expr path_;  // What holds for a thread that gets here.
  std::vector<z3::expr> outer_paths_;
  std::vector<Content> registers_;
  std::map<std::pair<Register, unsigned>, std::pair<z3::expr, z3::expr>> divisions_;
};

}  // namespace

std::vector<KernelHazard> hazards_of(Solver& solver, const Executable& executable, const Launch& launch) {
  SymbolicThread one(solver, executable, launch);
  const SymbolicThread other(solver, executable, launch);
  std::vector<KernelHazard> hazards = std::move(one.hazards);
  for (std::size_t i = 0; i < one.accesses.size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const SymbolicThread::Access& a = one.accesses[i];
      const SymbolicThread::Access& b = other.accesses[j];
      const bool are_atomic = a.op == Instruction::Op::AtomicAdd && b.op == a.op;
      const bool are_stores = a.writes() && b.writes();
      // An index that repeats in the caller's data is ill-defined in eager too.
      const bool is_a_scatter = are_stores && a.depends_on_data && b.depends_on_data;
      if (a.buffer != b.buffer || (!a.writes() && !b.writes()) || are_atomic || is_a_scatter) continue;
      hazards.push_back({a.is_reached && b.is_reached &&
                             (one.block != other.block || one.thread != other.thread) && a.begin < b.end &&
                             b.begin < a.end,
                         fmt::format("two threads race on buffer{}", a.buffer),
                         a.depends_on_data || b.depends_on_data, are_stores});
    }
  }
  if (executable.index == DType::Int64) return hazards;
  z3::expr suits = solver.context.bool_val(true);
  for (const SymInt count : executable.counts())
    suits = suits && solver.integer(count) < solver.context.int_val(kBeyond32Bits);
  for (KernelHazard& hazard : hazards) hazard.happens = suits && hazard.happens;
  return hazards;
}

}  // namespace stridefuzz::engine
