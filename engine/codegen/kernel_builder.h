#pragma once

#include <algorithm>
#include "engine/codegen/kernel.h"

namespace stridefuzz::engine {

/// Appends instructions to the kernel of a launch, and gives it the parameters that they need.
class KernelBuilder {
 public:
  using Op = Instruction::Op;

  Launch launch;

  Register emit(const Instruction& instruction) {
    launch.kernel.code.push_back(instruction);
    return static_cast<Register>(launch.kernel.code.size()) - 1;
  }

  Register emit(Op op, DType dtype, Register a = kNone, Register b = kNone, Register c = kNone) {
    return emit({.op = op, .dtype = dtype, .operands = {a, b, c}});
  }

  Register constant(Number value, DType dtype) {
    return emit({.op = Op::Constant, .dtype = dtype, .constant = value});
  }

  /// A constant, or else a parameter.
  Register integer(SymInt value, DType dtype) {
    value = value.simplified();
    if (value.is_constant()) return constant(convert({value.hint()}, DType::Int64, dtype), dtype);
    std::vector<DType>& dtypes = launch.kernel.scalars;
    std::size_t slot = 0;
    while (slot < dtypes.size() && (dtypes[slot] != dtype || !identical(launch.scalars[slot], value))) ++slot;
    if (slot == dtypes.size()) {
      dtypes.push_back(dtype);
      launch.scalars.push_back(value);
    }
    return emit({.op = Op::Parameter, .dtype = dtype, .slot = static_cast<int>(slot)});
  }

  Register math(Math function, Register a, Register b) {
    return emit({Op::Math, is_comparison(function) ? DType::Bool : dtype_of(a), function, {a, b, kNone}});
  }

  /// For the values of the program, as against indices.
  Register data_math(Math function, DType dtype, std::array<Register, 3> operands) {
    return emit({.op = Op::Math, .dtype = dtype, .math = function, .operands = operands, .wraps = true});
  }

  Register cast(Register value, DType dtype) {
    return dtype_of(value) == dtype ? value : emit(Op::Math, dtype, value);
  }

  /// An instruction on the memory of a Load or a Store.
  Register access(Op op, const Node& node, Register address, Register value = kNone) {
    return emit({.op = op, .dtype = node.dtype, .operands = {address, value, kNone}, .slot = pointer(node)});
  }

  template <typename Body>
  void if_then(Register condition, const Body& body) {
    const Register opened = emit(Op::If, DType::Bool, condition);
    body();
    close(opened);
  }

  /// `body` gets the counter.
  template <typename Body>
  void loop(Register first, Register limit, Register step, const Body& body) {
    const Register opened = emit(Op::For, dtype_of(first), first, limit, step);
    body(opened);
    close(opened);
  }

 private:
  DType dtype_of(Register value) const { return launch.kernel.code[value].dtype; }

  void close(Register opened) {
    const Register end = emit({.op = Op::End, .slot = opened});
    launch.kernel.code[opened].slot = end;
  }

  int pointer(const Node& node) {
    std::vector<Kernel::Pointer>& pointers = launch.kernel.pointers;
    std::size_t slot = 0;
    bool is_alone = true;
    for (; slot < pointers.size(); ++slot) {
      if (launch.buffers[slot] != node.memory) continue;
      if (pointers[slot].dtype == node.dtype) break;
      is_alone = pointers[slot].is_alone = false;
    }
    if (slot == pointers.size()) {
      pointers.push_back({.dtype = node.dtype, .is_alone = is_alone});
      launch.buffers.push_back(node.memory);
    }
    if (node.kind == Node::Kind::Store) pointers[slot].written = true;
    return static_cast<int>(slot);
  }
};

}  // namespace stridefuzz::engine
