// One form for every operator: a harvested call keeps its other arguments, and gets live tensors.

#include <algorithm>

#include "corpus/format/edit.h"
#include "fuzzers/generate/inputs.h"
#include "fuzzers/generate/recipes.h"
#include "oracle/eager/schema.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

/// With the same sizes and dtype: as it is, just written, computed, or computed in another order of dims.
Var disturbed(ProgramBuilder& b, Var x) {
  switch (b.random.index(8)) {
    case 0:
    case 1: b.any(Write, b.random.chance(0.5) ? x : b.any(View, x)); return x;
    case 2: return b.op("mul.Tensor", {x, 2});
    case 3: return b.op("transpose.int", {b.op("contiguous", {b.op("transpose.int", {x, 0, -1})}), 0, -1});
    default: return x;
  }
}

/// Integers are mostly indices, and keep the harvested values. With `keeps_values` all do, in live layouts.
std::vector<Var> operands_for(ProgramBuilder& b, const Block& literals, bool keeps_values) {
  const InputKinds kinds = input_kinds_of(literals);
  std::vector<Var> taken;
  std::vector<Var> operands;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const std::optional<Var> live = b.tensor_where([&](Var x) {
      return b[x].dtype == kinds[i].dtype && b[x].sizes == kinds[i].sizes &&
             std::ranges::count(taken, x) == 0;
    });
    if (live) taken.push_back(*live);
    if (live && !keeps_values && (i == 0 || kinds[i].dtype > DType::Int64)) {
      operands.push_back(disturbed(b, *live));
      continue;
    }
    const Var constant = b.op("tensor", literals.statements[i].arguments);
    const bool is_copied = live && b.change(*live, "copy_", {*live, constant});
    operands.push_back(is_copied ? *live : constant);
  }
  return operands;
}

}  // namespace

std::optional<std::vector<Var>> add_statements(ProgramBuilder& b, const Block& fn,
                                               std::vector<Var> variables) {
  for (Statement statement : fn.statements) {
    map_uses(statement, [&](Var var) { return variables[index_of(var)]; });
    statement.position = {};
    statement.scope.no_grad = b.has_gradients() && !oracle::find_schema(statement.op)->is_pure();
    const std::size_t named = statement.results.size();
    const std::optional<std::vector<Var>> results = b.add(std::move(statement), named > 0);
    if (!results || (named > 0 && results->size() != named)) return std::nullopt;
    variables.insert(variables.end(), results->begin(),
                     results->begin() + static_cast<std::ptrdiff_t>(named));
  }
  return variables;
}

void add_harvested_call(ProgramBuilder& b, const oracle::HarvestedCall& call) {
  const Block& fn = call.program.fn;
  // The usual values are too large for a chain such as attention, whose softmax would then hide all but one
  // key.
  for (const bool keeps_values : {fn.statements.size() > 1 && b.random.chance(0.5), true}) {
    const std::vector<Var> operands = operands_for(b, call.program.calls[0], keeps_values);
    if (operands.size() != fn.parameters) return;
    const std::optional<std::vector<Var>> variables = add_statements(b, fn, operands);
    if (!variables) continue;

    for (std::size_t i = fn.parameters; i < variables->size(); ++i) {
      const Var result = (*variables)[i];
      if (std::ranges::count(fn.returns, static_cast<Var>(i)) == 0 || !b.is_tensor(result)) {
        b.hide(result);
        continue;
      }
      if (b.random.chance(0.25)) b.any(Write, b.random.chance(0.5) ? result : b.any(View, result));
      b.observe({b.random.chance(0.7) ? result : b.any(b.random.one_of({View, Compute}), result)});
    }
    if (!operands.empty() && b.random.chance(0.3)) b.any(Write, b.random.pick(operands));
    return;
  }
}

}  // namespace stridefuzz::fuzzers
