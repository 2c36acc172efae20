#include <iostream>
#include <iterator>
#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "fuzzers/nightly/night.h"
#include "fuzzers/nightly/report.h"
#include "support/errors.h"
#include "support/process.h"

namespace stridefuzz::cli {
namespace {

std::vector<oracle::TargetOptions> targets_of(const Flags& flags) {
  std::vector<std::string> names = flags.targets;
  if (names.empty() && flags.target().is_gate()) names = {flags.target().name};
  if (names.empty()) {
    names = oracle::targets_for_a_night();
    if (flags.target().device == "cpu" && has_triton(flags.pythons.empty() ? "" : flags.pythons.front()))
      names.emplace_back(oracle::kTargetWithTriton);
  }
  std::vector<oracle::TargetOptions> targets;
  for (const std::string& name : names) {
    // --device and --python are only for those that can take them.
    oracle::TargetOptions& target = targets.emplace_back(flags.target().named(name));
    target.device = "cpu";
    if (!oracle::describe(target).runs_in_python) continue;
    target.device = flags.target().device;
    if (!flags.pythons.empty()) target.python = flags.pythons.front();
  }
  return targets;
}

}  // namespace

int nightly(const Flags& flags) {
  fuzzers::NightOptions options = flags.night;
  options.targets = targets_of(flags);
  if (!flags.pythons.empty()) options.other_pythons.assign(flags.pythons.begin() + 1, flags.pythons.end());
  options.filter = fuzzers::Policy({}, flags.campaign.filter).filter;
  options.known = flags.campaign.known;
  options.seconds = flags.seconds.value_or(options.seconds);
  options.runs = flags.campaign.runs;
  options.seed = seed_of(flags);
  options.jobs = flags.jobs.value_or(1);
  options.ray.most_shards = flags.jobs.value_or(0);
  Progress progress;
  options.on_progress = [&](const repro::Summary& summary) { progress.show_counts(summary); };
  options.say = [&](const std::string& text) {
    progress.clear();
    progress.set_counts("");
    fmt::print(stderr, "{}\n", text);
  };

  const Json night = fuzzers::run_night(options);
  progress.clear();
  std::FILE* report = flags.json ? stderr : stdout;
  const fuzzers::model::Night shown = fuzzers::model::night_in(night);
  for (const fuzzers::model::Finding& finding : shown.findings) {
    if (finding.is_news())
      fmt::print(report, "{} on {}: {}\n  {}\n", in_red(report, finding.status), finding.target,
                 finding.title, finding.file);
  }
  fmt::print(report, "{} cases: {}. The report is {}\n", shown.cases, shown.headline(),
             night.value("report", ""));
  if (flags.json) fmt::print("{}\n", dump(night));

  const auto has_checked_nothing = [](const Json& target) {
    return target.at("checked") == 0 && !target.at("errors").empty();
  };
  if (shown.has_news() && std::ranges::none_of(night.at("targets"), has_checked_nothing)) return 1;
  if (!night.at("errors").empty())
    throw EnvironmentError("{}", night.at("errors").front().get<std::string>());
  if (night.at("agreed") == 0 && night.at("failed") == 0 && night.at("screened") == 0)
    throw EnvironmentError("no case was checked");
  return shown.pending > 0 ? kInconclusive : 0;
}

int shard(const Flags& /*flags*/) {
  die_with_parent();
  fmt::print("{}\n", fuzzers::serve_shard(std::string(std::istreambuf_iterator(std::cin), {})));
  return 0;
}

}  // namespace stridefuzz::cli
