#pragma once

namespace stridefuzz {

/// Under AddressSanitizer, ends the process with a report if memory has leaked. It does nothing otherwise.
void check_for_leaks();

}  // namespace stridefuzz
