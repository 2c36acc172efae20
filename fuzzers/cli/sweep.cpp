#include <thread>

#include "fuzzers/cli/commands.h"
#include "fuzzers/generate/policy.h"
#include "fuzzers/sweep/sweep.h"
#include "support/errors.h"
#include "support/process.h"

namespace stridefuzz::cli {

int sweep(const Flags& flags) {
  fuzzers::SweepOptions options{
      .target = flags.target(),
      .operators = fuzzers::operators_to_sweep(),
      .seed = flags.seed.value_or(1),
      .jobs = flags.jobs.value_or(static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U))),
      .out = flags.campaign.out};
  options.target.name = "schema";
  const fuzzers::Policy filter(options.target, flags.campaign.filter);
  std::erase_if(options.operators, [&](const std::string& op) { return !filter.allows(op); });
  if (options.operators.empty()) throw InputError("none of those operators writes or views");

  fmt::print(stderr, "Sweeping {} overloads. Findings go to {}.\n", options.operators.size(),
             options.out.string());
  options.on_progress = [start = now_seconds(), next = 10.0](std::size_t done) mutable {
    if (now_seconds() - start < next) return;
    fmt::print(stderr, "[{:.0f} s] {} overloads\n", now_seconds() - start, done);
    next = now_seconds() - start + 10;
  };
  const auto [summary, unreached] = fuzzers::run_sweep(options);

  std::string listing;
  Json json = repro::report_json(summary);
  json.update({{"target", "schema"},
               {"seed", options.seed},
               {"called", summary.cases() - unreached.size()},
               {"unreached", Json::array()}});
  for (const fuzzers::Swept& swept : unreached) {
    listing += fmt::format("{}: {:.200}\n", swept.op, swept.reason);
    json["unreached"].push_back({{"operator", swept.op}, {"reason", swept.reason}});
  }
  write_file(options.out / "unreached.txt", listing);
  fmt::print(flags.json ? stderr : stdout,
             "{}{} overloads got a valid call. {} lists the other {}, each with the reason.\n",
             repro::report_text(summary, true), summary.cases() - unreached.size(),
             (options.out / "unreached.txt").string(), unreached.size());
  if (flags.json) fmt::print("{}\n", dump(json));
  if (summary.checked() == 0) throw InputError("nothing was checked: no overload got a valid call");
  return summary.findings.empty() ? 0 : 1;
}

}  // namespace stridefuzz::cli
