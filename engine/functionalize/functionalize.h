#pragma once

#include "engine/ir/module.h"

namespace stridefuzz::engine {

/// Makes each storage one SSA value. Analysis has already reduced every tensor to a layout over a
/// storage, so a write is a scatter, aliased inputs are one argument, and no view is ever inverted.
void functionalize(Module& module);

}  // namespace stridefuzz::engine
