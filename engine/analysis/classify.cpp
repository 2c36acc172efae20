#include <algorithm>
#include <map>
#include <set>

#include "engine/analysis/analysis.h"

namespace stridefuzz::engine {
namespace {

InputMutation mutation_of(const Analysis& analysis, TensorId input) {
  const Ref& before = analysis.entry[static_cast<int>(input)].ref;
  const Ref& after = analysis.tracer[input].ref;
  const Writes& writes = analysis.tracer.writes[before.storage];
  return {
      .data = writes.any,
      .hidden_from_autograd = writes.any && !writes.counted,
      .in_history = writes.in_grad_mode,
      .metadata = !identical(before.layout, after.layout),  // Changes that cancel out are none.
      .storage = before.storage != after.storage,
      .storage_resized =
          !identical(analysis.tracer.bytes_of(before.storage), analysis.expected_facts[before.storage]),
  };
}

}  // namespace

void classify(Analysis& analysis) {
  const Tracer& tracer = analysis.tracer;
  for (const TensorId input : analysis.inputs) analysis.mutations.push_back(mutation_of(analysis, input));

  const std::set<TensorId> returned(analysis.outputs.begin(), analysis.outputs.end());
  std::map<int, int> plain_outputs_on;  // By storage, leaving out multi-output views.
  std::set<int> differentiable_storages;
  for (const TensorId id : returned) {
    if (tracer[id].origin != ViewOrigin::MultiOutput) ++plain_outputs_on[tracer[id].ref.storage];
    if (tracer.requires_grad(id)) differentiable_storages.insert(tracer[id].ref.storage);
  }

  std::set<TensorId> saved_bases;
  const auto kind_of = [&](TensorId id) {
    using enum OutputKind;
    const TensorState& output = tracer[id];
    const bool differentiable = tracer.requires_grad(id);
    if (analysis.is_on_entry(id)) return IsInput;
    if (differentiable && output.origin == ViewOrigin::MultiOutput) return NonAlias;
    // By storage and not by `_base`: a view taken while set_ had moved an input aliases no input.
    if (tracer.graph.storages[output.ref.storage].is_input)
      return output.was_rebound ? NonAlias : AliasOfInput;
    if (!differentiable)
      return differentiable_storages.contains(output.ref.storage) ? AliasOfIntermediateBaseIsUserOutput
                                                                  : NonAlias;
    if (output.base == TensorId::None || analysis.is_on_entry(output.base)) return NonAlias;
    if (returned.contains(output.base)) return AliasOfIntermediateBaseIsUserOutput;
    if (plain_outputs_on[output.ref.storage] == 1) return UnsafeViewAlias;
    return saved_bases.insert(output.base).second ? AliasOfIntermediateSaveAsOutput : AliasOfIntermediate;
  };
  for (const TensorId output : analysis.outputs) analysis.output_kinds.push_back(kind_of(output));
}

}  // namespace stridefuzz::engine
