#include "fuzzers/campaign/campaign.h"

#include <algorithm>
#include <list>
#include <random>

#include "fuzzers/campaign/worker.h"
#include "fuzzers/generate/plan.h"

namespace stridefuzz::fuzzers {
namespace {

/// Runs that share an --out must not take each other's failures.
Path queue_for(const CampaignOptions& options) {
  if (!options.queue.empty()) return options.queue;
  return options.out / "pending" / fmt::format("{:08x}", std::random_device()());
}

class Supervisor {
 public:
  explicit Supervisor(const CampaignOptions& options)
      : options_(options),
        policy_(options.target, options.filter),
        shared_(oracle::describe(options.target).share()),
        causes_file_(options.causes.empty() ? scratch_.path() / "causes" : options.causes),
        queue_(queue_for(options), {options.target, options.known}) {
    repro::learn_known_causes(options.target, options.known, causes_file_);
    repro::Causes causes(causes_file_);
    for (const repro::Evidence& failure : options.failures) repro::Queue(queue_, 0, causes).push(failure, {});
    start_ = now_seconds();
    if (options.harvests()) policy_.harvest(options.target);
    if (options.sweeps && !policy_.harvested)
      throw InputError("there is no harvested call of those operators and dtypes");
    if (options.sweeps) policy_.profile.pairs = 0;
    if (options.generates) plan_.emplace(policy_, covered_);
    for (int index = 0; index < options.jobs; ++index) {
      WorkerSlot& slot = *slots_.emplace_back(make_slot(index));
      workers_.emplace_back(oracle::limits_of(options.target), [this, &slot](oracle::Link& link) {
        run_worker({options_, policy_, queue_, causes_file_}, slot, link);
      });
    }
  }

  repro::Summary run() && {
    const Interrupts interrupts;
    while (!workers_.empty() && Interrupts::count() < 2) {
      for (auto worker = workers_.begin(); worker != workers_.end();)
        worker = tend(*worker) ? std::next(worker) : workers_.erase(worker);
      if (now_seconds() - reported_at_ >= 1) report();
    }
    workers_.clear();
    return totals();
  }

 private:
  std::shared_ptr<WorkerSlot> make_slot(int index) const {
    const auto jobs = static_cast<std::uint64_t>(options_.jobs);
    const auto number = static_cast<std::uint64_t>(index);
    const std::uint64_t runs = options_.generates ? options_.runs : options_.seeds.size();
    std::shared_ptr<WorkerSlot> slot = make_shared_with_children<WorkerSlot>();
    slot->index = index;
    slot->runs = options_.is_timed() ? UINT64_MAX : runs / jobs + (number < runs % jobs ? 1 : 0);
    slot->schedule.deadline = options_.runs == 0 ? start_ + options_.seconds : INFINITY;
    slot->seed = Random(options_.seed + Random(number).next()).next();
    return slot;
  }

  std::size_t found() const { return summary_.findings_that_are(repro::Finding::Status::New).size(); }

  /// False once it has finished. One that has died is started again by the next call.
  bool tend(oracle::Supervised& worker) {
    for (const std::shared_ptr<WorkerSlot>& slot : slots_) {
      slot->interrupted = Interrupts::count() > 0;
      slot->findings = found_;
    }
    const oracle::Supervised::Event event = worker.poll(0.05 / static_cast<double>(workers_.size()));
    if (const Json* message = std::get_if<Json>(&event)) hear(*message);
    return !std::holds_alternative<oracle::Supervised::Finished>(event);
  }

  void hear(const Json& message) {
    const std::size_t causes_before = summary_.findings.size();
    summary_.merge(message.at("summary"));
    const std::size_t found_before = std::exchange(found_, found());
    if (found_ > found_before || summary_.findings.size() > causes_before) report();
    if (message.contains("closed")) queue_.finish(message.at("closed"));
  }

  void report() {
    reported_at_ = now_seconds();
    if (options_.on_progress) options_.on_progress(totals(), reported_at_ - start_);
  }

  /// The slots' counts survive a crash, which the latest messages may not.
  const repro::Summary& totals() {
    summary_.statuses = {};
    for (const std::shared_ptr<WorkerSlot>& slot : slots_) {
      for (std::size_t i = 0; i < summary_.statuses.size(); ++i)
        summary_.statuses[i] += slot->statuses[i] + slot->rechecked[i];
    }
    covered_.insert(summary_.covered.begin(), summary_.covered.end());
    if (plan_) summary_.plan = plan_->progress(covered_);
    summary_.pending = repro::QueueFolder::failures_in(queue_.path()).size();
    return summary_;
  }

  const CampaignOptions& options_;
  Policy policy_;
  Covered covered_{options_.covered.begin(), options_.covered.end()};
  std::optional<Plan> plan_;
  std::shared_ptr<void> shared_;
  TemporaryFolder scratch_;
  Path causes_file_;
  repro::QueueFolder queue_;
  std::vector<std::shared_ptr<WorkerSlot>> slots_;
  std::list<oracle::Supervised> workers_;
  repro::Summary summary_;
  std::size_t found_ = 0;
  double start_ = 0;
  double reported_at_ = 0;
};

}  // namespace

repro::Summary run_campaign(const CampaignOptions& options) {
  repro::prepare_out_folder(options.out);
  if (!options.corpus.empty()) {
    make_writable_folder(options.corpus);
    refuse_links_out_of(options.corpus, {"."});
  }
  return Supervisor(options).run();
}

}  // namespace stridefuzz::fuzzers
