#pragma once

#include "fuzzers/generate/policy.h"
#include "fuzzers/generate/random.h"
#include "oracle/runner/runner.h"

namespace stridefuzz::fuzzers {

struct WrittenProgram {
  oracle::PythonProgram program;
  bool needs_code = false;  // Otherwise it is about Dynamo.
};

/// Gets programs from stridefuzz/_generate/, in the target's Python.
class PythonWriter {
 public:
  PythonWriter(const oracle::TargetOptions& target, const Policy& policy)
      : helper_(target), backends_weight_(policy.profile.backends_weight) {}

  /// Empty if eager has died of a rehearsal.
  std::optional<WrittenProgram> write(Random& random);

 private:
  oracle::PythonHelper helper_;
  double backends_weight_;
};

}  // namespace stridefuzz::fuzzers
