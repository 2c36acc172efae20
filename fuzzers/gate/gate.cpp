#include "fuzzers/gate/gate.h"

#include <algorithm>
#include <bit>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/gate/enumerate.h"
#include "fuzzers/gate/pass_seeds.h"
#include "fuzzers/gate/preferences.h"
#include "fuzzers/gate/proof_step.h"
#include "fuzzers/gate/real_code.h"
#include "fuzzers/gate/surround.h"
#include "oracle/runner/screening.h"
#include "repro/translate/project_corpus.h"
#include "repro/triage/triage.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/process.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr int kLargestBound = 3;
constexpr std::size_t kMostParents = 50;
constexpr double kLeastSecondsToReduce = 60;
// The most of the budget that a step may take.
constexpr double kShareOfOwnSeeds = 0.5;
constexpr double kShareOfAStep = 1.0 / 3;
constexpr double kShareOfOtherSeeds = 0.15;

bool is_interrupted() { return Interrupts::count() > 0; }

std::vector<Variation> variations_of(const Case& seed, std::span<const double> numbers) {
  const Json made = oracle::run_to_the_end(
      {},
      [&](const oracle::Link&) {
        Json all = Json::array();
        for (const auto& [kind, program] : surround(seed, numbers))
          all.push_back(Json::array({kind, print_case(program)}));
        return all;
      },
      is_interrupted);
  std::vector<Variation> variations;
  for (const Json& one : made) variations.push_back({one[0], parse_case(one[1].get<std::string>())});
  return variations;
}

/// The steps that come before fuzzing, in one runner.
class FirstSteps {
 public:
  FirstSteps(const CampaignOptions& options, const PassSeeds& of_pass, GateResult& result,
             RealCode& real_code, double start)
      : options_(options),
        result_(result),
        real_code_(real_code),
        start_(start),
        runner_(options.target, is_interrupted),
        screening_(runner_, is_interrupted),
        preferences_(of_pass.named_operators),
        proofs_(
            options, result, [this](const Case& program) { return check_solved(program); },
            [this] { return is_over(); }) {
    result_.watched = runner_.about().watched;
  }

  void replay(const std::vector<Case>& cases, double share) {
    const console::Announcement announcement("replaying");
    const Budget budget = budget_of(share);
    for (const Case& program : cases) {
      if (is_over() || !has_room(budget, 1)) return;
      check_as_a_seed(program);
      ++result_.replayed;
    }
  }

  /// Checks variations of the programs that the pass has fired on since the last call: round robin over
  /// those programs, the shortest first.
  void surround_what_fired(double share) {
    constexpr std::size_t kMostSeeds = 8;
    const console::Announcement announcement("varying what the pass fires on");
    const Budget budget = budget_of(share);
    std::vector<Case> seeds = std::exchange(to_surround_, {});
    std::ranges::stable_sort(seeds, {}, [](const Case& program) { return program.fn.statements.size(); });
    for (std::size_t first = 0; first < seeds.size() && !is_over() && has_room(budget, 1);
         first += kMostSeeds) {
      std::vector<std::pair<std::size_t, Variation>> in_turns;
      for (const Case& seed : std::span(seeds).subspan(first, std::min(kMostSeeds, seeds.size() - first))) {
        std::size_t turn = 0;
        for (Variation& variation : variations_of(seed, options_.filter.preferred_numbers))
          in_turns.emplace_back(turn++, std::move(variation));
      }
      std::ranges::stable_sort(in_turns, {}, &std::pair<std::size_t, Variation>::first);
      for (const auto& [turn, variation] : in_turns) {
        if (is_over() || !has_room(budget, 1)) return;
        const oracle::Verdict verdict = check(variation.program, variation.kind);
        ++result_.varied;
        proofs_.offer(variation.program, verdict);
        if (!verdict.shows_no_difference() && !verdict.failed()) continue;
        ++result_.variations[variation.kind].checked;
        result_.variations[variation.kind].fired += verdict.pass_fired() ? 1 : 0;
      }
    }
  }

  /// It begins a bound only if it expects to finish it.
  void enumerate() {
    const console::Announcement announcement("enumerating small programs");
    const Budget budget = budget_of(kShareOfAStep);
    for (int bound = 1; bound <= kLargestBound && !is_over(); ++bound) {
      const std::uint64_t total = result_.enumerated + count_enumerated_cases(bound);
      if (!has_room(budget, count_enumerated_cases(bound))) return;
      enumerate_cases(bound, [&](const Case& program) {
        check_as_a_seed(program);
        ++result_.enumerated;
        return !is_over();
      });
      if (result_.enumerated == total) result_.bound = bound;
    }
  }

  /// With --runs, a proof takes the place of as many cases as it costs.
  void prove(double share) {
    constexpr std::uint64_t kCasesForAProof = 40;
    const Budget budget = budget_of(share);
    const std::uint64_t before = result_.proved + result_.unproved;
    std::uint64_t asked = 0;
    proofs_.run([&] {
      const std::uint64_t proofs = result_.proved + result_.unproved - before;
      return has_room(budget, options_.runs > 0 ? proofs * kCasesForAProof + ++asked : 1);
    });
  }

  bool is_over() const {
    return is_interrupted() || result_.findings().size() >= options_.most_findings ||
           (options_.runs > 0 ? result_.summary.cases() >= options_.runs
                              : now_seconds() - start_ >= options_.seconds);
  }

  /// Hands what it has learned on to the fuzzer.
  void steer(CampaignOptions& campaign) {
    campaign.filter.preferred_operators = preferences_.operators();
    campaign.parents = std::move(parents_);
    campaign.parents.insert(campaign.parents.end(), options_.seeds.begin(), options_.seeds.end());
    campaign.seeds.clear();
  }

 private:
  /// Of one step.
  struct Budget {
    double share;
    double begun;
    std::uint64_t cases_before;
  };

  Budget budget_of(double share) const { return {share, now_seconds(), result_.summary.cases()}; }

  bool has_room(const Budget& budget, std::uint64_t more) const {
    const auto done = static_cast<double>(result_.summary.cases() - budget.cases_before);
    if (options_.runs > 0)
      return done + static_cast<double>(more) <= budget.share * static_cast<double>(options_.runs);
    const double seconds_each =
        seconds_checking_ / std::max(static_cast<double>(result_.summary.cases()), 1.0);
    return now_seconds() - budget.begun + seconds_each * static_cast<double>(more) <=
           budget.share * options_.seconds;
  }

  std::size_t lines_reached() const {
    return std::ranges::count_if(result_.watched, std::bind_front(&GateResult::has_reached, &result_));
  }

  /// The sample has each kind of variation, each case that reaches a new line, and ever fewer of the others.
  void sample(const Case& program, const oracle::Verdict& verdict, const std::string& variation,
              bool is_on_a_new_line) {
    if (!verdict.meets_the_change()) return;
    if (!runner_.target().leaves_real_code_open(verdict)) {
      result_.built += verdict.agreed() ? 1 : 0;
      return;
    }
    const bool is_offered = !variation.empty() && real_code_.offer(variation, program);
    if ((std::has_single_bit(++met_the_change_) || is_on_a_new_line) && !is_offered)
      real_code_.offer(fmt::format("case {}", met_the_change_), program);
  }

  oracle::Verdict check(const Case& program, const std::string& variation = "") {
    const double begun = now_seconds();
    const oracle::Verdict verdict = screening_.check({&program, 1}).front();
    seconds_checking_ += now_seconds() - begun;
    const std::size_t reached_before = result_.summary.reached.size();
    const std::size_t lines_before = lines_reached();
    result_.summary.reached.insert(verdict.feedback.begin(), verdict.feedback.end());
    const bool is_novel = result_.summary.reached.size() > reached_before;
    if (verdict.meets_the_change() && is_novel && parents_.size() < kMostParents) parents_.push_back(program);
    sample(program, verdict, variation, lines_reached() > lines_before);
    record(program, verdict);
    return verdict;
  }

  void record(const Case& program, const oracle::Verdict& verdict) {
    result_.summary.record(verdict, &program.fn);
    if (verdict.failed())
      result_.summary.add(
          triage_for_the_gate(options_, options_.target, {program, verdict.worst()}, checked_));
    checked_.add(program);
    if (options_.on_progress) options_.on_progress(result_.summary, now_seconds() - start_);
  }

  /// These may be large, so they say nothing of what the other cases cost, and are not worth mutating.
  oracle::Verdict check_solved(const Case& program) {
    oracle::Verdict verdict = runner_.check(program);
    if (verdict.failed() && verdict.worst().kind == oracle::Kind::Timeout) return {};
    ++result_.solved;
    sample(program, verdict, "", false);
    record(program, verdict);
    return verdict;
  }

  void check_as_a_seed(const Case& program) {
    const oracle::Verdict verdict = check(program);
    proofs_.offer(program, verdict);
    preferences_.learn(program, verdict.pass_fired());
    std::set<std::string> operators;
    for (const Statement& statement : program.fn.statements) operators.insert(statement.op);
    const bool is_worth_varying =
        options_.target.pass.empty() ? verdict.meets_the_change() : verdict.pass_fired();
    if (is_worth_varying && !verdict.failed() && surrounded_.insert(operators).second)
      to_surround_.push_back(program);
  }

  const CampaignOptions& options_;
  GateResult& result_;
  RealCode& real_code_;
  std::uint64_t met_the_change_ = 0;
  double start_;
  double seconds_checking_ = 0;
  oracle::Runner runner_;
  oracle::Screening screening_;
  Preferences preferences_;
  ProofStep proofs_;
  std::vector<Case> parents_;
  std::vector<Case> to_surround_;
  std::set<std::set<std::string>> surrounded_;  // By their operators.
  repro::CheckedCases checked_;
};

std::vector<Case> corpus_for(const oracle::TargetOptions& target) {
  std::vector<const char*> folders{"seeds/", "regressions/"};
  if (target.pass.empty()) folders.insert(folders.begin(), "constructs/");
  // PyTorch's known bugs cannot count against an FX pass, since they fail without it.
  if (!target.has_fx_pass()) folders.push_back("pytorch/");
  std::vector<Case> cases;
  for (const char* folder : folders)
    std::ranges::move(repro::project_cases(folder), std::back_inserter(cases));
  return cases;
}

/// Returns whether there is more to do, and then leaves `options` ready for that.
bool run_first_steps(CampaignOptions& options, GateResult& result, RealCode& real_code, double start) {
  const PassSeeds of_pass = seeds_of_pass(options.target);
  options.filter.preferred_numbers = of_pass.numbers;
  result.target = options.target;
  result.swept = of_pass.inserted_operators;
  for (const repro::Finding& finding : sweep_inserted_operators(of_pass, options.target, options.out))
    result.summary.add(finding);
  repro::learn_known_causes(options.target, std::exchange(options.known, {}), options.causes);

  const CampaignOptions given = options;
  FirstSteps steps(given, of_pass, result, real_code, start);
  steps.replay(given.seeds, INFINITY);
  steps.replay(of_pass.cases, INFINITY);
  steps.surround_what_fired(kShareOfOwnSeeds);
  real_code.check_samples();
  // A pass that has shown what it looks for gains more from fuzzing around that.
  const bool knows_its_pattern = result.fired() > 0;
  steps.replay(corpus_for(options.target), knows_its_pattern ? kShareOfOtherSeeds : kShareOfAStep);
  steps.enumerate();
  steps.surround_what_fired(kShareOfOtherSeeds);
  steps.prove(kShareOfAStep);
  real_code.check_samples();
  steps.steer(options);
  return !steps.is_over();
}

void fuzz(CampaignOptions options, GateResult& result, RealCode& real_code, double start) {
  const double spent = now_seconds() - start;
  options.seconds -= spent;
  options.runs -= options.runs > 0 ? result.summary.cases() : 0;
  options.most_findings -= result.findings().size();
  options.on_progress = [&, outer = options.on_progress](const repro::Summary& summary, double seconds) {
    repro::Summary both = result.summary;
    both.merge(summary);
    if (outer) outer(both, spent + seconds);
  };
  const repro::Summary fuzzed = run_campaign(options);
  result.fuzzed = fuzzed.cases();
  result.summary.merge(fuzzed);
  for (const std::string& text : fuzzed.samples) real_code.offer(text, parse_case(text));
  real_code.check_samples();
}

}  // namespace

repro::Finding triage_for_the_gate(const CampaignOptions& options, const oracle::TargetOptions& target,
                                   const repro::Failure& failure, const repro::CheckedCases& earlier) {
  return repro::triage_apart(
      target, options.causes,
      [&](repro::Triage& triage) {
        triage.limit_reductions(options.seconds_to_reduce);
        repro::Evidence evidence = repro::evidence_of(failure);
        return triage.see_through(evidence, options.out, earlier, /*may_guess=*/true);
      },
      is_interrupted);
}

std::uint64_t GateResult::fired() const {
  const auto count = summary.notes.find(oracle::kPassFired);
  return count == summary.notes.end() ? 0 : count->second;
}

std::uint64_t GateResult::unrepeated() const {
  const auto deaths = summary.notes.find(oracle::kDeathDidNotRepeat);
  std::uint64_t count = summary.count(oracle::Status::Failed);
  for (const repro::Finding& known : summary.findings_that_are(repro::Finding::Status::Known))
    count -= std::min(count, known.count);
  return count + (deaths == summary.notes.end() ? 0 : deaths->second);
}

GateResult run_gate(CampaignOptions options) {
  const Interrupts interrupts;
  const double start = now_seconds();
  repro::prepare_out_folder(options.out);
  const TemporaryFolder scratch;
  options.causes = scratch.path() / "causes";
  options.target.hunting = true;
  options.most_findings = std::max<std::size_t>(options.most_findings, 1);
  // Only a reduced failure can be known. With nothing known, the verdict does not wait on that.
  if (options.is_timed() && options.known.empty())
    options.seconds_to_reduce = std::clamp(options.seconds, kLeastSecondsToReduce, repro::kSecondsToReduce);
  const std::shared_ptr<void> shared = oracle::describe(options.target).share();
  GateResult result{options.target};
  RealCode real_code(options, result);
  try {
    if (run_first_steps(options, result, real_code, start)) fuzz(options, result, real_code, start);
  } catch (const Cancelled&) {
    console::explain("The case that was being checked is given up.");
  }
  result.seconds = now_seconds() - start;
  result.was_interrupted = is_interrupted();
  return result;
}

}  // namespace stridefuzz::fuzzers
