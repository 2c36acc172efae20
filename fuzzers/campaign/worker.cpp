#include "fuzzers/campaign/worker.h"

#include <algorithm>

#include "corpus/format/parse.h"

namespace stridefuzz::fuzzers {

Worker::Worker(const CampaignOptions& given, const Policy& rules, Slot& shared, Channel& channel,
               const Path& causes_file)
    : options(given),
      policy(rules),
      slot(shared),
      causes(causes_file),
      sandbox(given.target, given.make_target),
      reached(given.reached.begin(), given.reached.end()),
      channel_(channel),
      triage_(sandbox, causes, [this] { return must_stop(); }) {}

/// A finding is of little use half reduced, so the last one may take a while longer.
bool Worker::must_stop() const {
  return slot.interrupted || now_seconds() > slot.deadline + std::max(options.seconds / 10, 120.0);
}

std::uint64_t Worker::budget() const {
  std::uint64_t done = 0;
  for (const auto& count : slot.statuses) done += count;
  // A target that took all the time to start still gets one case.
  const bool is_late = done > 0 && now_seconds() >= slot.deadline;
  return slot.enough || slot.interrupted || is_late ? 0 : slot.runs - done;
}

const Case* Worker::next_seed() {
  return slot.seeds_taken < options.seeds.size() ? &options.seeds[slot.seeds_taken++] : nullptr;
}

std::string Worker::record(const Case& program, const oracle::Verdict& verdict) {
  ++slot.statuses[static_cast<int>(verdict.status)];
  unsent_.record(verdict, &program.fn);
  for (const std::uint64_t hash : verdict.feedback) {
    if (reached.insert(hash).second) unsent_.reached.insert(hash);
  }
  if (!verdict.failed()) {
    if (now_seconds() - sent_at_ > 0.25) flush();
    return "";
  }

  const repro::Triage::Diagnosis diagnosis = triage_.diagnose({program, verdict.worst()});
  const repro::Pattern& pattern = diagnosis.pattern;
  repro::Finding finding{.id = pattern.cause, .kind = pattern.symptom.kind};
  if (diagnosis.reduced) {
    finding = triage_.report(program, diagnosis, options.out);
  } else if (!pattern.known_as.empty()) {
    finding.standing = repro::Finding::Standing::Known;
    finding.title = finding.message = verdict.worst().message;
    finding.case_file = pattern.known_as;
  }
  unsent_.add(finding);
  flush();
  if (diagnosis.reduced && options.most_findings == 1 && finding.standing == repro::Finding::Standing::New)
    slot.deadline = 0;
  return pattern.cause;
}

void Worker::flush() {
  channel_.send(repro::encode(unsent_));
  unsent_ = {};
  sent_at_ = now_seconds();
}

void run_worker(const CampaignOptions& options, const Policy& policy, Slot& slot, Channel& channel,
                const Path& causes_file) {
  const bool inherits_a_suspect = slot.busy_since.exchange(0) > 0;
  auto worker = std::make_unique<Worker>(options, policy, slot, channel, causes_file);
  if (inherits_a_suspect) {
    const Case suspect = parse_case(slot.current.data());
    oracle::Verdict verdict = worker->sandbox.check(suspect);
    if (!verdict.failed()) verdict.notes.emplace_back("a crash or a hang did not happen again");
    worker->record(suspect, verdict);
    slot.seed = Random(slot.seed).next();
  }
  const auto finish = [&] {
    worker->flush();
    worker.reset();
  };
  if (options.guided && options.target.name == "engine" && has_libfuzzer()) run_libfuzzer(*worker, finish);
  run_feedback_loop(*worker);
  finish();
}

}  // namespace stridefuzz::fuzzers
