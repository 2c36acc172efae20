#pragma once

#include <string>

#include "corpus/format/case.h"

namespace stridefuzz::oracle {

/// A file that defines `fn` and `calls`, and perhaps `DYNAMIC` and `after`.
struct PythonProgram {
  std::string source;
  std::string file = "<case>";

  /// Another way to call it.
  struct Variation {
    std::string description;
    std::string code;  // It runs after the source.
  } variation;

  /// The file of one that a hunt has written.
  static constexpr const char* kGenerated = "<generated>";
  bool is_generated() const { return file == kGenerated; }
};

/// Whether its program has a `CALLER`, which puts the state in place, enters the context, and calls `fn`.
bool needs_a_caller(const Case& program);

/// The case as a person would write it, from `import torch` on. Its operators must have been checked.
std::string print_python(const Case& program, const std::string& device = "cpu");

}  // namespace stridefuzz::oracle
