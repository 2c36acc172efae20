#pragma once

#include <string_view>

namespace stridefuzz {

/// CMake reads it from here, and holds pyproject.toml to it.
inline constexpr std::string_view kVersion = "0.2.0";

}  // namespace stridefuzz
