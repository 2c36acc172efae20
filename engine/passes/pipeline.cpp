#include "engine/passes/pipeline.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/functionalize/functionalize.h"
#include "engine/passes/passes.h"
#include "support/errors.h"

namespace stridefuzz::engine {

const Pipeline& standard_pipeline() {
  using enum Form;
  static const Pipeline pipeline{
      {"functionalize", functionalize, Mutating, Functional, true},
      {"fold-constants", fold_constants, Functional, Functional},
      {"remove-no-ops", remove_no_ops, Functional, Functional},
      {"merge-common-subexpressions", merge_common_subexpressions, Functional, Functional},
      {"remove-dead-nodes", remove_dead_nodes, Functional, Functional},
      {"reinplace", reinplace, Functional, Placed},
      {"schedule", schedule, Placed, Scheduled, true},
      {"fuse", fuse, Scheduled, Scheduled},
      {"remove-dead-stores", remove_dead_stores, Scheduled, Scheduled},
      {"reuse-buffers", reuse_buffers, Scheduled, Scheduled},
  };
  return pipeline;
}

Pipeline pipeline_without(const std::vector<std::string>& names) {
  std::vector<std::string> optional;
  Pipeline pipeline;
  for (const Pass& pass : standard_pipeline()) {
    if (!pass.required) optional.push_back(pass.name);
    if (pass.required || std::ranges::count(names, pass.name) == 0) pipeline.push_back(pass);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(optional, name) > 0) continue;
    throw InputError("'{}' is not a pass that can be left out; those are {}", name,
                     fmt::join(optional, ", "));
  }
  return pipeline;
}

void run_passes(std::span<const Pass> passes, Module& module, const StageObserver& observe) {
  for (const Pass& pass : passes) {
    try {
      // A functional graph is also a placed one, in which every write copies.
      const bool placed_enough = pass.needs == Form::Placed && module.form == Form::Functional;
      if (module.form != pass.needs && !placed_enough) throw Error("it needs the program in another form");
      pass.run(module);
      module.form = pass.leaves;
      verify(module);
    } catch (const Refusal&) {
      throw;
    } catch (const std::exception& error) {
      throw Error("pass {}: {}", pass.name, error.what());
    }
    if (observe) observe(pass.name, module);
  }
}

}  // namespace stridefuzz::engine
