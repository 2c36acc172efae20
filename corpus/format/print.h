#pragma once

#include <string>

#include "corpus/format/case.h"

namespace stridefuzz {

/// parse_case(print_case(c)) == c.
std::string print_case(const Case& program);

/// As it stands in a case, with the empty line before it.
std::string print_call(const Block& call);

/// One line, without its `with`.
std::string print_statement(const Statement& statement, const Block& block);
std::string print_expr(const Expr& expr, const Block& block);

/// The shortest text that reads back as `value`, and never as an integer.
std::string print_float(double value);

}  // namespace stridefuzz
