#include "engine/analysis/analysis.h"

#include <algorithm>

#include "engine/analysis/interpreter.h"
#include "support/text.h"

namespace stridefuzz::engine {
namespace {

std::uint64_t feature(std::uint64_t subject, std::initializer_list<bool> traits) {
  for (const bool trait : traits) subject = subject * 2 + (trait ? 1 : 0);
  return subject * 0x9e3779b97f4a7c15 >> 32;
}

bool looks_empty(const Ref& ref) { return std::ranges::count(ref.shape(), 0, &SymInt::hint) > 0; }

/// Eager frees a leaf's accumulator with the last history that holds it, and makes the next one with the
/// leaf's shape at that time. Only a gradient of the leaf's final shape is well defined, so each accumulator
/// is given that shape.
void give_accumulators_final_shapes(Tracer& tracer) {
  for (const TensorState& leaf : tracer.tensors) {
    if (leaf.accumulator == kNone) continue;
    Shape& shape = tracer.history[leaf.accumulator].slots[0].shape;
    Shape padded = shape;
    while (std::ssize(padded) < leaf.ref.rank()) padded.insert(padded.begin(), 1);
    if (!equal(padded, leaf.ref.shape())) shape = leaf.ref.shape();
  }
}

}  // namespace

std::vector<TensorId> Analysis::visible_tensors() const {
  std::vector<TensorId> visible;
  for (std::size_t i = 0; i < entry.size(); ++i) visible.push_back(static_cast<TensorId>(i));
  for (const TensorId output : outputs) {
    visible.push_back(output);
    if (tracer[output].base != TensorId::None) visible.push_back(tracer[output].base);
  }
  std::ranges::sort(visible);
  visible.erase(std::ranges::unique(visible).begin(), visible.end());
  return visible;
}

bool has_operator(std::string_view op) {
  return (is_builtin(op) && op != "func_grad") || registry().ops().contains(op);
}

Analysis analyze(const Block& fn, const Signature& signature, bool dynamic, Shapes& shapes,
                 const Measurer& measurer) {
  Analysis analysis;
  Tracer& tracer = analysis.tracer;
  analysis.expected_facts = bind_inputs(signature, fn.names, dynamic, shapes, tracer);
  analysis.entry.assign(tracer.tensors.begin(), tracer.tensors.end());
  for (const int index : signature.arguments) analysis.inputs.push_back(static_cast<TensorId>(index));

  std::vector<int> arguments_on(tracer.graph.storages.size());
  for (const TensorId input : analysis.inputs) ++arguments_on[tracer[input].ref.storage];
  const auto is_shared = [&](const Ref& ref) {
    return ref.storage < std::ssize(arguments_on) && arguments_on[ref.storage] > 1;
  };
  const Interpreter::Observer note_feature = [&](const Statement& statement, const Arguments& args) {
    const Value* self = args.find("self");
    if (self == nullptr || !self->is_tensor()) return;
    const TensorState& state = tracer[self->tensor()];
    analysis.features.push_back(feature(
        stable_hash(statement.name()), {state.base != TensorId::None, is_shared(state.ref), state.was_rebound,
                                        looks_empty(state.ref), tracer.requires_grad(self->tensor())}));
  };
  tracer.measure = [&](const Ref& element, bool as_constant) {
    return measurer(analysis, element, as_constant);
  };
  analysis.outputs = Interpreter(tracer, fn.helpers, note_feature).run_fn(fn, analysis.inputs);
  tracer.measure = nullptr;
  give_accumulators_final_shapes(tracer);
  tracer.writes.resize(tracer.graph.storages.size());
  classify(analysis);

  for (std::size_t i = 0; i < analysis.inputs.size(); ++i) {
    const InputMutation& mutation = analysis.mutations[i];
    const Ref& ref = analysis.entry[signature.arguments[i]].ref;
    analysis.features.push_back(
        feature(1, {mutation.data, mutation.hidden_from_autograd, mutation.in_history, mutation.metadata,
                    mutation.storage, mutation.storage_resized, is_shared(ref), looks_empty(ref), dynamic}));
  }
  for (std::size_t i = 0; i < analysis.outputs.size(); ++i) {
    const TensorState& output = tracer[analysis.outputs[i]];
    const bool left_its_base = output.base != TensorId::None && tracer[output.base].was_rebound;
    analysis.features.push_back(
        feature(100 + static_cast<int>(analysis.output_kinds[i]),
                {tracer.writes[output.ref.storage].any, output.was_rebound, left_its_base,
                 is_shared(output.ref), looks_empty(output.ref), dynamic}));
  }
  return analysis;
}

}  // namespace stridefuzz::engine
