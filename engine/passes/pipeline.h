#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/ir/module.h"

namespace stridefuzz::engine {

struct Pass {
  std::string name;
  std::function<void(Module&)> run;
  Form needs;
  Form leaves;
  bool required = false;  // Every other pass is an optimization, and may be left out.
};

using Pipeline = std::vector<Pass>;

/// Called with the name of each stage and the module as that stage left it.
using StageObserver = std::function<void(std::string_view stage, const Module&)>;

const Pipeline& standard_pipeline();

/// The standard pipeline less the named optimizations. Throws InputError for any other name.
Pipeline pipeline_without(const std::vector<std::string>& names);

/// Verifies the module after each pass. An error names the pass.
void run_passes(std::span<const Pass> passes, Module& module, const StageObserver& observe);

}  // namespace stridefuzz::engine
