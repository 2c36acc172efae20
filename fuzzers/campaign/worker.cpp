#include "fuzzers/campaign/worker.h"

#include <algorithm>
#include <bit>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "support/console.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

/// The worker before this one died of a case, in eager or in the target.
void account_for(const oracle::Death& death, Worker& worker) {
  WorkerSlot& slot = worker.slot;
  slot.seed = Random(slot.seed).next();
  const bool was_checking = std::exchange(slot.is_checking_in_process, false);
  if (death.is_outside_eager) {
    // If the fault is ours, it ends the campaign here.
    if (!death.subject.empty()) oracle::observe_untried(parse_case(death.subject));
    worker.record({}, oracle::Verdict::invalid(oracle::Flaw::EagerCrash, "eager may have damaged the heap"));
  } else if (was_checking && !death.subject.empty()) {
    const Case suspect = parse_case(death.subject);
    oracle::Verdict verdict = worker.runner().check(suspect);
    if (!verdict.failed()) verdict.notes.emplace_back(oracle::kDeathDidNotRepeat);
    worker.record(suspect, verdict);
  } else if (death.step == Step::Generating) {
    worker.record({}, oracle::verdict_on(death));
  }
}

}  // namespace

Worker::Worker(const Campaign& campaign, WorkerSlot& shared, const oracle::Link& link)
    : options(campaign.options),
      policy(campaign.policy),
      slot(shared),
      causes(campaign.causes_file),
      reached(options.reached.begin(), options.reached.end()),
      link_(link),
      runner_(options.target, [this] { return should_stop(); }),
      screening_(runner_, [this] { return should_stop(); }),
      queue_(campaign.queue, slot.index, causes),
      triage_(runner_, causes, [this] { return should_stop(); }) {
  if (slot.schedule.began == 0) slot.schedule.began = now_seconds();
  // Most of what fails in a hunt on Inductor is not Inductor's, and the queue puts that last.
  if (runner_.target().screen && runner_.target().earlier_stage) slot.schedule.triage_share = 0.25;
}

bool Worker::should_stop() const {
  return (heeds_interrupts_ && slot.interrupted) || now_seconds() > stop_at_;
}

bool Worker::has_enough() const {
  return options.most_findings > 0 &&
         std::max<std::size_t>(slot.findings, own_findings_) >= options.most_findings;
}

std::uint64_t Worker::budget() const {
  std::uint64_t done = 0;
  for (const auto& count : slot.statuses) done += count;
  // A target that took all the time to start still gets one case.
  const bool is_late = done > 0 && now_seconds() >= slot.schedule.deadline;
  return has_enough() || slot.interrupted || is_late ? 0 : slot.runs - std::min(done, slot.runs);
}

const Case* Worker::next_seed() {
  // Workers that mutate them all need all of them.
  const std::size_t place =
      options.generates ? slot.seeds_taken : slot.seeds_taken * options.jobs + slot.index;
  if (place >= options.seeds.size()) return nullptr;
  ++slot.seeds_taken;
  return &options.seeds[place];
}

bool Worker::fails_earlier(const repro::Failure& failure) {
  try {
    return failure.mismatch.kind != oracle::Kind::Timeout && triage_.fails_on_the_earlier_stage(failure);
  } catch (const Cancelled&) {
    return false;  // It must still get into the queue.
  }
}

std::string Worker::record(const Case& program, const oracle::Verdict& verdict) {
  ++slot.statuses[static_cast<int>(verdict.status)];
  unsent_.record(verdict, &program.fn);
  for (const std::uint64_t hash : verdict.feedback) {
    if (reached.insert(hash).second) unsent_.reached.insert(hash);
  }
  if (verdict.status != oracle::Status::Invalid) checked_.add(program);
  if (runner_.target().leaves_real_code_open(verdict) && verdict.meets_the_change() &&
      std::has_single_bit(++met_the_change_))
    unsent_.samples.push_back(print_case(program));
  std::optional<repro::Pattern> cause;
  if (verdict.failed()) {
    const oracle::Mismatch& mismatch = verdict.worst();
    const repro::Traits traits = repro::traits_of(program);
    cause = causes.likely_explanation({mismatch.kind, mismatch.gist, false, traits});
    const bool is_earlier = !cause && !options.drains() && fails_earlier({program, mismatch});
    if (!queue_.push({program, mismatch}, traits, is_earlier) && cause)
      unsent_.add(repro::sighting_of(*cause, mismatch));
    next_look_at_the_queue_ = 0;
  }
  if (now_seconds() - sent_at_ > 0.25) send();
  return cause ? cause->cause : "";
}

void Worker::send(Json message) {
  for (const auto& [reason, count] : std::exchange(*policy.dropped, {}))
    unsent_.dropped.emplace(reason, count);
  message["summary"] = std::exchange(unsent_, {});
  link_.send(message);
  sent_at_ = now_seconds();
}

bool Worker::recheck(repro::Pending& pending) {
  oracle::Verdict verdict = runner_.check(pending.smallest.program);
  if (!verdict.failed() && pending.smallest.program != pending.original) {
    pending.smallest.program = pending.original;
    verdict = runner_.check(pending.original);
  }
  if (verdict.failed()) {
    pending.smallest.mismatch = verdict.worst();
  } else {
    console::explain("triage: {} fails no more", pending.name);
    verdict.notes.emplace_back("a pending failure fails no more");
  }
  unsent_.record(verdict, &pending.original.fn);
  ++slot.rechecked[static_cast<int>(verdict.status)];
  return verdict.failed();
}

bool Worker::triage_next(Choice choice, double until) {
  const double begun = now_seconds();
  std::optional<repro::Pending> pending =
      begun < until && !slot.interrupted ? queue_.take(choice) : std::nullopt;
  if (!pending) return false;
  bool is_done = true;
  stop_at_ = until;
  try {
    if (!pending->is_left_over || recheck(*pending)) {
      const repro::Finding finding =
          triage_.see_through(pending->original, pending->smallest, options.out, checked_);
      unsent_.add(finding);
      if (finding.status == repro::Finding::Status::New && !finding.title.empty()) ++own_findings_;
    }
    queue_.close(*pending);
    send({{"closed", pending->name}});
  } catch (const Cancelled&) {
    queue_.put_back(*pending);
    is_done = false;
  }
  stop_at_ = INFINITY;
  slot.schedule.triage_seconds += now_seconds() - begun;
  console::explain("triage: {} {} {:.2f} s", pending->name, is_done ? "took" : "stays pending after",
                   now_seconds() - begun);
  return is_done;
}

void Worker::triage_while_due() {
  // Other workers add to the queue too, but listing it after each case would slow a quick target down.
  if (now_seconds() < next_look_at_the_queue_) return;
  const Schedule& schedule = slot.schedule;
  while (!has_enough() && (options.drains() || schedule.is_triage_due(now_seconds()))) {
    if (triage_next(Choice::Any, options.drains() ? INFINITY : schedule.end_of_triage(now_seconds())))
      continue;
    next_look_at_the_queue_ = now_seconds() + 1;
    return;
  }
}

bool Worker::is_a_pending_failure_new(double until) {
  heeds_interrupts_ = false;
  stop_at_ = until;
  std::vector<repro::Pending> taken;
  bool is_new = false;
  try {
    while (!is_new) {
      std::optional<repro::Pending> pending = queue_.take(Choice::Unfamiliar);
      if (!pending) break;
      is_new = triage_.is_new(taken.emplace_back(std::move(*pending)).smallest);
    }
  } catch (const Cancelled&) {
    console::explain("triage: there is no time to see whether {} repeats", taken.back().name);
  }
  for (const repro::Pending& pending : taken) queue_.put_back(pending);
  return is_new;
}

void Worker::finish() {
  next_look_at_the_queue_ = 0;
  triage_while_due();
  // A check that ran long may have ended well past the deadline.
  const double end = slot.interrupted
                         ? now_seconds()
                         : std::max(slot.schedule.deadline, now_seconds() - Schedule::kGrace / 3);
  // A finding says more than a pending failure, so the first is worth running over for.
  while (!has_a_finding() && triage_next(Choice::Unfamiliar, end + Schedule::kGrace)) {
  }
  if (!has_a_finding())
    unsent_.has_new_pending = is_a_pending_failure_new(end + Schedule::kGraceForTheStatus);
  send();
}

void run_worker(const Campaign& campaign, WorkerSlot& slot, const oracle::Link& link) {
  std::optional<Worker> worker;
  const auto finish = [&] {
    if (worker) worker->finish();
    worker.reset();
    link.finish();
  };
  try {
    worker.emplace(campaign, slot, link);
    const console::Announcement announcement("checking");
    if (link.previous_death) account_for(*link.previous_death, *worker);
    const CampaignOptions& options = campaign.options;
    if (options.guided && options.generates && worker->runner().target().has_edge_counters && has_libfuzzer())
      run_libfuzzer(*worker, finish);
    run_feedback_loop(*worker);
  } catch (const Cancelled&) {
    console::explain("The cases that were being checked are given up.");
  }
  finish();
}

}  // namespace stridefuzz::fuzzers
