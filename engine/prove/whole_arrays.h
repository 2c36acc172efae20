#pragma once

#include "engine/prove/accesses.h"
#include "engine/prove/semantics.h"
#include "engine/prove/values.h"

namespace stridefuzz::engine {

/// One term for each array and each memory, whatever its sizes. The solver is asked only which accesses are
/// apart. This proves, and never refutes.
class WholeArrays : public Semantics {
 public:
  explicit WholeArrays(Accesses& accesses) : accesses_(accesses) {}

  int input(int storage) override { return values_.add({.kind = Value::Kind::Input, .tag = storage}); }
  int undefined() override { return values_.add({}); }
  int compute(const Node& node, const Node& first, const Operands& operands) override;
  int read(int memory, SymInt bytes, const Node& access, int offsets) override;
  int write(int memory, const Node& access, int array, int offsets) override;

  /// Whether `after` equals `before` wherever that is defined. Of memories, only `within` that access.
  bool refines(ValueId after, ValueId before, std::int64_t within = kNone);

 private:
  /// The latest write with that access, if all later ones are apart from it. Else kNone.
  ValueId uncovered_write(ValueId memory, std::int64_t access);
  ValueId without(ValueId memory, ValueId write);
  ValueId plain_read(ValueId memory, const Node& access, ValueId offsets);
  bool refines_a_memory(ValueId after, ValueId before, std::int64_t within);

  Accesses& accesses_;
  Values values_;
  std::map<std::tuple<ValueId, ValueId, std::int64_t>, bool> refined_;
};

}  // namespace stridefuzz::engine
