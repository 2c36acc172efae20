#include "support/leak_check.h"

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming)
// Defined only under AddressSanitizer.
extern "C" [[gnu::weak]] void __lsan_do_leak_check();

// LLVM's OpenMP runtime loses a block in __kmp_affinity_create_x2apicid_map, when it first maps the caches of
// an Intel CPU. Only the runtime's own tables come from this allocator.
extern "C" const char* __lsan_default_suppressions() { return "leak:___kmp_allocate\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
// NOLINTEND(*-reserved-identifier,*-identifier-naming)

void stridefuzz::check_for_leaks() {
  if (__lsan_do_leak_check != nullptr) __lsan_do_leak_check();
}
