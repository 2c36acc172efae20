
#include <random>

#include "corpus/format/print.h"
#include "fuzzers/campaign/project_corpus.h"
#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "fuzzers/generate/generate.h"
#include "repro/load.h"
#include "support/errors.h"
#include "support/process.h"

namespace stridefuzz::cli {
namespace {

std::vector<Case> seeds_for(const Flags& flags) {
  std::vector<Case> seeds = users_seeds(flags);
  if (!flags.no_seeds && !flags.campaign.filter.is_narrowed() && flags.target().is_engine())
    std::ranges::move(fuzzers::project_cases("seeds/"), std::back_inserter(seeds));
  return seeds;
}

}  // namespace

std::uint64_t seed_of(const Flags& flags) { return flags.seed ? *flags.seed : std::random_device()(); }

std::vector<Case> users_seeds(const Flags& flags) {
  oracle::PythonWorker importer = repro::importer_for(flags.target());
  std::vector<Case> seeds;
  for (const Path& path : repro::programs_in(flags.seed_paths))
    seeds.push_back(repro::load_case(path, importer));
  return seeds;
}

int fuzz(const Flags& flags) {
  fuzzers::CampaignOptions options = flags.campaign;
  oracle::check_target_name(options.target.name);
  options.target.hunting = true;
  options.seconds = flags.seconds.value_or(options.seconds);
  options.seed = seed_of(flags);
  options.seeds = seeds_for(flags);
  Progress progress;
  options.on_progress = std::ref(progress);
  fmt::print(
      stderr, "Fuzzing {} for {}, with --seed {}. Findings go to {}.\n", options.target.name,
      options.runs > 0 ? fmt::format("{} cases", options.runs) : fmt::format("{} seconds", options.seconds),
      options.seed, options.out.string());
  if (options.target.name == "engine" && !fuzzers::has_libfuzzer())
    fmt::print(stderr, "This build has no libFuzzer, so coverage does not guide it.\n");

  const repro::Summary summary = fuzzers::run_campaign(options);
  fmt::print(stderr, "{}", progress.clear());
  fmt::print(flags.json ? stderr : stdout, "{}", repro::report_text(summary, true));
  if (flags.json) {
    Json json = repro::report_json(summary);
    json.update({{"target", options.target.name}, {"seed", options.seed}});
    fmt::print("{}\n", dump(json));
  }
  if (summary.checked() == 0) throw EnvironmentError("no case was checked");
  return summary.findings_that_are(repro::Finding::Standing::New).empty() ? 0 : 1;
}

int generate(const Flags& flags) {
  constexpr int kMostMisses = 1000;
  oracle::check_target_name(flags.target().name);
  const fuzzers::Policy policy(flags.target(), flags.campaign.filter);
  const std::uint64_t seed = seed_of(flags);
  fuzzers::Random random(seed);
  make_writable_folder(flags.output);
  for (std::uint64_t written = 0, misses = 0; written < flags.count;) {
    const Case program = fuzzers::generate_case(random, policy);
    if (program.fn.statements.empty() || !oracle::observe_reference(program).invalid.empty()) {
      if (++misses == kMostMisses)
        throw InputError("no valid case can be made of the operators and dtypes that are allowed");
      continue;
    }
    misses = 0;
    write_file(flags.output / fmt::format("{}-{:06}.case", seed, written++), print_case(program));
  }
  fmt::print(stderr, "Wrote {} cases to {}, with --seed {}.\n", flags.count, flags.output.string(), seed);
  return 0;
}

}  // namespace stridefuzz::cli
