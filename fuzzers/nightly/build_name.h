#pragma once

#include <string>

namespace stridefuzz::fuzzers {

/// The version and a hash of the sources, such as "0.2.0+3fa9c1d27b04". Two programs with one name speak one
/// protocol, even if they were built between releases.
std::string build_name();

}  // namespace stridefuzz::fuzzers
