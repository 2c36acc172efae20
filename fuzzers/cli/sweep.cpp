#include <fmt/ranges.h>

#include <thread>

#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "fuzzers/generate/policy.h"
#include "fuzzers/sweep/sweep.h"
#include "support/errors.h"

namespace stridefuzz::cli {
namespace {

int jobs_for(const Flags& flags) {
  return flags.jobs.value_or(static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U)));
}

/// OUT/swept.json has the calls that are done, for each target with its flags.
int sweep_on_a_compiler(const Flags& flags) {
  fuzzers::CampaignOptions options = flags.campaign;
  repro::prepare_out_folder(options.out);
  const Path file = options.out / "swept.json";
  const std::string key = fmt::format("{} {}", options.target.flags(), options.filter.allowed_dtypes);
  Json swept = Json::object();
  try {
    if (exists(file)) swept = Json::parse(read_file(file));
    options.covered = swept.value(key, options.covered);
  } catch (const Json::exception& error) {
    throw InputError("{} cannot be read, and without it the sweep begins anew: {}", file.string(),
                     error.what());
  }
  if (exists(options.out / "findings")) options.known.push_back(options.out / "findings");
  options.sweeps = options.is_thorough = options.target.hunting = true;
  options.filter.harvested = 1;
  options.seconds = flags.seconds.value_or(INFINITY);
  options.seed = flags.seed.value_or(1);
  options.jobs = jobs_for(flags);
  Progress progress;
  const auto save = [&](const repro::Summary& summary) {
    std::set<std::uint64_t> done = summary.covered;
    done.insert(options.covered.begin(), options.covered.end());
    if (std::exchange(swept[key], Json(done)).size() != done.size()) write_file(file, dump(swept));
  };
  options.on_progress = [&](const repro::Summary& summary, double seconds) {
    progress(summary, seconds);
    save(summary);
  };
  fmt::print(stderr, "Sweeping the harvested calls on {}. Findings go to {}.\n", options.target.name,
             options.out.string());
  const repro::Summary summary = fuzzers::run_campaign(options);
  save(summary);
  progress.clear();
  const bool is_complete = std::ranges::all_of(
      summary.plan, [](const auto& kind) { return kind.second.first == kind.second.second; });
  print_summary(flags, summary, options.out,
                {{"target", options.target.name}, {"seed", options.seed}, {"interrupted", !is_complete}});
  if (!is_complete) fmt::print(stderr, "The same command goes on from here.\n");
  if (summary.has_news()) return 1;
  if (summary.cases() > 0 && summary.checked() == 0)
    throw InputError("nothing was checked: the target takes none of those calls");
  return is_complete && summary.pending == 0 ? 0 : kInconclusive;
}

}  // namespace

int sweep(const Flags& flags) {
  if (flags.names_target && flags.target().name != oracle::kTargetForSweeps)
    return sweep_on_a_compiler(flags);
  fuzzers::SweepOptions options{.target = flags.target(),
                                .operators = fuzzers::operators_to_sweep(),
                                .seed = flags.seed.value_or(1),
                                .jobs = jobs_for(flags),
                                .out = flags.campaign.out};
  options.target.name = oracle::kTargetForSweeps;
  const fuzzers::Policy filter(options.target, flags.campaign.filter);
  std::erase_if(options.operators, [&](const std::string& op) { return !filter.allows(op); });
  if (options.operators.empty()) throw InputError("none of those operators writes or views");

  fmt::print(stderr, "Sweeping {}. Findings go to {}.\n", counted(options.operators.size(), "overload"),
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
  fmt::print(flags.json ? stderr : stdout, "{} got a valid call.{}\n",
             counted(summary.cases() - unreached.size(), "overload"),
             unreached.empty() ? ""
                               : fmt::format(" {} says why {} did not.",
                                             (options.out / "unreached.txt").string(), unreached.size()));
  print_summary(flags, summary, options.out, json);
  if (!is_complete && summary.findings.empty())
    throw EnvironmentError("interrupted after {} of {} overloads", summary.cases(), options.operators.size());
  if (summary.checked() == 0) throw InputError("nothing was checked: no overload got a valid call");
  return summary.findings.empty() ? 0 : 1;
}

}  // namespace stridefuzz::cli
