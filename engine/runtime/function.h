#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/driver/compile.h"
#include "engine/runtime/backend.h"

namespace at {
class Tensor;
}

namespace stridefuzz::engine {

struct CallInputs;

/// `fn` as the engine runs it. It compiles on the first call, and again whenever no earlier
/// compilation's guards accept the arguments. `fn` and `options` must outlive it.
class CompiledFunction {
 public:
  CompiledFunction(const Block& fn, bool dynamic, const Options& options, std::shared_ptr<Backend> backend)
      : fn_(fn), dynamic_(dynamic), options_(options), backend_(std::move(backend)) {}

  std::vector<at::Tensor> operator()(const std::vector<at::Tensor>& arguments);

  /// Compiles for these arguments if need be, and leaves them alone.
  void compile_for(const std::vector<at::Tensor>& arguments);

  /// Whether a call with these arguments would reuse a compilation.
  bool is_compiled_for(const std::vector<at::Tensor>& arguments) const;

  /// In the order in which they were made.
  const std::vector<std::shared_ptr<const Compilation>>& compilations() const { return compilations_; }

 private:
  ProbeRunner probe_runner(const CallInputs& inputs) const;
  /// These leave in `facts` what the returned compilation admitted. `find` gives null where `lookup`
  /// compiles.
  std::shared_ptr<const Compilation> find(const CallInputs& inputs, Ints& facts) const;
  std::shared_ptr<const Compilation> lookup(const CallInputs& inputs, Ints& facts);

  const Block& fn_;
  bool dynamic_;
  const Options& options_;
  std::shared_ptr<Backend> backend_;
  std::vector<std::shared_ptr<const Compilation>> compilations_;
  std::multimap<Ints, std::shared_ptr<const Compilation>> by_structure_;
};

}  // namespace stridefuzz::engine
