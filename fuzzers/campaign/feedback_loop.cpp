#include <algorithm>

#include "corpus/format/print.h"
#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/campaign/selector.h"
#include "fuzzers/campaign/worker.h"
#include "fuzzers/generate/generate.h"
#include "fuzzers/generate/plan.h"
#include "fuzzers/generate/python_writer.h"
#include "repro/translate/load.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

class FeedbackLoop {
 public:
  explicit FeedbackLoop(Worker& worker)
      : worker_(worker),
        options_(worker.options),
        random_(worker.slot.seed),
        plan_(worker.policy, {options_.covered.begin(), options_.covered.end()}) {
    candidates_ = options_.guided ? worker.runner().target().profile.candidates : 1;
    corpus_ = options_.parents;
    if (options_.corpus.empty()) return;
    for (const Path& path : repro::files_in({options_.corpus})) {
      try {
        corpus_.push_back(repro::read_case(path));
      } catch (const InputError&) {
        continue;  // libFuzzer passes over what it cannot use, too.
      }
    }
  }

  void run() {
    take_turns();
    while (worker_.budget() > 0) {
      const double begun = now_seconds();
      const std::size_t size = next_batch_size();
      // Seeds go by themselves, since a generator that crashes loses its batch. Nothing stands in for the
      // target on them.
      std::vector<Case> batch = next_seeds(size);
      const bool are_seeds = !batch.empty();
      if (!are_seeds && !options_.generates) return;
      std::vector<bool> need_code;
      std::vector<std::uint64_t> covers;
      for (std::size_t i = 0; !are_seeds && i < size && worker_.budget() > batch.size(); ++i) {
        if (random_.chance(worker_.policy.profile.python_programs)) {
          check_a_python_program();
          continue;
        }
        PlannedCase planned = next();
        batch.push_back(std::move(planned.program));
        need_code.push_back(planned.needs_code);
        covers.insert(covers.end(), planned.covers.begin(), planned.covers.end());
      }
      const std::vector<oracle::Verdict> verdicts =
          batch.empty() ? std::vector<oracle::Verdict>()
          : are_seeds   ? worker_.runner().check(batch)
                        : worker_.screening().check(batch, std::bind_front(&FeedbackLoop::is_familiar, this),
                                                    need_code);
      seconds_per_case_ = (now_seconds() - begun) / static_cast<double>(size);
      worker_.note_covered(covers);
      for (std::size_t i = 0; i < batch.size() && !worker_.has_enough(); ++i) {
        learn(batch[i], verdicts[i], are_seeds);
        if (options_.drains()) take_turns();
      }
      take_turns();
    }
  }

 private:
  /// Given failures are all queued first, so that their order does not change the findings.
  void take_turns() {
    if (options_.generates) worker_.triage_while_due();
  }

  /// In a gate, triage must get only what is really wrong with the change.
  bool is_familiar(const Case& program, const oracle::Mismatch& mismatch) {
    return !options_.target.is_gate() &&
           worker_.causes.likely_cause_of(
               {mismatch.kind, mismatch.fingerprint, oracle::run_in_eager(program).traits});
  }

  /// Batches grow, so that a short run is not held up by a whole one, and the last is cut to the time that is
  /// left.
  std::size_t next_batch_size() {
    batch_size_ = std::min(4 * batch_size_, worker_.runner().target().batch_size);
    const double fitting = (worker_.slot.schedule.deadline - now_seconds()) / seconds_per_case_;
    const double size = std::clamp(fitting, 1.0, static_cast<double>(batch_size_));
    return std::min<std::uint64_t>(static_cast<std::uint64_t>(size), worker_.budget());
  }

  std::vector<Case> next_seeds(std::size_t size) {
    std::vector<Case> batch;
    for (const Case* seed = nullptr; batch.size() < size && (seed = worker_.next_seed()) != nullptr;)
      batch.push_back(*seed);
    return batch;
  }

  PlannedCase any_case() {
    if (corpus_.empty() || random_.chance(follows_feedback() || !options_.seeds.empty() ? 0.6 : 0.9)) {
      std::optional<PlannedCase> planned = plan_.next(random_);
      return planned ? std::move(*planned) : PlannedCase{generate_case(random_, worker_.policy)};
    }
    const Case& parent = random_.pick(corpus_);
    return {random_.chance(0.2) ? cross_cases(random_, worker_.policy, parent, random_.pick(corpus_))
                                : mutate_case(random_, worker_.policy, parent)};
  }

  void check_a_python_program() {
    if (const auto rejected = random_.chance(0.05 * worker_.policy.profile.backends_weight)
                                  ? plan_.next_rejected(random_)
                                  : std::nullopt) {
      worker_.check_rejected(rejected->program);
      return worker_.note_covered(rejected->covers);
    }
    if (!writer_) writer_.emplace(options_.target, worker_.policy);
    for (int tries = 1; const std::optional<WrittenProgram> written = writer_->write(random_); ++tries) {
      const repro::Traits traits = oracle::traits_of_python(written->program.source);
      if (tries < candidates_ && !random_.chance(python_selector_.usefulness(traits, worker_.causes.all())))
        continue;
      const oracle::Verdict verdict = worker_.screening().check(written->program, written->needs_code);
      const std::string cause = worker_.record(written->program, verdict);
      return python_selector_.learn(traits, worker_.causes.all(), verdict, cause);
    }
  }

  /// Whether to prefer promising cases, and to mutate those that reach something new. On torch.compile that
  /// finds planted faults later than the generator's own mix does, so there it takes a change to aim at.
  bool follows_feedback() const {
    return !worker_.runner().target().runs_in_python || !options_.target.pass.empty() ||
           selector_.has_met_the_change();
  }

  PlannedCase next() {
    const StepScope step(Step::Generating);
    // Some cases go unchosen, so that no judgement of worth can shut a kind of case out for good.
    if (candidates_ == 1 || random_.chance(0.1)) return any_case();
    const std::vector<repro::Cause>& causes = worker_.causes.all();
    std::pair<double, PlannedCase> best{-1, {}};
    for (int i = 0; i < candidates_; ++i) {
      PlannedCase candidate = any_case();
      const repro::Traits traits = oracle::run_in_eager(candidate.program).traits;
      double worth = selector_.usefulness(traits, causes);
      if (follows_feedback()) {
        worth *= selector_.promise(traits);
      } else if (random_.chance(worth)) {
        return candidate;
      }
      if (worth > best.first) best = {worth, std::move(candidate)};
    }
    return std::move(best.second);
  }

  void learn(const Case& program, const oracle::Verdict& verdict, bool is_a_seed) {
    const std::size_t reached_before = worker_.reached.size();
    const std::string cause = worker_.record(program, verdict);
    if (!options_.guided) return;
    if (candidates_ > 1)
      selector_.learn(oracle::run_in_eager(program).traits, worker_.causes.all(), verdict, cause);

    // The mutants of a failing case mostly fail the same way.
    if (worker_.reached.size() == reached_before || !verdict.shows_no_difference()) return;
    if (is_a_seed || follows_feedback() || !options_.corpus.empty()) corpus_.push_back(program);
    if (!options_.corpus.empty()) add_to_corpus(options_.corpus, print_case(program));
  }

  Worker& worker_;
  const CampaignOptions& options_;
  Random random_;
  Plan plan_;
  std::optional<PythonWriter> writer_;
  int candidates_;
  std::size_t batch_size_ = 1;
  double seconds_per_case_ = 0.01;
  Selector selector_;
  Selector python_selector_;
  std::vector<Case> corpus_;
};

}  // namespace

void run_feedback_loop(Worker& worker) { FeedbackLoop(worker).run(); }

}  // namespace stridefuzz::fuzzers
