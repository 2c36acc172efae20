#include "oracle/validity/features.h"

#include <algorithm>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"

namespace stridefuzz::oracle {
namespace {

/// The feature for `value`, where that for `first_value` is `first`. There is none for an earlier value.
template <typename Enum>
void add_one_of(Features& features, Enum value, Enum first_value, Feature first) {
  if (value >= first_value)
    features.add(static_cast<Feature>(static_cast<int>(first) + static_cast<int>(value) -
                                      static_cast<int>(first_value)));
}

void add_features_of(const Statement& statement, Features& features) {
  using enum Feature;
  features.add(NoGrad, statement.scope.no_grad);
  features.add(PreservedVersion, !statement.scope.preserved.empty());
  features.add(GraphBreak, statement.graph_break);
  add_one_of(features, wrapper_of(statement), Wrapper::Module, Module);
  constexpr auto kByOperator =
      std::to_array<std::pair<std::string_view, Feature>>({{"cond", Cond},
                                                           {"while_loop", WhileLoop},
                                                           {"scan", Scan},
                                                           {"vmap", Vmap},
                                                           {"func_grad", FuncGrad},
                                                           {"record_grad", AutogradFunction},
                                                           {"register_hook", Hook},
                                                           {"retain_grad", RetainGrad},
                                                           {"rebind", ReboundState}});
  for (const auto& [op, feature] : kByOperator) features.add(feature, statement.op == op);
}

}  // namespace

Features written_features(const Case& program) {
  using enum Feature;
  Features features;
  const Block& fn = program.fn;
  const auto spare = std::ranges::count(program.calls, true, &Block::is_spare);
  features.add(Dynamic, program.dynamic);
  features.add(RepeatedCalls, std::ssize(program.calls) - spare > 1);
  features.add(SpareCalls, spare > 0);
  features.add(StepsAfterCall, program.after.has_value());
  features.add(Helper, !fn.helpers.empty());
  features.add(KeptState, std::ranges::any_of(program.calls, keeps_state));
  features.add(InductorOptions, !program.options.empty());
  features.add(WarmCache, program.warm_cache);
  add_one_of(features, program.symbols, Symbols::Automatic, AutomaticDynamic);
  add_one_of(features, fn.context, Context::NoGrad, UnderNoGrad);
  for (const Passing passing : fn.passing) add_one_of(features, passing, Passing::Number, NumberArgument);
  for (const Block* block : functions_of(program)) {
    for (const Statement& statement : block->statements) add_features_of(statement, features);
  }
  return features;
}

}  // namespace stridefuzz::oracle
