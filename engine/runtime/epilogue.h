#pragma once

#include <map>

#include "engine/driver/compile.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/tensors.h"

namespace stridefuzz::engine {

/// What a backward node keeps of the call that made it.
struct CallContext {
  Executor executor;
  std::shared_ptr<const Compilation> compilation;
  std::shared_ptr<Valuation> late;  // With the facts that a backward learns. Only if there is one.
};

/// Rebuilds what the caller can see, once the kernels have run: the inputs' metadata, the
/// counters, and every other tensor from its final layout. No view is replayed.
class Epilogue {
 public:
  /// Updates the inputs. `storages` is indexed like the forward graph's.
  Epilogue(const Analysis& analysis, const Valuation& values, CallInputs inputs,
           std::vector<c10::Storage> storages);

  /// The object for a tensor of the analysis, made on first use.
  const at::Tensor& tensor(TensorId id);
  const c10::VariableVersion& counter(int id);
  /// What the counter of `tensor` really reads when analysis has it at `version`.
  std::int64_t real_version(TensorId tensor, std::int64_t version) const;
  const c10::Storage& storage(int id) const { return storages_[id]; }
  const Valuation& values() const { return values_; }

 private:
  const Tracer& tracer_;
  const Valuation& values_;
  std::vector<c10::Storage> storages_;
  std::map<TensorId, at::Tensor> tensors_;
  std::map<int, c10::VariableVersion> counters_;
  Ints versions_on_entry_;
};

/// Gives the caller's tensors the history that eager would have, out of the compiled backwards.
void attach_history(const CallContext& call, Epilogue& epilogue);

}  // namespace stridefuzz::engine
