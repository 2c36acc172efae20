#include "fuzzers/campaign/campaign.h"

#include <unistd.h>

#include <algorithm>

#include "fuzzers/campaign/worker.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

class Supervisor {
 public:
  explicit Supervisor(const CampaignOptions& options)
      : options_(options), policy_(options.target, options.filter) {
    if (!options.known.empty()) {
      oracle::Sandbox sandbox(options.target, options.make_target);
      repro::Causes causes(causes_file());
      repro::Triage(sandbox, causes).learn_known(options.known);
    }
    start_ = now_seconds();
    const auto jobs = static_cast<std::uint64_t>(options.jobs);
    for (std::uint64_t index = 0; index < jobs; ++index) {
      Job& job = jobs_.emplace_back(make_shared_with_children<Slot>());
      job.slot->runs =
          options.runs == 0 ? UINT64_MAX : options.runs / jobs + (index < options.runs % jobs ? 1 : 0);
      job.slot->deadline = options.runs == 0 ? start_ + options.seconds : INFINITY;
      job.slot->seed = Random(options.seed + Random(index).next()).next();
      launch(job);
    }
  }

  repro::Summary run() && {
    const Interrupts interrupts;
    double reported_at = 0;
    while (std::ranges::any_of(jobs_, [](const Job& job) { return job.child != nullptr; }) &&
           Interrupts::count() < 2) {
      const std::size_t found_before = found();
      for (Job& job : jobs_) {
        if (job.child) tend(job);
      }
      if (options_.on_progress && (now_seconds() - reported_at >= 1 || found() > found_before)) {
        reported_at = now_seconds();
        options_.on_progress(totals(), reported_at - start_);
      }
    }
    return totals();
  }

 private:
  struct Job {
    std::shared_ptr<Slot> slot;
    std::unique_ptr<Child> child;
  };

  Path causes_file() const { return options_.causes.empty() ? scratch_.path() / "causes" : options_.causes; }
  std::size_t found() const { return summary_.findings_that_are(repro::Finding::Standing::New).size(); }

  void launch(Job& job) {
    job.child = std::make_unique<Child>([&](Channel& channel) {
      run_worker(options_, policy_, *job.slot, channel, causes_file());
      return 0;
    });
    job.child->limit_growth(options_.target.megabytes);
  }

  void tend(Job& job) {
    Slot& slot = *job.slot;
    slot.interrupted = Interrupts::count() > 0;
    slot.enough = options_.most_findings > 0 && found() >= options_.most_findings;
    Channel& channel = job.child->channel();
    if (const std::optional<std::string> line = channel.receive(0.05 / static_cast<double>(jobs_.size()))) {
      return summary_.merge(repro::decode_summary(*line));
    }
    const double busy_since = slot.busy_since;
    const bool hangs = busy_since > 0 && now_seconds() - busy_since > options_.target.seconds_per_case();
    if (!channel.closed() && !hangs && !(busy_since > 0 && job.child->has_outgrown_its_limit())) return;

    const std::unique_ptr<Child> ended = std::move(job.child);
    oracle::rethrow_from(*ended);
    if (ended->finish(0) == 0) return;
    if (busy_since == 0)
      throw EnvironmentError("a worker {} outside any case:\n{}", ended->ending(), ended->output());
    launch(job);  // It begins with the case that is still in its slot.
  }

  /// The slots' counts survive a crash, which the latest messages may not.
  const repro::Summary& totals() {
    summary_.statuses = {};
    for (const Job& job : jobs_) {
      for (std::size_t i = 0; i < summary_.statuses.size(); ++i)
        summary_.statuses[i] += job.slot->statuses[i];
    }
    return summary_;
  }

  const CampaignOptions& options_;
  Policy policy_;
  TemporaryFolder scratch_;
  std::vector<Job> jobs_;
  repro::Summary summary_;
  double start_ = 0;
};

}  // namespace

repro::Summary run_campaign(const CampaignOptions& options) {
  for (const Path& folder : {options.out, options.corpus}) {
    if (!folder.empty()) make_writable_folder(folder);
  }
  return Supervisor(options).run();
}

}  // namespace stridefuzz::fuzzers
