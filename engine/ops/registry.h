#pragma once

#include <functional>

#include <string>

#include "engine/ops/arguments.h"
#include "support/text.h"

namespace stridefuzz::engine {

/// Does to the tracer's objects what the operator does in eager. A list is several results.
using Trace = std::function<Value(Tracer&, const Arguments&)>;

struct Op {
  std::vector<Parameter> parameters;
  Trace trace;
};

class Registry {
 public:
  /// `signature` is the overload and its parameters: "slice.Tensor(self, dim=0, start=None)".
  void add(std::string_view signature, Trace trace);

  const StringMap<Op>& ops() const { return ops_; }

 private:
  StringMap<Op> ops_;
};

/// Every operator of the engine.
const Registry& registry();

// One for each file of definitions.
void add_views(Registry& ops);
void add_metadata(Registry& ops);
void add_pointwise(Registry& ops);
void add_copies(Registry& ops);
void add_reductions(Registry& ops);
void add_factories(Registry& ops);

/// The parameters that ATen's factories end with.
inline constexpr std::string_view kTensorOptions = "dtype=None, layout=None, device=None, pin_memory=None";

/// A differentiable copy of `self` in a new storage.
TensorId copy_of(Tracer& tracer, TensorId self, DType dtype, MemoryFormat format);

}  // namespace stridefuzz::engine
