#pragma once

#include <string>

// A state or a queue may be a stranger's, and Python in it is code. It runs unasked only if this user's
// stridefuzz has put it there, of which the user's cache keeps a copy.
namespace stridefuzz::repro {

void remember_as_own(const std::string& source);
bool is_own(const std::string& source);

}  // namespace stridefuzz::repro
