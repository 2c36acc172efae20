#pragma once

#include <string>

#include "oracle/checks/verdict.h"
#include "oracle/eager/elements.h"

// What all exported Python scripts share.
namespace stridefuzz::repro {

/// The case's notes as comments, and what keeps exit status 1 for the bug.
std::string script_preamble(const Case& program);

/// `statements` as the block that runs when the file is run, and not when it is loaded as a program.
std::string main_block(std::string_view statements);

/// How templates/observer.py is to compare a program with eager. All of it is Python.
struct Observer {
  std::string compile;  // Statements that define `compiled`.
  std::string context;  // For its calls, or "".
  std::string wanted;   // The arguments of `Wanted`.
  std::string load;     // The program's globals, and its calls.
  bool with_caches = false;
};
std::string main_block(const Observer& observer);

/// Each line that is not empty, one level further in.
std::string indented(std::string_view statements);

/// The type that the worker named for the exception, or "". A script looks for it in its own traceback.
std::string exception_type_of(const oracle::Mismatch& failure);

/// One pair of numbers that covers the bound of every element, so that rounding alone never fails a script.
struct ScriptTolerance {
  double relative = 0;
  double absolute = 0;

  void cover(const oracle::Elements& elements);
};

}  // namespace stridefuzz::repro
