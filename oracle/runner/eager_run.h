#pragma once

#include "oracle/observe/observation.h"
#include "oracle/signature/traits.h"
#include "oracle/validity/rehearsal.h"

// Runs of a case in eager alone, for those who reduce, group or export it. They happen in the caller's own
// process, which must be a supervised one: if eager crashes, its successor finds that case invalid.
namespace stridefuzz::oracle {

struct EagerRun {
  Reference reference;
  Traits traits;
};

EagerRun run_in_eager(const Case& program);

/// A variable of `fn`, as it is when it is made. It has neither if eager stops before that.
struct Variable {
  std::optional<TensorInfo> tensor;
  std::optional<std::int64_t> integer;
};

/// For each call, the variables of `fn`, of which the first are its arguments.
std::vector<std::vector<Variable>> run_for_variables(const Case& program);

}  // namespace stridefuzz::oracle
