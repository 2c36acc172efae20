// Linked into each plugin, whose code calls this at every branch. Both g++ and Clang can do that.

#include <cstdint>

#include "engine/passes/plugin.h"

extern "C" {
[[gnu::visibility("default")]] unsigned char stridefuzz_plugin_counters[stridefuzz::engine::kPluginCounters];

// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming)
[[gnu::visibility("hidden")]] void __sanitizer_cov_trace_pc() {
  // The distance is the same wherever the library is loaded.
  const std::uintptr_t place = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)) -
                               reinterpret_cast<std::uintptr_t>(stridefuzz_plugin_counters);
  stridefuzz_plugin_counters[(place * 0x9e3779b97f4a7c15 >> 32) % sizeof stridefuzz_plugin_counters] = 1;
}
}
