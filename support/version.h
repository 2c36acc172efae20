#pragma once

#include <string_view>

namespace stridefuzz {

/// CMake and the Python package read it from here.
inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace stridefuzz
