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
    worker.record(
        Case(), oracle::Verdict::invalid(oracle::InvalidCode::EagerCrash, "eager may have damaged the heap"));
  } else if (was_checking && !death.subject.empty()) {
    const Case suspect = parse_case(death.subject);
    oracle::Verdict verdict = worker.runner().check(suspect);
    if (!verdict.failed()) verdict.notes.emplace_back(oracle::kDeathDidNotRepeat);
    worker.record(suspect, verdict);
  } else if (death.step == Step::Generating) {
    worker.record(Case(), oracle::verdict_on(death));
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
  triage_.limit_reductions(options.seconds_to_reduce);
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
  const bool is_late = options.generates && done > 0 && now_seconds() >= slot.schedule.deadline;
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

bool Worker::fails_earlier(const repro::Evidence& evidence) {
  try {
    return evidence.reduced.mismatch.kind != oracle::Kind::Timeout &&
           triage_.fails_on_the_earlier_stage(evidence);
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
  std::optional<repro::Cause> cause;
  if (verdict.failed()) {
    const oracle::Mismatch& mismatch = verdict.worst();
    const repro::Traits traits = oracle::run_in_eager(program).traits;
    const repro::Evidence evidence = repro::evidence_of({program, mismatch});
    cause = causes.likely_cause_of({mismatch.kind, mismatch.fingerprint, traits});
    queue_.push(evidence, traits, !cause && !options.drains() && fails_earlier(evidence));
    next_look_at_the_queue_ = 0;
  }
  if (now_seconds() - sent_at_ > 0.25) send();
  return cause ? cause->id : "";
}

std::string Worker::record(const oracle::PythonProgram& program, const oracle::Verdict& verdict) {
  ++slot.statuses[static_cast<int>(verdict.status)];
  unsent_.record(verdict, nullptr);
  ++unsent_.notes["a Python program"];
  if (!verdict.failed()) return "";
  const repro::Traits traits = oracle::traits_of_python(program.source);
  queue_.push(repro::evidence_of(program, verdict.worst()), traits);
  next_look_at_the_queue_ = 0;
  return causes.likely_cause_of({verdict.worst().kind, verdict.worst().fingerprint, traits})
      .value_or(repro::Cause())
      .id;
}

void Worker::check_rejected(const Case& program) try {
  if (!runner_.target().takes_python_programs || !runner_.target().contract.promises("rejections")) return;
  const oracle::PythonProgram printed{oracle::print_python(program, options.target.device),
                                      oracle::PythonProgram::kGenerated};
  record(printed, screening_.check(printed, /*needs_code=*/true));
} catch (const InputError& error) {
  console::explain("Its arguments cannot be made: {}", error.what());
} catch (const Refusal& refusal) {
  console::explain("Python cannot say it: {}", refusal.what());
}

void Worker::send(Json message) {
  for (const auto& [reason, count] : std::exchange(*policy.dropped, {}))
    unsent_.dropped.emplace(reason, count);
  message["summary"] = std::exchange(unsent_, {});
  link_.send(message);
  sent_at_ = now_seconds();
}

bool Worker::recheck(repro::Pending& pending) {
  repro::Evidence& evidence = pending.evidence;
  const auto& python = evidence.in_python;
  oracle::Verdict verdict = python ? runner_.check(python->reduced) : runner_.check(evidence.reduced.program);
  if (!verdict.failed() && evidence.reduced.program != evidence.original)
    verdict = runner_.check(evidence.reduced.program = evidence.original);
  if (verdict.failed()) {
    evidence.reduced.mismatch = verdict.worst();
  } else {
    console::explain("triage: {} fails no more", pending.name);
    verdict.notes.emplace_back("a pending failure fails no more");
  }
  unsent_.record(verdict, python ? nullptr : &evidence.original.fn);
  ++slot.rechecked[static_cast<int>(verdict.status)];
  return verdict.failed();
}

bool Worker::triage_next(double until) {
  const double begun = now_seconds();
  std::optional<repro::Pending> pending = begun < until && !slot.interrupted ? queue_.take() : std::nullopt;
  if (!pending) return false;
  bool is_done = true;
  stop_at_ = until;
  try {
    if (!pending->is_left_over || recheck(*pending)) {
      const repro::Finding finding =
          triage_.see_through(pending->evidence, options.out, checked_, /*may_guess=*/!options.is_thorough);
      unsent_.add(finding);
      if (finding.status == repro::Finding::Status::New && !finding.title.empty()) ++own_findings_;
    }
    queue_.close(*pending);
    ++slot.schedule.failures_triaged;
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
  constexpr std::size_t kMostWaiting = 500;
  while (!has_enough()) {
    const double now = now_seconds();
    const double each = static_cast<double>(queue_.size()) / options.jobs;
    const bool must_catch_up =
        queue_.size() >= kMostWaiting || (needs_an_empty_queue() && schedule.is_behind(each, now));
    if (!options.drains() && !must_catch_up && !schedule.is_triage_due(now)) return;
    const double until = !options.generates ? schedule.deadline
                         : options.drains() ? INFINITY
                         : must_catch_up    ? schedule.deadline + Schedule::kGrace
                                            : schedule.end_of_triage(now);
    if (triage_next(until)) continue;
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
      std::optional<repro::Pending> pending = queue_.take();
      if (!pending) break;
      is_new = triage_.repeats_cleanly(taken.emplace_back(std::move(*pending)).evidence);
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
  if (!options.generates) return send();
  // A check that ran long may have ended well past the deadline.
  const double end = slot.interrupted
                         ? now_seconds()
                         : std::max(slot.schedule.deadline, now_seconds() - Schedule::kGrace / 3);
  // Only a reduced failure can be known. With nothing known, one that repeats is new.
  const bool is_anything_known =
      options.is_thorough || !causes.all().empty() || causes.excuses_builtin_bugs();
  const double grace = is_anything_known ? Schedule::kGraceForTheStatus : Schedule::kGrace;
  while (needs_an_empty_queue() && triage_next(end + grace)) {
  }
  if (!has_a_finding() && !is_anything_known)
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
    if (options.sweeps) {
      run_sweep_loop(*worker);
      finish();
    }
    if (options.guided && options.generates && worker->runner().target().has_edge_counters && has_libfuzzer())
      run_libfuzzer(*worker, finish);
    run_feedback_loop(*worker);
  } catch (const Cancelled&) {
    console::explain("The cases that were being checked are given up.");
  }
  finish();
}

}  // namespace stridefuzz::fuzzers
