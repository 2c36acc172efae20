#pragma once

#include <string_view>

// What the user must hear once, however many of a command's processes find it out.
namespace stridefuzz {

/// Before anything is forked. Until then, `warn_once` is silent.
void open_warnings();

/// Writes a line to the command's stderr, unless one of its processes has written the same.
void warn_once(std::string_view text);

}  // namespace stridefuzz
