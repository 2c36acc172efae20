#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/campaign/worker.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {

bool has_libfuzzer() { return false; }

std::optional<int> run_as_merger(int /*argc*/, char** /*argv*/) { return std::nullopt; }

void run_libfuzzer(Worker& /*worker*/, const std::function<void()>& /*finish*/) {
  throw EnvironmentError("this build has no libFuzzer");
}

}  // namespace stridefuzz::fuzzers
