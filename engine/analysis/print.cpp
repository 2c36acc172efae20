#include <fmt/ranges.h>

#include "engine/analysis/analysis.h"

namespace stridefuzz::engine {
namespace {

std::string_view name_of(OutputKind kind) {
  static constexpr std::array<std::string_view, 7> kNames{"non_alias",
                                                          "is_input",
                                                          "alias_of_input",
                                                          "unsafe_view_alias",
                                                          "alias_of_intermediate_save_as_output",
                                                          "alias_of_intermediate",
                                                          "alias_of_intermediate_base_is_user_output"};
  return kNames[static_cast<int>(kind)];
}

std::string describe(const InputMutation& mutation) {
  std::vector<std::string_view> parts;
  if (mutation.data) {
    parts.emplace_back(mutation.in_history             ? "data (MUTATED_OUT_GRAPH)"
                       : mutation.hidden_from_autograd ? "data (MUTATED_IN_GRAPH, hidden from autograd)"
                                                       : "data (MUTATED_IN_GRAPH)");
  }
  if (mutation.metadata) parts.emplace_back("metadata");
  if (mutation.storage) parts.emplace_back("storage (set_)");
  if (mutation.storage_resized) parts.emplace_back("storage size");
  return parts.empty() ? "not mutated" : fmt::format("mutates {}", fmt::join(parts, ", "));
}

std::string describe(const Ref& ref) {
  return fmt::format("{}{} in storage{}{}{}", ref.dtype, ref.layout.simplified(), ref.storage,
                     ref.signs.is_conj ? ", conjugated" : "", ref.signs.is_neg ? ", negated" : "");
}

}  // namespace

std::string print_analysis(const Analysis& analysis, const Block& fn, const Shapes& shapes) {
  const Tracer& tracer = analysis.tracer;
  std::string text = "inputs:\n";
  for (std::size_t i = 0; i < analysis.inputs.size(); ++i) {
    const TensorState& state = tracer[analysis.inputs[i]];
    const InputMutation& mutation = analysis.mutations[i];
    text += fmt::format("  {}: {}\n    {}; counter{} moves by {}\n", fn.names[i],
                        describe(analysis.entry[static_cast<int>(analysis.inputs[i])].ref),
                        describe(mutation), state.counter, tracer.counters[state.counter].version);
    if (mutation.metadata || mutation.storage) text += fmt::format("    ends as {}\n", describe(state.ref));
  }

  text += "outputs:\n";
  for (std::size_t i = 0; i < analysis.outputs.size(); ++i) {
    const TensorId id = analysis.outputs[i];
    const TensorState& state = tracer[id];
    const char* view = state.base == TensorId::None       ? ""
                       : analysis.is_on_entry(state.base) ? "; a view of the caller's base"
                                                          : "; a view of an intermediate";
    text += fmt::format("  {}: {}\n    {}{}; counter{}{}\n", fn.name(fn.returns[i]), describe(state.ref),
                        name_of(analysis.output_kinds[i]), view, state.counter,
                        tracer.requires_grad(id) ? "; requires grad" : "");
  }

  text += "guards, besides the inputs' dtypes, ranks, aliasing and the layouts above:\n";
  for (const Condition& guard : shapes.guards()) text += fmt::format("  {}\n", guard);
  return shapes.guards().empty() ? text + "  none\n" : text;
}

}  // namespace stridefuzz::engine
