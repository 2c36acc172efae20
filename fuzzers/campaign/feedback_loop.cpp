#include <algorithm>

#include "corpus/format/print.h"
#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/campaign/selector.h"
#include "fuzzers/campaign/worker.h"
#include "fuzzers/generate/generate.h"
#include "repro/load.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

class FeedbackLoop {
 public:
  explicit FeedbackLoop(Worker& worker)
      : worker_(worker), options_(worker.options), random_(worker.slot.seed) {
    // Making a case takes under a millisecond, and torch.compile over a hundred to check it.
    candidates_ = !options_.guided || options_.target.is_engine() ? 1 : options_.target.is_torch() ? 12 : 2;
    corpus_ = options_.parents;
    if (options_.corpus.empty()) return;
    for (const Path& path : repro::programs_in({options_.corpus})) {
      try {
        corpus_.push_back(repro::read_case(path));
      } catch (const InputError&) {
        continue;  // libFuzzer passes over what it cannot use, too.
      }
    }
  }

  void run() {
    while (const std::uint64_t budget = worker_.budget()) {
      // A short run should not be held up by one whole batch.
      batch_size_ = std::min(4 * batch_size_, options_.target.batch_size());
      std::vector<Case> batch(std::min<std::uint64_t>(budget, batch_size_));
      std::ranges::generate(batch, [&] { return next(); });
      const std::vector<oracle::Verdict> verdicts = worker_.sandbox.check(batch);
      // Once time is up, a failure that would have to be reduced first is left for another run.
      for (std::size_t i = 0; i < batch.size() && (!verdicts[i].failed() || i == 0 || !worker_.must_stop());
           ++i)
        learn(batch[i], verdicts[i]);
    }
  }

 private:
  Case any_case() {
    if (corpus_.empty() || random_.chance(0.6)) return generate_case(random_, worker_.policy);
    const Case& parent = random_.pick(corpus_);
    return random_.chance(0.2) ? cross_cases(random_, worker_.policy, parent, random_.pick(corpus_))
                               : mutate_case(random_, worker_.policy, parent);
  }

  Case next() {
    if (const Case* seed = worker_.next_seed()) return *seed;
    // Some cases go unchosen, so that no judgement of worth can shut a kind of case out for good.
    if (candidates_ == 1 || random_.chance(0.1)) return any_case();
    const std::vector<repro::Pattern>& patterns = worker_.causes.patterns();
    std::pair<double, Case> best{-1, {}};
    for (int i = 0; i < candidates_; ++i) {
      Case candidate = any_case();
      const double worth = selector_.worth(repro::traits_of(candidate), patterns);
      if (worth > best.first) best = {worth, std::move(candidate)};
    }
    return std::move(best.second);
  }

  void learn(const Case& program, const oracle::Verdict& verdict) {
    const std::size_t reached_before = worker_.reached.size();
    const std::string cause = worker_.record(program, verdict);
    if (!options_.guided) return;
    if (candidates_ > 1)
      selector_.learn(repro::traits_of(program), worker_.causes.patterns(), verdict, cause);

    // The mutants of a failing case mostly fail the same way.
    if (worker_.reached.size() == reached_before || verdict.status != oracle::Status::Agreed) return;
    corpus_.push_back(program);
    if (!options_.corpus.empty()) add_to_corpus(options_.corpus, print_case(program));
  }

  Worker& worker_;
  const CampaignOptions& options_;
  Random random_;
  int candidates_;
  std::size_t batch_size_ = 1;
  Selector selector_;
  std::vector<Case> corpus_;
};

}  // namespace

void run_feedback_loop(Worker& worker) { FeedbackLoop(worker).run(); }

}  // namespace stridefuzz::fuzzers
