#pragma once

#include <string_view>

#include "corpus/format/case.h"

namespace stridefuzz {

/// Checks syntax and limits, but not operators, which only the reference knows.
/// Throws InputError with the file, line, column and cause.
Case parse_case(std::string_view text, std::string_view file = "<case>");

/// An argument that mentions no variable, such as "[0, -1]".
Expr parse_constant(std::string_view text);

}  // namespace stridefuzz
