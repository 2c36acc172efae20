#pragma once

#include <string>
#include <vector>

#include "engine/analysis/signature.h"

namespace stridefuzz::engine {

/// What `fn` does to one input, in AOTAutograd's terms.
struct InputMutation {
  bool data = false;
  bool hidden_from_autograd = false;  // No write to its data moved a counter.
  bool in_history = false;            // A write to its data must be differentiated.
  bool metadata = false;
  bool storage = false;  // set_
  bool storage_resized = false;
};

/// AOTAutograd's OutputType. The runtime rebuilds every kind the same way, from its final layout.
enum class OutputKind : std::uint8_t {
  NonAlias,
  IsInput,
  AliasOfInput,
  UnsafeViewAlias,
  AliasOfIntermediateSaveAsOutput,
  AliasOfIntermediate,
  AliasOfIntermediateBaseIsUserOutput,
};

struct Analysis {
  Tracer tracer;                   // Every object as `fn` leaves it, and the mutating graph.
  std::vector<TensorState> entry;  // The signature's tensors as `fn` found them.
  Shape expected_facts;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  std::vector<InputMutation> mutations;
  std::vector<OutputKind> output_kinds;
  /// Coverage features: a hash of how each statement, input and output was aliased.
  std::vector<std::uint64_t> features;

  bool is_on_entry(TensorId id) const { return static_cast<std::size_t>(id) < entry.size(); }
  /// The objects that the caller holds or gets, bases included, in ascending order.
  std::vector<TensorId> visible_tensors() const;
};

/// Implements Tracer::measure. `so_far` is the analysis up to the statement that asks.
using Measurer = std::function<SymInt(const Analysis& so_far, const Ref& element, bool as_constant)>;

/// Whether `analyze` knows an operator or a built-in.
bool has_operator(std::string_view op);

/// Interprets `fn` over symbolic layouts. Throws Refusal for an operator that the engine lacks.
Analysis analyze(const Block& fn, const Signature& signature, bool dynamic, Shapes& shapes,
                 const Measurer& measurer);

/// Fills in `mutations` and `output_kinds`.
void classify(Analysis& analysis);

std::string print_analysis(const Analysis& analysis, const Block& fn, const Shapes& shapes);

}  // namespace stridefuzz::engine
