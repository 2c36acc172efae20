#pragma once

#include <cstddef>

#include "engine/ir/module.h"
#include "engine/passes/rewrite.h"

// What a pass in a shared library includes. examples/engine-pass is one.
namespace stridefuzz::engine {

/// It goes up whenever these headers change in a way that a built plugin would notice.
inline constexpr int kPluginInterface = 2;

struct Plugin {
  int interface;
  const char* after;
  void (*run)(Module&);
};

/// The size of the coverage map in a plugin that stridefuzz_add_pass has built.
inline constexpr std::size_t kPluginCounters = 1024;

}  // namespace stridefuzz::engine

/// Makes `void function(Module&)` the library's pass. It runs after the standard pass that `after` names,
/// and must leave the module in the form in which it finds it.
#define STRIDEFUZZ_PASS(function, after)                                                         \
  extern "C" [[gnu::visibility("default")]] const stridefuzz::engine::Plugin stridefuzz_plugin { \
    stridefuzz::engine::kPluginInterface, after, function                                        \
  }
