#include "engine/codegen/cuda.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::engine {
namespace {

using Op = Instruction::Op;

std::string_view c_type(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::UInt8: return "unsigned char";
    case DType::Int8: return "signed char";
    case DType::Int16: return "short";
    case DType::Int32: return "int";
    case DType::Int64: return "long long";
    case DType::Float16: return "Float16";
    case DType::BFloat16: return "BFloat16";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    default: throw Error("kernels have no type for {}", dtype);
  }
}

std::string literal(Number value, DType dtype) {
  if (is_half(dtype)) return fmt::format("{}({})", c_type(dtype), literal(value, DType::Float32));
  if (is_floating(dtype) && !std::isfinite(value.real())) {
    return fmt::format("static_cast<{}>(__longlong_as_double({}LL))", c_type(dtype), value.integer);
  }
  if (!is_floating(dtype) && value.integer == INT64_MIN) return "(-9223372036854775807LL - 1)";
  std::string text = print_number(value, dtype);
  if (dtype == DType::Float32) text += "f";
  if (dtype == DType::Int64) text += "LL";
  return text[0] == '-' ? "(" + text + ")" : text;
}

/// A format string, with the operands as {0}, {1} and {2}.
std::string pattern_of(Math math, DType from, DType dtype) {
  const bool real = is_floating(dtype);
  const std::string_view suffix = dtype == DType::Float32 ? "f" : "";
  switch (math) {
    case Math::Cast:
      // The device saturates where the CPU wraps, as in -1.0 to uint8.
      if (is_floating(from) && dtype == DType::UInt8)
        return "static_cast<unsigned char>(static_cast<int>({0}))";
      return fmt::format("static_cast<{}>({{0}})", c_type(dtype));
    case Math::Negate: return "-{0}";
    case Math::Abs: return "{0} <= 0 ? 0 - {0} : {0}";
    case Math::Add: return "{0} + {1}";
    case Math::Subtract: return "{0} - {1}";
    // A compiler may fuse `*` into a multiply-add in one kernel and not in another, and a recomputed value
    // must equal the original.
    case Math::Multiply: return real ? "product({0}, {1})" : "{0} * {1}";
    case Math::Divide: return "{0} / {1}";
    case Math::Remainder: return real ? fmt::format("fmod{}({{0}}, {{1}})", suffix) : "{0} % {1}";
    case Math::Power: return real ? fmt::format("pow{}({{0}}, {{1}})", suffix) : "integer_power({0}, {1})";
    case Math::Atan2: return fmt::format("atan2{}({{0}}, {{1}})", suffix);
    case Math::ShiftRight: return "{0} >> {1}";
    case Math::Max: return real ? "{0} > {1} || {0} != {0} ? {0} : {1}" : "{0} > {1} ? {0} : {1}";
    case Math::Min: return real ? "{0} < {1} || {0} != {0} ? {0} : {1}" : "{0} < {1} ? {0} : {1}";
    case Math::And: return "{0} & {1}";
    case Math::Or: return "{0} | {1}";
    case Math::Xor: return "{0} ^ {1}";
    case Math::Equal: return "{0} == {1}";
    case Math::NotEqual: return "{0} != {1}";
    case Math::Less: return "{0} < {1}";
    case Math::LessEqual: return "{0} <= {1}";
    case Math::Select: return "{0} ? {1} : {2}";
    case Math::CheckedIndex: return "checked_index({0}, {1})";
    default: return fmt::format("{}{}({{0}})", math, suffix);
  }
}

/// Signed overflow is undefined in C++, and eager wraps. Narrower types are computed as int, and cannot
/// overflow.
std::string pattern_of(const Instruction& instruction, DType from) {
  const bool wraps =
      instruction.wraps && (instruction.dtype == DType::Int32 || instruction.dtype == DType::Int64);
  const auto through_unsigned = [&](std::string_view left, char sign, std::string_view right) {
    return fmt::format("({0})((unsigned {0}){1} {2} {3})", c_type(instruction.dtype), left, sign, right);
  };
  switch (wraps ? instruction.math : Math::Cast) {
    case Math::Negate: return through_unsigned("0", '-', "{0}");
    case Math::Abs: return "{0} < 0 ? " + through_unsigned("0", '-', "{0}") + " : {0}";
    case Math::Add: return through_unsigned("{0}", '+', "{1}");
    case Math::Subtract: return through_unsigned("{0}", '-', "{1}");
    case Math::Multiply: return through_unsigned("{0}", '*', "{1}");
    default: return pattern_of(instruction.math, from, instruction.dtype);
  }
}

class Printer {
 public:
  explicit Printer(const Kernel& kernel)
      : kernel_(kernel), uses_(kernel.code.size()), values_(kernel.code.size()) {
    for (const Instruction& instruction : kernel.code) {
      const bool repeats =
          instruction.op == Op::Math &&
          (instruction.math == Math::Abs || instruction.math == Math::Max || instruction.math == Math::Min);
      for (const Register operand : instruction.operands) {
        if (operand != kNone) uses_[operand] += repeats ? 2 : 1;
      }
    }
  }

  std::string body() && {
    if (kernel_.shared)
      line(fmt::format("__shared__ {} shared[{}];", c_type(kernel_.shared->dtype), kernel_.shared->elements));
    for (Register id = 0; id < std::ssize(kernel_.code); ++id) print(id);
    return std::move(text_);
  }

 private:
  struct Value {
    std::string text;
    bool compound = false;  // It needs brackets inside another expression.
  };

  void print(Register id) {
    const Instruction& instruction = kernel_.code[id];
    const auto& [a, b, c] = instruction.operands;
    const int slot = instruction.slot;
    switch (instruction.op) {
      case Op::Constant: values_[id] = {literal(instruction.constant, instruction.dtype)}; break;
      case Op::Parameter: values_[id] = {fmt::format("n{}", slot)}; break;
      case Op::ThreadIndex: define(id, "threadIdx.x", "thread"); break;
      case Op::BlockIndex: define(id, "blockIdx.x", "block"); break;
      case Op::BlockSize: define(id, "blockDim.x", "threads"); break;
      case Op::Math: print_math(id); break;
      case Op::Variable:
        values_[id] = {"total"};
        line(fmt::format("{} total = {};", c_type(instruction.dtype), bare(a)));
        break;
      case Op::Assign: line(fmt::format("{} = {};", bare(a), bare(b))); break;
      case Op::Load: define(id, fmt::format("p{}[{}]", slot, bare(a))); break;
      case Op::Store: line(fmt::format("p{}[{}] = {};", slot, bare(a), bare(b))); break;
      case Op::AtomicAdd: line(fmt::format("atomic_add(&p{}[{}], {});", slot, bare(a), bare(b))); break;
      case Op::SharedLoad: define(id, fmt::format("shared[{}]", bare(a))); break;
      case Op::SharedStore: line(fmt::format("shared[{}] = {};", bare(a), bare(b))); break;
      case Op::Vector:
        values_[id] = {fmt::format("v{}", names_++)};
        line(fmt::format("Vector<{}, {}> {};", kernel_.lanes, c_type(instruction.dtype), bare(id)));
        break;
      case Op::LoadVector:
        values_[id] = {fmt::format("v{}", names_++)};
        line(fmt::format("const auto {} = load<{}>(p{}, {});", bare(id), kernel_.lanes, slot, bare(a)));
        break;
      case Op::StoreVector: line(fmt::format("store(p{}, {}, {});", slot, bare(a), bare(b))); break;
      case Op::Lane: values_[id] = {fmt::format("{}.lane[{}]", bare(a), bare(b))}; break;
      case Op::SetLane: line(fmt::format("{}.lane[{}] = {};", bare(a), bare(b), bare(c))); break;
      case Op::Barrier: line("__syncthreads();"); break;
      case Op::If:
        line(fmt::format("if ({}) {{", bare(a)));
        ++depth_;
        break;
      case Op::For: print_loop(id); break;
      case Op::End:
        if (kernel_.code[slot].op == Op::For) --loops_;
        --depth_;
        line("}");
        break;
    }
  }

  void print_loop(Register id) {
    const Instruction& instruction = kernel_.code[id];
    const auto& [first, limit, step] = instruction.operands;
    values_[id] = {loops_++ == 0 ? "k" : "j"};
    // A vector stays in registers only if each lane is named by a constant.
    const bool is_short = kernel_.code[first].op == Op::Constant && kernel_.code[limit].op == Op::Constant &&
                          kernel_.code[limit].constant.integer <= kMostLanes;
    if (kernel_.lanes > 1) line(is_short ? "#pragma unroll" : "#pragma unroll 1");
    line(fmt::format("for ({0} {1} = {2}; {1} < {3}; {1} += {4}) {{", c_type(instruction.dtype), bare(id),
                     bare(first), nested(limit), bare(step)));
    ++depth_;
  }

  void print_math(Register id) {
    const Instruction& instruction = kernel_.code[id];
    const auto& [a, b, c] = instruction.operands;
    std::string text = fmt::format(fmt::runtime(pattern_of(instruction, kernel_.code[a].dtype)), nested(a),
                                   nested(b), nested(c));
    // C++ computes narrow types as int; only a variable of the type narrows the result again.
    const bool widened = element_size(instruction.dtype) < 4 && !is_comparison(instruction.math);
    if (uses_[id] > 1 || widened || text.size() > 60) return define(id, text);
    const bool is_call = instruction.math == Math::Cast || instruction.math == Math::CheckedIndex ||
                         (instruction.math == Math::Multiply && is_floating(instruction.dtype)) ||
                         (instruction.math >= Math::Sin && instruction.math <= Math::Sqrt);
    values_[id] = {std::move(text), !is_call};
  }

  void define(Register id, const std::string& expression, std::string name = "") {
    if (uses_[id] == 0) return;
    const DType dtype = kernel_.code[id].dtype;
    if (name.empty()) name = fmt::format("v{}", names_++);
    line(fmt::format("const {} {} = {};", c_type(dtype), name, expression));
    values_[id] = {std::move(name)};
  }

  const std::string& bare(Register id) const { return values_[id].text; }

  std::string nested(Register id) const {
    if (id == kNone) return "";
    return values_[id].compound ? "(" + bare(id) + ")" : bare(id);
  }

  void line(const std::string& code) { text_.append(2 * depth_, ' ').append(code).append("\n"); }

  const Kernel& kernel_;
  std::vector<int> uses_;
  std::vector<Value> values_;
  std::string text_;
  std::size_t depth_ = 1;
  int loops_ = 0;  // Those that are open, which are at most two.
  int names_ = 0;
};

}  // namespace

std::string_view cuda_prelude() {
  return
#include "engine/codegen/prelude.cuh.inc"
      ;
}

KernelSource print_cuda(const Kernel& kernel) {
  std::vector<std::string> parameters;
  for (const auto& [dtype, written, is_alone] : kernel.pointers) {
    parameters.push_back(fmt::format("{}{}* {}p{}", written ? "" : "const ", c_type(dtype),
                                     is_alone ? "__restrict__ " : "", parameters.size()));
  }
  for (const DType dtype : kernel.scalars)
    parameters.push_back(fmt::format("{} n{}", c_type(dtype), parameters.size() - kernel.pointers.size()));

  const std::string rest =
      fmt::format("({}) {{\n{}}}\n", fmt::join(parameters, ", "), Printer(kernel).body());
  const bool reduces = std::ranges::count(kernel.code, Instruction::Op::Variable, &Instruction::op) > 0;
  const std::string name = fmt::format("{}_{:016x}", reduces ? "reduce" : "map", stable_hash(rest));
  return {name, fmt::format("extern \"C\" __global__ void {}{}", name, rest)};
}

const KernelSource& source_of(const Launch& launch) {
  if (!launch.source) launch.source = std::make_shared<KernelSource>(print_cuda(launch.kernel));
  return *launch.source;
}

std::string translation_unit(const std::vector<KernelSource>& kernels) {
  std::string text(cuda_prelude());
  std::set<std::string_view> names;
  for (const KernelSource& source : kernels) {
    if (names.insert(source.name).second) text += source.text;
  }
  return text;
}

std::string print_launch_comment(const Launch& launch, const Block& fn) {
  std::string text;
  for (const int index : launch.statements) text += fmt::format("// {}\n", print_provenance(fn, index));
  return text + fmt::format("// {} {}, on ({}{}{}{})\n", launch.elements,
                            launch.kernel.shared ? "blocks" : "threads", "buffer",
                            fmt::join(launch.buffers, ", buffer"), launch.scalars.empty() ? "" : ", ",
                            fmt::join(launch.scalars, ", "));
}

}  // namespace stridefuzz::engine
