#pragma once

#include "corpus/format/constructs.h"
#include "engine/ops/registry.h"

namespace stridefuzz::engine {

/// The operators that the interpreter traces itself. All others are in the registry.
inline bool is_builtin(std::string_view op) { return runs_helpers(op) || op == "rebind"; }

/// Traces the statements of `fn` or of one helper. Helpers are inlined and loops unrolled. A probe decides
/// each predicate, so a compilation serves the calls that take the same path.
class Interpreter {
 public:
  /// Sees each call of an operator before it is traced.
  using Observer = std::function<void(const Statement&, const Arguments&)>;

  Interpreter(Tracer& tracer, Helpers helpers, const Observer& observer)
      : tracer_(tracer), helpers_(helpers), observer_(observer) {}

  /// Returns its outputs.
  std::vector<TensorId> run_fn(const Block& fn, const std::vector<TensorId>& inputs);

 private:
  Values run_helper(const Value& name, const Values& arguments, const Values& more = {});
  void execute(const Statement& statement);
  Values trace_operator(const Statement& statement);
  Values trace_construct(const Statement& statement);
  Values while_loop(const Values& given);
  /// scan with a `carry`, and vmap without.
  Values over_rows(const Value& helper, Values carry, const Value& rows, const Values& captured);
  bool is_true(const Value& predicate);

  Tracer& tracer_;
  Helpers helpers_;
  const Observer& observer_;
  Values values_;
  bool grad_mode_ = true;  // Around the block.
};

}  // namespace stridefuzz::engine
