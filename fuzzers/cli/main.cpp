#include <algorithm>
#include <cstdio>

#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "support/errors.h"
#include "support/process.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace stridefuzz;
  try {
    if (const std::optional<int> status = fuzzers::run_as_merger(argc, argv)) return *status;
    const Subreaper subreaper;
    const int status = cli::run_command_line(argc, argv);
    if (std::fflush(stdout) != 0) throw EnvironmentError("cannot write to stdout");
    return status;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s %s\n", cli::in_red(stderr, "stridefuzz:").c_str(), error.what());
    const bool is_the_users =
        dynamic_cast<const InputError*>(&error) != nullptr || dynamic_cast<const Refusal*>(&error) != nullptr;
    if (std::count(argv, argv + argc, std::string_view("--bisect")) > 0)
      return is_the_users ? cli::kBisectAbort : cli::kBisectSkip;
    return is_the_users ? 2 : 3;
  }
}
