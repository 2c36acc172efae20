#pragma once

#include <memory>

#include "engine/autograd/backward.h"
#include "engine/codegen/kernel.h"
#include "engine/passes/pipeline.h"

namespace stridefuzz::engine {

struct Compilation;

struct Options {
  Pipeline pipeline = standard_pipeline();
  bool recompute = true;  // Else the forward saves all that eager saves.
  bool donate = true;
  bool wide_indices = false;  // 64 bits even where 32 would do.
  /// Returns a lone differentiable view of an intermediate without its `_base`, as PyTorch does.
  bool drop_lone_base = false;
  /// `graph` is "forward", or "backward 0" and so on.
  std::function<void(std::string_view graph, std::string_view stage, const Module&)> observe;
  // These may change what they are given, which is how tests plant faults outside the passes.
  std::function<void(Analysis&)> on_analysis;
  std::function<void(Compilation&)> on_compilation;
};

struct CompiledBackward {
  Backward backward;
  Executable keeping;                  // Leaves the saved buffers intact.
  std::optional<Executable> donating;  // May overwrite them.
};

/// Computes one number that analysis asked for, such as the count for `nonzero`, and changes no input.
/// The number then is a fact like any size, and the guards on it are checked before `fn` itself runs.
struct Probe {
  Executable executable;
  std::size_t storages = 0;
  int result = kNone;      // The storage whose first eight bytes it leaves the number in.
  std::size_t guards = 0;  // How many of the first guards must hold before it may run.
  SymInt expected;
};

/// Runs a probe on the arguments of the present call.
using ProbeRunner = std::function<std::int64_t(const Probe&, const Valuation&)>;

/// `fn`, compiled for all calls that have one structure and satisfy the guards.
struct Compilation {
  Shapes shapes;
  Analysis analysis;
  std::vector<Storage> storages;  // Of the forward.
  Executable forward;
  std::vector<CompiledBackward> backwards;
  std::vector<Probe> probes;
  Ints later_facts;  // Stand-ins for the probes' facts, and then for those that only a backward will know.

  /// Whether the guards accept the inputs' `facts`. It appends the later ones.
  bool admits(Ints& facts, const ProbeRunner& run) const;
  std::vector<const Executable*> executables() const;
};

/// Every stage from analysis to kernels.
std::shared_ptr<const Compilation> compile(const Block& fn, const Signature& signature, bool dynamic,
                                           const Options& options, const ProbeRunner& run);

/// One translation unit that nvcc compiles alone.
std::string print_cuda(const std::vector<const Executable*>& executables, const Block& fn);

}  // namespace stridefuzz::engine
