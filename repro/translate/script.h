#pragma once

#include <string>

#include "corpus/format/case.h"

// What all exported Python scripts share.
namespace stridefuzz::repro {

/// The case's notes as comments, and what keeps exit status 1 for the bug.
std::string script_preamble(const Case& program);

/// `statements` as the block that runs when the file is run, and not when it is loaded as a program.
std::string main_block(std::string_view statements);

}  // namespace stridefuzz::repro
