#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// What follows "torch:" in the target's name.
std::string backend_of(const TargetOptions& options);

/// Python statements that set torch.compile up as the worker does, and define `compiled`.
std::string define_compiled(const TargetOptions& options, const Case& program, const Reference& reference);
std::string compile_a_program(const TargetOptions& options);

/// Python statements that load FILE.py:NAME or module:NAME into `variable`, as the worker does.
std::string load_named(std::string_view variable, const std::string& spec);

}  // namespace stridefuzz::oracle
