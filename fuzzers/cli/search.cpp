#include <random>

#include "corpus/format/print.h"
#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "fuzzers/gate/pass_seeds.h"
#include "fuzzers/generate/generate.h"
#include "fuzzers/generate/plan.h"
#include "fuzzers/generate/python_writer.h"
#include "repro/translate/load.h"
#include "repro/translate/project_corpus.h"
#include "support/errors.h"

namespace stridefuzz::cli {
namespace {

std::vector<Case> seeds_for(const Flags& flags) {
  std::vector<Case> seeds = users_seeds(flags);
  if (!flags.no_seeds && !flags.campaign.filter.is_narrowed() &&
      oracle::describe(flags.target()).profile.starts_from_seeds)
    std::ranges::move(repro::project_cases("seeds/"), std::back_inserter(seeds));
  return seeds;
}

/// From the first case that is not written yet. A process that replaces one that died takes other random
/// numbers.
void write_cases(const Flags& flags, const fuzzers::Policy& policy, std::uint64_t seed,
                 std::uint64_t& written, std::size_t deaths) {
  constexpr int kMostMisses = 1000;
  fuzzers::Random random(deaths == 0 ? seed : fuzzers::Random(seed + deaths).next());
  fuzzers::Plan plan(policy, {});
  std::optional<fuzzers::PythonWriter> writer;
  for (int misses = 0; written < flags.count;) {
    if (random.chance(policy.filter.python_programs)) {
      if (const auto python = (writer ? *writer : writer.emplace(flags.target(), policy)).write(random))
        write_file(flags.output / fmt::format("{}-{:06}.py", seed, written++), python->program.source);
      continue;
    }
    const StepScope step(Step::Generating);
    const std::optional<fuzzers::PlannedCase> planned = plan.next(random);
    const Case program = planned ? planned->program : fuzzers::generate_case(random, policy);
    if (program.fn.statements.empty() || !oracle::observe_reference(program).invalid.empty()) {
      if (++misses == kMostMisses)
        throw InputError("no valid case can be made of the operators and dtypes that are allowed");
      continue;
    }
    misses = 0;
    write_file(flags.output / fmt::format("{}-{:06}.case", seed, written), print_case(program));
    ++written;
  }
}

}  // namespace

void print_summary(const Flags& flags, const repro::Summary& summary, const Path& out, const Json& more) {
  fmt::print(flags.json ? stderr : stdout, "{}",
             repro::closing_text(summary, out, flags.target().only_what_names_code().flags(), flags.verbose));
  if (!flags.json) return;
  Json json = repro::report_json(summary);
  json.update(more);
  fmt::print("{}\n", dump(json));
}

std::uint64_t seed_of(const Flags& flags) { return flags.seed ? *flags.seed : std::random_device()(); }

std::vector<Case> users_seeds(const Flags& flags) {
  oracle::Importer importer(flags.target());
  std::vector<Case> seeds;
  for (const Path& path : repro::programs_in(flags.seed_paths)) {
    if (!fuzzers::holds_several_seeds(path)) {
      seeds.push_back(repro::load_case(path, importer));
      continue;
    }
    std::vector<Case> found = fuzzers::seeds_in_file(path, flags.target());
    if (found.empty())
      throw InputError("{} gives no seed: none of its tests compiles or traces a function of tensors",
                       path.string());
    std::ranges::move(found, std::back_inserter(seeds));
  }
  return seeds;
}

int fuzz(const Flags& flags) {
  fuzzers::CampaignOptions options = flags.campaign;
  const oracle::Description target = oracle::describe(options.target);
  options.target.hunting = true;
  options.seconds = flags.seconds.value_or(options.seconds);
  options.seed = seed_of(flags);
  Progress progress;
  options.seeds = seeds_for(flags);
  options.on_progress = std::ref(progress);
  progress.clear();
  fmt::print(
      stderr, "Fuzzing {} for {}, with --seed {}. Findings go to {}.\n", options.target.name,
      options.runs > 0 ? fmt::format("{} cases", options.runs) : fmt::format("{} seconds", options.seconds),
      options.seed, options.out.string());
  if (target.has_edge_counters && !fuzzers::has_libfuzzer())
    fmt::print(stderr, "This build has no libFuzzer, so coverage does not guide it.\n");

  const repro::Summary summary = fuzzers::run_campaign(options);
  progress.clear();
  print_summary(flags, summary, options.out, {{"target", options.target.name}, {"seed", options.seed}});
  if (summary.checked() == 0) throw EnvironmentError("no case was checked");
  return summary.has_news() ? 1 : summary.pending > 0 ? kInconclusive : 0;
}

int generate(const Flags& flags) {
  fuzzers::Policy policy(flags.target(), flags.campaign.filter);
  const std::uint64_t seed = seed_of(flags);
  make_writable_folder(flags.output);
  if (fuzzers::CampaignOptions{.filter = policy.filter, .runs = flags.count}.harvests())
    policy.harvest(flags.target());
  const auto written = make_shared_with_children<std::uint64_t>();
  oracle::run_to_the_end({}, [&](const oracle::Link& link) {
    write_cases(flags, policy, seed, *written, link.earlier_deaths);
    return Json();
  });
  fmt::print(stderr, "Wrote {} cases to {}, with --seed {}.\n", flags.count, flags.output.string(), seed);
  return 0;
}

}  // namespace stridefuzz::cli
