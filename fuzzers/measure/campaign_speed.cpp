#include <sys/resource.h>
#include "corpus/format/parse.h"
#include "fuzzers/campaign/campaign.h"
#include "fuzzers/generate/plan.h"
#include "fuzzers/measure/speed.h"
#include "oracle/client/fork_server.h"
#include "oracle/printer/printer.h"
#include "oracle/runner/screening.h"
#include "support/errors.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers::bench {
namespace {

constexpr const char* kPlainLoop =
#include "fuzzers/measure/plain_loop.py.inc"
    ;

/// It has Inductor build the headers of both its scalar and its vector kernels.
Case warm_up() {
  return parse_case(
      "stridefuzz case 1\nfn(a):\nb = sin(a)\nreturn b\ncall:\nx = ones([1])\nreturn x\ncall:\nx = "
      "ones([64])\nreturn x");
}

/// So that neither side finds the other's kernels.
struct EmptyInductorCache {
  EmptyInductorCache() { setenv("TORCHINDUCTOR_CACHE_DIR", folder.path().c_str(), 1); }
  TemporaryFolder folder;
};

// Rates are cases per CPU-second, compilers included, after start-up.
struct PlainRates {
  double all;
  double vectorized;
};

PlainRates plain_rates(const oracle::TargetOptions& target, const std::vector<Case>& cases) {
  const EmptyInductorCache cache;
  const TemporaryFolder folder;
  write_file(folder.path() / "0.py", oracle::print_python(warm_up()));
  for (std::size_t i = 0; i < cases.size(); ++i)
    write_file(folder.path() / fmt::format("1{:05}.py", i), oracle::print_python(cases[i]));
  std::vector<std::string> environment = oracle::python_environment();
  environment.emplace_back("OMP_NUM_THREADS=1");  // As in a worker.
  const auto loop = Child::program({oracle::python_or_default(target.python), "-c", kPlainLoop,
                                    std::string(split(target.name, ":").back()), folder.path()},
                                   environment);
  if (loop->finish(3600) != 0)
    throw EnvironmentError("the plain loop {}: {}", loop->ending(), loop->output());
  const std::string output = loop->output();
  const auto number = [&](const char* key) { return std::stod(std::string(split(output, key).back())); };
  return {static_cast<double>(cases.size()) / number("seconds="), number("vectorized=") / number("seconds=")};
}

double worker_rate(const oracle::TargetOptions& options, const std::vector<Case>& cases) {
  const auto seconds_for = [&](std::span<const Case> rest) {
    const EmptyInductorCache cache;
    const double start = cpu_seconds();
    {
      oracle::Runner runner(options);
      runner.check(warm_up());
      runner.check(rest);
    }
    return cpu_seconds() - start;
  };
  return static_cast<double>(cases.size()) / (seconds_for(cases) - seconds_for({}));
}

repro::Summary campaign(CampaignOptions options) {
  const TemporaryFolder out;
  options.out = out.path();
  options.target.hunting = true;
  return run_campaign(options);
}

double fuzzing_rate(const std::string& target, std::uint64_t runs) {
  const double start = cpu_seconds();
  const auto cases = static_cast<double>(campaign({.target = {target}, .runs = runs, .seed = 1}).cases());
  return cases / (cpu_seconds() - start);
}

bool is_vector_code(const std::string& code) { return contains(code, "-bit vectors"); }

/// Of a packed case that gets vector code, only some programs do. Those of a sample are each compiled alone.
double vectorized_programs_per_vectorized_case(const oracle::TargetOptions& target) {
  constexpr int kSample = 120;
  Policy policy(target, {});
  policy.harvest(target);
  Plan plan(policy, {});
  Random random(1);
  std::vector<Case> cases;
  std::vector<bool> need_code;
  std::vector<std::vector<Case>> parts;
  for (int i = 0; i < kSample; ++i) {
    std::optional<PlannedCase> next = plan.next(random);
    const PlannedCase planned = next ? *next : PlannedCase{generate_case(random, policy)};
    cases.push_back(planned.program);
    need_code.push_back(planned.needs_code);
    parts.push_back(planned.parts.empty() ? std::vector{planned.program} : planned.parts);
    for (Case& part : parts.back()) part.options = planned.program.options;
  }
  const auto has_vector_code = [](const oracle::Verdict& verdict) {
    return std::ranges::any_of(verdict.generated, is_vector_code);
  };
  oracle::Runner runner(target);
  const std::vector<oracle::Verdict> verdicts = oracle::Screening(runner).check(cases, {}, need_code);
  std::vector<Case> programs;
  for (int i = 0; i < kSample; ++i) {
    if (has_vector_code(verdicts[i])) programs.insert(programs.end(), parts[i].begin(), parts[i].end());
  }
  return static_cast<double>(std::ranges::count_if(runner.check(programs), has_vector_code)) /
         static_cast<double>(std::ranges::count_if(verdicts, has_vector_code));
}

}  // namespace

void measure_fuzzing() {
  const oracle::TargetOptions aot_eager{.name = "torch:aot_eager", .hunting = true};
  const std::vector<Case> cases = valid_cases(aot_eager, 200);
  const double plain = plain_rates(aot_eager, cases).all;
  print_row("Checking on `torch:aot_eager`, beside the plain loop", worker_rate(aot_eager, cases), plain,
            "cases/s", "at least 1.5");
  const double engine = fuzzing_rate("engine", 20'000);
  print_row("`fuzz` on `engine`, beside that loop", engine, plain, "cases/s", "at least 500");
  print_row("The same, with the loop on the engine's longer cases", engine,
            plain_rates(aot_eager, valid_cases({}, 100)).all, "cases/s", "");
  print_row("`fuzz` on `engine:host`, beside the first loop", fuzzing_rate("engine:host", 4000), plain,
            "cases/s", "at least 30");
}

void measure_inductor() {
  const oracle::TargetOptions inductor{.name = "torch:inductor", .hunting = true};
  const PlainRates plain = plain_rates(inductor, valid_cases(inductor, 80));
  const EmptyInductorCache cache;
  const double start = cpu_seconds();
  const repro::Summary hunt = campaign({.target = inductor, .seconds = 400, .seed = 1});
  const double seconds = cpu_seconds() - start;
  std::uint64_t vectorized = 0;
  for (const auto& [code, count] : hunt.generated) vectorized += is_vector_code(code) ? count : 0;
  print_row("A hunt on `torch:inductor`, with its start and its triage, beside the plain loop",
            static_cast<double>(hunt.checked()) / seconds, plain.all, "cases/s", "");
  const double rate = static_cast<double>(vectorized) / seconds;
  print_row("The same, counting only cases that ran vector code", rate, plain.vectorized, "cases/s", "");
  print_row("The same, counting each program in them that gets vector code",
            rate * vectorized_programs_per_vectorized_case(inductor), plain.vectorized, "programs/s",
            "at least 1.5");
}

void measure_jobs() {
  const auto rate_of = [](int jobs) {
    constexpr double kSeconds = 20;
    const double start = now_seconds();
    const auto cases = static_cast<double>(campaign({.seconds = kSeconds, .seed = 1, .jobs = jobs}).cases());
    return cases / (now_seconds() - start);
  };
  print_row("`--jobs 2` by the clock, beside `--jobs 1`", rate_of(2), rate_of(1), "cases/s", "at least 1.8");
}

void measure_causes() {
  const auto median_of = [](bool guided) {
    std::array<double, 3> causes{};
    for (std::size_t i = 0; i < causes.size(); ++i) {
      const repro::Summary summary =
          campaign({.target = {"torch:aot_eager"}, .seconds = 600, .seed = i + 1, .guided = guided});
      causes[i] = static_cast<double>(summary.findings_that_are(repro::Finding::Status::New).size());
      fmt::print(stderr, "{}, seed {}: {} causes in {} cases\n", guided ? "guided" : "unguided", i + 1,
                 causes[i], summary.cases());
    }
    std::ranges::sort(causes);
    return causes[1];
  };
  print_row("Causes in 10 minutes on `torch:aot_eager`, beside `--unguided`", median_of(true),
            median_of(false), "causes", "at least 2");
}

void measure_worker() {
  campaign({.seconds = 1800, .seed = 1});
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  print_row("An engine worker's peak memory in 30 minutes, beside 1 GB",
            static_cast<double>(usage.ru_maxrss) / 1000, 1000, "MB", "under 1");
}

}  // namespace stridefuzz::fuzzers::bench
