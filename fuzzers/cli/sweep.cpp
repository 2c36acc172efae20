#include <thread>

#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "fuzzers/generate/policy.h"
#include "fuzzers/sweep/sweep.h"
#include "support/errors.h"

namespace stridefuzz::cli {

int sweep(const Flags& flags) {
  fuzzers::SweepOptions options{
      .target = flags.target(),
      .operators = fuzzers::operators_to_sweep(),
      .seed = flags.seed.value_or(1),
      .jobs = flags.jobs.value_or(static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U))),
      .out = flags.campaign.out};
  options.target.name = oracle::kTargetForSweeps;
  const fuzzers::Policy filter(options.target, flags.campaign.filter);
  std::erase_if(options.operators, [&](const std::string& op) { return !filter.allows(op); });
  if (options.operators.empty()) throw InputError("none of those operators writes or views");

  fmt::print(stderr, "Sweeping {} overloads. Findings go to {}.\n", options.operators.size(),
             options.out.string());
  Progress progress;
  options.on_progress = [&](std::size_t done) { progress.set_counts(fmt::format("{} overloads", done)); };
  const auto [summary, unreached, is_complete] = fuzzers::run_sweep(options);

  progress.clear();

  std::string listing;
  Json json{{"target", options.target.name},
            {"seed", options.seed},
            {"called", summary.cases() - unreached.size()},
            {"interrupted", !is_complete},
            {"unreached", Json::array()}};
  for (const fuzzers::Swept& swept : unreached) {
    listing += fmt::format("{}: {:.200}\n", swept.op, swept.reason);
    json["unreached"].push_back({{"operator", swept.op}, {"reason", swept.reason}});
  }
  write_file(options.out / "unreached.txt", listing);
  fmt::print(flags.json ? stderr : stdout,
             "{} overloads got a valid call. {} lists the other {}, each with the reason.\n",
             summary.cases() - unreached.size(), (options.out / "unreached.txt").string(), unreached.size());
  print_summary(flags, summary, options.out, json);
  if (!is_complete && summary.findings.empty())
    throw EnvironmentError("interrupted after {} of {} overloads", summary.cases(), options.operators.size());
  if (summary.checked() == 0) throw InputError("nothing was checked: no overload got a valid call");
  return summary.findings.empty() ? 0 : 1;
}

}  // namespace stridefuzz::cli
