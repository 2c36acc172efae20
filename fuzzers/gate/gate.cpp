#include "fuzzers/gate/gate.h"

#include <algorithm>

#include "fuzzers/campaign/project_corpus.h"
#include "fuzzers/gate/enumerate.h"
#include "fuzzers/gate/favourites.h"
#include "oracle/runner/runner.h"
#include "repro/triage/triage.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/process.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr int kLargestBound = 3;
constexpr std::size_t kMostSeeds = 50;

bool is_interrupted() { return Interrupts::count() > 0; }

/// The two steps that come before fuzzing, in one runner.
class FirstSteps {
 public:
  FirstSteps(const CampaignOptions& options, GateResult& result, double start)
      : options_(options),
        result_(result),
        start_(start),
        runner_(options.target, is_interrupted),
        favourites_(options.target) {}

  void replay() {
    const console::Announcement announcement("replaying the corpus");
    std::vector<Case> cases = options_.seeds;
    // PyTorch's known bugs cannot count against an FX pass, since they fail without it.
    for (const char* folder : {"seeds/", "regressions/", "pytorch/"}) {
      if (!options_.target.has_fx_pass() || folder[0] != 'p')
        std::ranges::move(project_cases(folder), std::back_inserter(cases));
    }
    const double begun = now_seconds();
    for (const Case& program : cases) {
      const bool is_the_users = result_.replayed < options_.seeds.size();
      if (is_over() || (!is_the_users && !fits_a_third(result_.replayed + 1, now_seconds() - begun))) break;
      check(program);
      ++result_.replayed;
    }
  }

  /// It begins a bound only if it expects to finish it.
  void enumerate() {
    const console::Announcement announcement("enumerating small programs");
    const double begun = now_seconds();
    for (int bound = 1; bound <= kLargestBound && !is_over(); ++bound) {
      const double seconds_each =
          result_.enumerated == 0 ? 0 : (now_seconds() - begun) / static_cast<double>(result_.enumerated);
      const std::uint64_t total = result_.enumerated + count_enumerated_cases(bound);
      if (!fits_a_third(total, seconds_each * static_cast<double>(total))) return;
      enumerate_cases(bound, [&](const Case& program) {
        check(program);
        ++result_.enumerated;
        return !is_over();
      });
      if (result_.enumerated == total) result_.bound = bound;
    }
  }

  bool is_over() const {
    return is_interrupted() || result_.finding() ||
           (options_.runs > 0 ? result_.summary.cases() >= options_.runs
                              : now_seconds() - start_ >= options_.seconds);
  }

  /// Hands what it has learned on to the fuzzer.
  void steer(CampaignOptions& campaign) {
    campaign.filter.favourites = result_.favourites = favourites_.operators();
    campaign.parents = std::move(fired_);
    campaign.parents.insert(campaign.parents.end(), options_.seeds.begin(), options_.seeds.end());
    campaign.seeds.clear();
  }

 private:
  bool fits_a_third(std::uint64_t cases, double seconds) const {
    return options_.runs > 0 ? 3 * cases <= options_.runs : 3 * seconds <= options_.seconds;
  }

  repro::Finding triage(const repro::Failure& failure) const {
    return repro::triage_apart(
        options_.target, scratch_.path() / "causes",
        [&](repro::Triage& triage) {
          repro::Failure smallest = failure;
          return triage.see_through(failure.program, smallest, {options_.out}, checked_);
        },
        is_interrupted);
  }

  void check(const Case& program) {
    const oracle::Verdict verdict = runner_.check(program);
    result_.summary.record(verdict, &program.fn);
    favourites_.learn(program, verdict.pass_fired());
    if (verdict.pass_fired() && fired_.size() < kMostSeeds) fired_.push_back(program);
    if (verdict.failed()) result_.summary.add(triage({program, verdict.worst()}));
    checked_.add(program);
    if (options_.on_progress) options_.on_progress(result_.summary, now_seconds() - start_);
  }

  const CampaignOptions& options_;
  GateResult& result_;
  double start_;
  oracle::Runner runner_;
  TemporaryFolder scratch_;
  Favourites favourites_;
  std::vector<Case> fired_;
  repro::CheckedCases checked_;
};

}  // namespace

std::optional<repro::Finding> GateResult::finding() const {
  const std::vector<repro::Finding> findings = summary.findings_that_are(repro::Finding::Status::New);
  return findings.empty() ? std::nullopt : std::optional(findings.front());
}

std::uint64_t GateResult::fired() const {
  const auto count = summary.notes.find(oracle::kPassFired);
  return count == summary.notes.end() ? 0 : count->second;
}

std::uint64_t GateResult::unrepeated() const {
  const auto deaths = summary.notes.find(oracle::kDeathDidNotRepeat);
  return summary.count(oracle::Status::Failed) + (deaths == summary.notes.end() ? 0 : deaths->second);
}

GateResult run_gate(CampaignOptions options) {
  const Interrupts interrupts;
  const double start = now_seconds();
  make_writable_folder(options.out);
  options.target.hunting = true;
  options.most_findings = 1;
  const std::shared_ptr<void> shared = oracle::describe(options.target).share();
  GateResult result;
  CampaignOptions fuzzing = options;
  bool is_over = true;
  try {
    FirstSteps first_steps(options, result, start);
    first_steps.replay();
    first_steps.enumerate();
    first_steps.steer(fuzzing);
    is_over = first_steps.is_over();
  } catch (const Cancelled&) {
    console::explain("The case that was being checked is given up.");
  }
  if (!is_over) {
    const double spent = now_seconds() - start;
    fuzzing.seconds -= spent;
    fuzzing.runs -= options.runs > 0 ? result.summary.cases() : 0;
    fuzzing.on_progress = [&](const repro::Summary& summary, double seconds) {
      repro::Summary both = result.summary;
      both.merge(summary);
      if (options.on_progress) options.on_progress(both, spent + seconds);
    };
    const repro::Summary fuzzed = run_campaign(fuzzing);
    result.fuzzed = fuzzed.cases();
    result.summary.merge(fuzzed);
  }
  result.seconds = now_seconds() - start;
  result.was_interrupted = is_interrupted();
  return result;
}

}  // namespace stridefuzz::fuzzers
