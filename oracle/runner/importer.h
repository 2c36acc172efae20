#pragma once

#include "oracle/client/worker.h"
#include "oracle/eager/invalid_code.h"
#include "oracle/targets/options.h"
#include "support/errors.h"

namespace stridefuzz::oracle {

/// The program raises in eager, so there is nothing to keep.
class RejectedByEager : public Refusal {
  using Refusal::Refusal;
};

/// The program calls an operator of its own, which no --library has loaded.
class UnknownOperator : public Refusal {
  using Refusal::Refusal;
};

struct Import {
  Case program;
  std::string invalid;               // Why the program is ill-defined, if it is. The case is then unchecked.
  std::vector<std::string> caveats;  // What the case does not keep, although it agrees on these calls.
  std::vector<std::string> unseen;   // The paths that the program writes or returns, and the case does not.
  InvalidCode invalid_code = InvalidCode::None;  // Behind `invalid`.
};

/// Turns Python programs into cases, each in a process of its own, with the target's Python and libraries.
class Importer {
 public:
  explicit Importer(TargetOptions target) : target_(std::move(target)) {}

  /// Throws InputError for a bad --python. `import` calls it if nobody has.
  void start();

  /// Traces the program, and checks the case against it in eager. Throws Refusal, saying what a case
  /// cannot keep, or InputError if the file is no program at all.
  Import import(const PythonProgram& program, bool inlines_operators = false);
  /// Likewise, but an operator that no library has becomes a helper, made of what its kernel calls.
  Import import_for_running(const PythonProgram& program);

 private:
  TargetOptions target_;
  std::shared_ptr<ForkServer> server_;
};

}  // namespace stridefuzz::oracle
