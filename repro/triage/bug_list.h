#pragma once

#include <string>

namespace stridefuzz::repro {

/// The bugs that hunts have found, as the Markdown tables of docs/bugs.md: one for each compiler, and worst
/// first.
std::string bug_list();

}  // namespace stridefuzz::repro
