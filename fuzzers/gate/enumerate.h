#pragma once

#include <functional>

#include "corpus/format/case.h"

namespace stridefuzz::fuzzers {

/// The statements that programs are enumerated from. x and y stand for any variables so far.
const std::vector<std::string>& enumerated_statements();

/// Visits each program of exactly `statements` statements over two inputs, until `visit` returns false. Each
/// comes with 0, 1 and 3 rows, and with inputs that are separate, one object, and overlapping.
void enumerate_cases(int statements, const std::function<bool(Case)>& visit);

std::size_t count_enumerated_cases(int statements);

}  // namespace stridefuzz::fuzzers
