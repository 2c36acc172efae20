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

/// `fn`, compiled for all calls that have one structure and satisfy the guards.
struct Compilation {
  Shapes shapes;
  Analysis analysis;
  std::vector<Storage> storages;  // Of the forward.
  Executable forward;
  std::vector<CompiledBackward> backwards;
  Ints late_facts;  // Stand-ins for the facts that only a backward will know.

  /// The value of each symbol, if the guards accept `facts`, to which it appends `late_facts`.
  std::optional<Valuation> admit(Ints& facts) const;
  std::vector<const Executable*> executables() const;
};

/// Every stage from analysis to kernels.
std::shared_ptr<const Compilation> compile(const Block& fn, const Signature& signature, bool dynamic,
                                           const Options& options);

/// One translation unit that nvcc compiles alone.
std::string print_cuda(const std::vector<const Executable*>& executables, const Block& fn);

}  // namespace stridefuzz::engine
