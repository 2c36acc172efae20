#pragma once

#include "oracle/targets/python_worker.h"
#include "support/errors.h"

namespace stridefuzz::repro {

/// The program raises in eager, so there is nothing to keep.
class RejectedByEager : public Refusal {
  using Refusal::Refusal;
};

struct Import {
  Case program;
  oracle::Reference reference;       // Invalid if the program is ill-defined; the case is then unchecked.
  std::vector<std::string> caveats;  // What the case does not keep, although it agrees on these calls.
};

/// Traces the program, and checks the case against it in eager. Throws Refusal, saying what a case
/// cannot keep, or InputError if the file is no program at all.
Import import_program(const oracle::PythonProgram& program, oracle::PythonWorker& worker);

}  // namespace stridefuzz::repro
