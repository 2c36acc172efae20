#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "engine/ir/module.h"
#include "engine/symbolic/shapes.h"

namespace stridefuzz::engine {

using Register = int;

/// One step of one thread. Instruction N defines register N.
struct Instruction {
  enum class Op : std::uint8_t {
    Constant,     // `constant`
    Parameter,    // Scalar parameter `slot`.
    ThreadIndex,  // Within the block.
    BlockIndex,
    BlockSize,
    Math,        // `math` of the operands.
    Variable,    // A register that Assign may change, starting as operand 0.
    Assign,      // Operand 0 becomes operand 1.
    Load,        // Element operand 0 of pointer `slot`.
    Store,       // Operand 1 goes to element operand 0 of pointer `slot`.
    AtomicAdd,   // Or is added to it.
    SharedLoad,  // Load and Store on the block's shared array.
    SharedStore,
    Vector,      // Kernel::lanes registers in one, which hold nothing yet.
    LoadVector,  // Load and Store for a Vector, on neighbouring elements.
    StoreVector,
    Lane,     // Lane operand 1 of operand 0.
    SetLane,  // That lane becomes operand 2.
    Barrier,
    If,   // Skips to its End, instruction `slot`, unless operand 0.
    For,  // Counts from operand 0 to below operand 1, by operand 2. Its End is instruction `slot`.
    End,  // Closes instruction `slot`.
  };

  Op op;
  DType dtype = DType::Int64;
  Math math = Math::Cast;
  std::array<Register, 3> operands{kNone, kNone, kNone};
  int slot = kNone;
  Number constant;
  bool wraps = false;  // It computes on data, which may overflow. An index never does.
};

/// The threads of a block that reduces together. A power of two.
inline constexpr int kReductionThreads = 128;

inline constexpr int kMostThreads = 256;
inline constexpr int kMostLanes = 8;

struct Kernel {
  struct Pointer {
    DType dtype;
    bool written = false;
    bool is_alone = true;  // No other pointer of the launch leads to its buffer.
  };
  /// The array through which the threads of a block work together, and how many of them there must be.
  struct Shared {
    DType dtype;
    int elements;
    int threads;
  };
  std::vector<Pointer> pointers;  // Its parameters are the pointers and then the scalars.
  std::vector<DType> scalars;
  int lanes = 1;
  std::vector<Instruction> code;
  std::optional<Shared> shared;
};

struct KernelSource;

struct Launch {
  Kernel kernel;
  SymInt elements;           // One thread each, or one block each for a kernel with shared memory.
  SymInt terms;              // Of the loop in a reduction.
  SymInt results;            // Of that reduction.
  std::vector<int> buffers;  // One for each pointer.
  Shape scalars;
  std::vector<int> statements;                         // Those of `fn` that it computes.
  mutable std::shared_ptr<const KernelSource> source;  // Kept by `source_of`.
};

struct Grid {
  std::int64_t blocks;
  int threads;
};

/// Throws Refusal for more blocks than a device takes.
Grid grid_for(const Kernel& kernel, std::int64_t elements);

/// The margin is for a counter that steps past its limit, and for the threads that fill up the last block.
inline constexpr std::int64_t kBeyond32Bits = INT32_MAX - (1 << 20);

/// A scheduled program with its loops turned into kernels.
struct Executable {
  struct Step {
    std::optional<Copy> copy;
    Launch launch;  // Unless it is a copy.
  };
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  DType index = DType::Int64;  // What the kernels count and address in.

  /// Of bytes, threads and terms. 32 bits do if all are below kBeyond32Bits.
  Shape counts() const;
  /// Whether `index` is wide enough for these sizes.
  bool suits(const Valuation& values) const;
  /// Whether each reduction has about the sizes that its mapping was chosen for. Other sizes only run slower.
  bool is_tuned_for(const Valuation& values) const;
};

/// Indices have 32 bits where the hints allow it, unless `always_wide`.
Executable lower(const Schedule& schedule, bool always_wide);

}  // namespace stridefuzz::engine
