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
  std::string_view group;  // Its row in the manual.
  bool writes_self = false;
  bool resolves_signs = false;

  /// Calls `trace`, with lazy signs resolved where eager resolves them.
  Value operator()(Tracer& tracer, const Arguments& args) const;
};

/// Whether eager resolves lazy signs before the operator runs. It does unless the schema lets the result
/// alias an argument.
bool resolves_signs(std::string_view overload, std::string_view group);

class Registry {
 public:
  /// `signature` is the overload and its parameters: "slice.Tensor(self, dim=0, start=None)".
  void add(std::string_view signature, Trace trace);
  void add(std::string_view name, std::vector<Parameter> parameters, Trace trace);
  /// Adds `name`, which puts the result of the overload `plain` into a further parameter, `out`.
  void add_out_form(std::string_view name, std::string_view plain);

  const Op& at(std::string_view name) const;
  const StringMap<Op>& ops() const { return ops_; }

  std::string_view group;  // Given to each operator that is added from now on.

 private:
  StringMap<Op> ops_;
};

/// Every operator of the engine.
const Registry& registry();

/// The registry as a Markdown table.
std::string print_operators();

// One for each file of definitions.
void add_views(Registry& ops);
void add_metadata(Registry& ops);
void add_pointwise(Registry& ops);
void add_copies(Registry& ops);
void add_indexing(Registry& ops);
void add_masks(Registry& ops);
void add_reductions(Registry& ops);
void add_scans(Registry& ops);
void add_products(Registry& ops);
void add_norms(Registry& ops);
void add_windows(Registry& ops);
void add_attention(Registry& ops);
void add_losses(Registry& ops);
void add_sorting(Registry& ops);
void add_data_dependent(Registry& ops);
void add_optimizers(Registry& ops);
void add_factories(Registry& ops);
void add_composites(Registry& ops);

/// The parameters that ATen's factories end with.
inline constexpr std::string_view kTensorOptions = "dtype=None, layout=None, device=None, pin_memory=None";

/// For an operator that is made of others.
Value call(Tracer& tracer, std::string_view op, Values arguments);

/// A differentiable copy of `self` in a new storage.
TensorId copy_of(Tracer& tracer, TensorId self, DType dtype, MemoryFormat format);

/// An `out` of another shape takes the sizes and strides of `fresh`, keeps its offset, and grows if it must.
void write_out(Tracer& tracer, TensorId out, const std::function<Layout()>& fresh, Array value);

}  // namespace stridefuzz::engine
