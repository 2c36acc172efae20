#include "fuzzers/campaign/worker.h"
#include "fuzzers/generate/plan.h"

namespace stridefuzz::fuzzers {

void run_sweep_loop(Worker& worker) {
  const std::vector<oracle::HarvestedCall>& calls = *worker.policy.harvested;
  const Covered covered(worker.options.covered.begin(), worker.options.covered.end());
  const Plan plan(worker.policy, covered);
  // The slot outlives a worker, so the next one goes on after the call that killed it.
  const auto next_place = [&] { return worker.slot.seeds_taken * worker.options.jobs + worker.slot.index; };
  while (worker.budget() > 0 && next_place() < calls.size()) {
    std::vector<Case> batch;
    std::vector<std::uint64_t> items;
    while (batch.size() < worker.runner().target().batch_size && next_place() < calls.size()) {
      const std::size_t place = next_place();
      ++worker.slot.seeds_taken;
      if (covered.contains(plan.hash_of_call(place))) continue;
      items.push_back(plan.hash_of_call(place));
      if (calls[place].is_rejected) {
        worker.check_rejected(calls[place].program);
        continue;
      }
      const StepScope step(Step::Generating);
      Random random(worker.options.seed + items.back());
      std::ranges::move(plan.all_forms_of(random, place), std::back_inserter(batch));
    }
    const std::vector<oracle::Verdict> verdicts = worker.runner().check(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) worker.record(batch[i], verdicts[i]);
    worker.note_covered(items);
    worker.triage_while_due();
  }
}

}  // namespace stridefuzz::fuzzers
