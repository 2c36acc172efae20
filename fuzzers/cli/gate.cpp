#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "fuzzers/gate/reports.h"
#include "support/errors.h"

namespace stridefuzz::cli {

int gate(const Flags& flags) {
  fuzzers::CampaignOptions options = flags.campaign;
  fuzzers::GateReport::remove_from(options.out);
  oracle::describe(options.target);
  if (!options.target.is_gate())
    throw InputError(
        "say what is gated: --pass NAME, PLUGIN.so, FILE.py:NAME or module:NAME, or --baseline-python EXE");
  options.seconds = flags.seconds.value_or(600);
  options.seed = seed_of(flags);
  const std::shared_ptr<void> shared = oracle::describe(options.target).share();
  options.seeds = users_seeds(flags);
  Progress progress;
  options.on_progress = std::ref(progress);

  const fuzzers::GateResult result = fuzzers::run_gate(options);
  const fuzzers::GateReport report(result, options, flags.min_fired);
  report.write(options.out, flags.diff.empty() ? "" : read_file(flags.diff));
  progress.clear();
  fmt::print(flags.json || report.exit_status() == 3 ? stderr : stdout, "{}", report.text());
  if (flags.json) fmt::print("{}\n", dump(report.json()));
  return report.exit_status();
}

}  // namespace stridefuzz::cli
