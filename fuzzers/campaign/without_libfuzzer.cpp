#include "fuzzers/campaign/worker.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {

bool has_libfuzzer() { return false; }

void run_libfuzzer(Worker& /*worker*/, const std::function<void()>& /*finish*/) {
  throw EnvironmentError("this build has no libFuzzer");
}

}  // namespace stridefuzz::fuzzers
