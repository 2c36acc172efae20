// An ordinary libFuzzer program for the target STRIDEFUZZ_TARGET. A mismatch aborts, and the input
// that libFuzzer then saves is a case file.
#include <fmt/format.h>

#include <cstdlib>

#include "fuzzers/campaign/libfuzzer/hooks.h"
#include "oracle/targets/registry.h"

namespace {

using namespace stridefuzz;

const oracle::TargetOptions& options() {
  static const oracle::TargetOptions chosen{.name = STRIDEFUZZ_TARGET};
  return chosen;
}

int test_one(const std::uint8_t* data, std::size_t size) {
  static const std::unique_ptr<oracle::Target> target = oracle::make_target(options());
  const Case* program = fuzzers::case_in({reinterpret_cast<const char*>(data), size});
  if (program == nullptr) return -1;
  const oracle::Verdict verdict = oracle::check_case(*target, *program);
  fuzzers::report_feedback(verdict.feedback);
  if (!verdict.failed()) return 0;
  fmt::print(stderr, "{}: {}\n", verdict.worst().kind, verdict.worst().message);
  std::abort();
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): to libFuzzer it is a crash.
  fuzzers::set_mutator(fuzzers::Policy(options()));
  return LLVMFuzzerRunDriver(&argc, &argv, test_one);
}
