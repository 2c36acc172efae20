#include "oracle/runner/supervised.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"
#include "support/usage.h"

namespace stridefuzz::oracle {
namespace {

constexpr double kSecondsBetweenPolls = 0.05;

// A limit counts CPU time, so that a busy machine makes no timeout. The clock is for a step that uses none:
// one that sleeps or is deadlocked, and one that waits for a disk or a core for ever.
constexpr double kLimitsAsleep = 5;
constexpr double kLimitsByTheClock = 200;

/// The first character of each line from the process.
enum class Tag : char { Message = 'm', Finished = 'f', BadInput = 'i', Refused = 'r', Failed = 'e' };

void say(const Channel& channel, Tag tag, const Json& content) {
  channel.send(static_cast<char>(tag) + dump(content));
}

int run_body(const std::function<void(Link&)>& body, Link link, const Channel& channel) {
  try {
    body(link);
    link.finish();
  } catch (const InputError& error) {
    say(channel, Tag::BadInput, error.what());
  } catch (const Refusal& error) {
    say(channel, Tag::Refused, error.what());
  } catch (const std::bad_alloc&) {
    std::fputs("An allocation has failed.\n", stderr);
    std::abort();  // A damaged heap shows in this way too, so it is judged like any crash.
  } catch (const std::exception& error) {
    say(channel, Tag::Failed, error.what());
  }
  return 0;
}

}  // namespace

Verdict verdict_on(const Death& death) {
  if (death.step == Step::Target) return {.status = Status::Failed, .mismatches = {death.mismatch}};
  if (death.step == Step::Baseline)
    return {.status = Status::Refused, .reason = std::string(kFailsWithoutTheChange)};
  if (death.mismatch.check != "crash")
    return Verdict::invalid(InvalidCode::Limit, "in eager it passes a limit: " + death.mismatch.fingerprint);
  return Verdict::invalid(InvalidCode::EagerCrash,
                          "eager itself crashes on it: " + death.mismatch.fingerprint);
}

void Link::send(const Json& message) const { say(channel_, Tag::Message, message); }

std::optional<Json> Link::receive() const {
  const std::optional<std::string> line = channel_.receive();
  if (!line) return std::nullopt;
  return std::make_optional<Json>(Json::parse(*line));
}

void Link::finish() const {
  say(channel_, Tag::Finished, nullptr);
  exit_child(0);
}

Supervised::Supervised(Limits limits, std::function<void(Link&)> body)
    : limits_(limits), body_(std::move(body)) {}

void Supervised::start() {
  if (child_) return;
  activity_ = make_shared_with_children<Activity>();
  megabytes_at_first_ = private_megabytes(getpid());
  stopwatch_ = {};
  child_ = std::make_unique<Child>([&](Channel& channel) {
    report_activity_to(*activity_, fatal_subjects_);
    return run_body(body_, Link(channel, previous_death_, deaths_), channel);
  });
  previous_death_.reset();
}

void Supervised::stop() {
  if (!child_) return;
  show_output();
  last_output_ = child_->output();
  if (activity_->step != Step::Harness) child_->finish(0);  // It would not notice its channel close.
  child_.reset();
}

void Supervised::send(const Json& message) {
  start();
  child_->channel().send(dump(message));
}

void Supervised::show_output() {
  if (console::is_verbose()) console::write_verbose(child_->take_new_output());
}

void Supervised::discard_output() {
  if (!child_) return;
  show_output();
  child_->discard_output();
}

double Supervised::growth() const {
  if (!child_) return 0;
  double most = private_megabytes(child_->pid()) - megabytes_at_first_;
  for (const Activity::Helper& helper : activity_->helpers) {
    if (helper.pid != 0)
      most = std::max(most, private_megabytes_with_children(helper.pid) - helper.megabytes_at_first);
  }
  return most;
}

double Supervised::limit_of(Step step) const {
  switch (step) {
    case Step::Harness: return INFINITY;
    case Step::Starting:
    case Step::Preparing: return 300;
    case Step::Generating: return 30;
    default: return limits_.seconds_per_case;
  }
}

bool Supervised::is_overdue() {
  // Most steps are over before the first look, so the CPU time up to it is not counted.
  constexpr double kLooksPerLimit = 20;
  const double now = now_seconds();
  if (stopwatch_.started == 0 || stopwatch_.serial != activity_->serial)
    stopwatch_ = {activity_->serial, now, now};
  const double limit = limit_of(activity_->step);
  if (now - stopwatch_.last_look < limit / kLooksPerLimit) return false;

  std::vector<pid_t> groups{child_->pid()};
  for (const Activity::Helper& helper : activity_->helpers) {
    if (helper.pid != 0) groups.push_back(helper.pid);
  }
  const Usage usage = usage_of_groups(groups);
  if (!stopwatch_.cpu_at_first_look) stopwatch_.cpu_at_first_look = usage.cpu_seconds;
  // We may have been kept waiting ourselves, and one look says little about a long time.
  if (usage.is_asleep) stopwatch_.asleep += std::min(now - stopwatch_.last_look, limit / 2);
  stopwatch_.last_look = now;
  const bool is_over = usage.cpu_seconds - *stopwatch_.cpu_at_first_look > limit ||
                       stopwatch_.asleep > kLimitsAsleep * limit ||
                       now - stopwatch_.started > kLimitsByTheClock * std::max(limit, 1.0);
  return is_over && stopwatch_.serial == activity_->serial;
}

Mismatch Supervised::post_mortem() {
  child_->finish(10);
  const std::string helper_ending = activity_->helper_ending.data();
  const std::string ending = helper_ending.empty() ? child_->ending() : helper_ending;
  Mismatch crash{Kind::Crash, "crash", "the target's process " + ending, ending};
  // A sanitizer's summary tells crashes apart better than the exit status does.
  const std::string output = child_->output();
  if (const std::size_t summary = output.find("SUMMARY: "); summary != std::string::npos) {
    crash.message += ": " + std::string(first_line(output.substr(summary)));
    crash.fingerprint = fingerprint_of(output.substr(summary));
  }
  return crash;
}

bool Supervised::excuses_a_crash() {
  constexpr double kSecondsBetweenExcuses = 300;
  return limits_.runs_unchecked_operators &&
         now_seconds() >= std::exchange(excuses_a_crash_from_, now_seconds() + kSecondsBetweenExcuses);
}

Death Supervised::record_death(Step step, Mismatch mismatch) {
  child_->finish(0);
  stop();
  mismatch.log = last_output_;
  Death death{step, activity_->subject.data(), std::move(mismatch)};
  const std::string ending = replace_all(death.mismatch.message, "the target's process", "it");
  if (death.step == Step::Starting)
    throw EnvironmentError("the target does not start: {}\n{}", ending, last_output_);
  if (death.step == Step::Harness && !excuses_a_crash())
    throw EnvironmentError("a worker failed outside any case: {}\n{}", ending, last_output_);
  const bool is_eagers = activity_->is_in_eager || activity_->helper_ending[0] != '\0';
  // Only our own code is built with UBSan.
  const bool is_ours = !is_eagers || contains(last_output_, "SUMMARY: UndefinedBehaviorSanitizer");
  const bool is_in_our_part =
      (step == Step::Eager || step == Step::Generating) && death.mismatch.check == "crash" && is_ours;
  if (is_in_our_part && !excuses_a_crash())
    throw InternalError(
        fmt::format("outside eager and the target, {}\n{}{}", ending, last_output_, death.subject));
  death.is_outside_eager = is_in_our_part || step == Step::Harness;
  console::explain("runner: {}, so it is replaced", death.mismatch.message);
  if (activity_->subject_hash != 0 && !death.is_outside_eager)
    fatal_subjects_.insert(activity_->subject_hash);
  ++deaths_;
  previous_death_ = death;
  return death;
}

Supervised::Event Supervised::unpack(const std::string& line) {
  const auto tag = static_cast<Tag>(line.at(0));
  Json content = Json::parse(line.substr(1));
  if (tag == Tag::Message) return Event(std::in_place_type<Json>, std::move(content));

  constexpr double kSecondsForALeakCheck = 120;
  const int status = child_->finish(tag == Tag::Finished ? kSecondsForALeakCheck : 0);
  stop();
  if (tag == Tag::BadInput) throw InputError("{}", content.get<std::string>());
  if (tag == Tag::Refused) throw Refusal("{}", content.get<std::string>());
  if (tag == Tag::Failed) throw EnvironmentError("{}", content.get<std::string>());
  if (status != 0) throw EnvironmentError("a worker {} at its end:\n{}", ending_of(status), last_output_);
  return Finished();
}

Supervised::Event Supervised::poll(double seconds) {
  start();
  const double deadline = now_seconds() + seconds;
  do {
    const std::optional<std::string> line =
        child_->channel().receive(std::min(seconds, kSecondsBetweenPolls));
    show_output();
    console::tick();
    if (line) return unpack(*line);
    const Step step = activity_->step;
    if (child_->channel().closed()) return record_death(step, post_mortem());
    if (step != Step::Harness && step != Step::Starting && growth() > limits_.megabytes) {
      return record_death(
          step, {Kind::Crash, "memory", "the target's process takes more memory than --memory allows",
                 "out of memory"});
    }
    if (step != Step::Harness && is_overdue()) {
      return record_death(
          step, {Kind::Timeout, "timeout",
                 fmt::format("the target gives no answer in {} seconds", limit_of(step)), "no answer"});
    }
  } while (now_seconds() < deadline);
  return Nothing();
}

Supervised::Event Supervised::wait(const std::function<bool()>& should_stop) {
  while (true) {
    if (Event event = poll(kSecondsBetweenPolls); !std::holds_alternative<Nothing>(event)) return event;
    if (!should_stop || !should_stop()) continue;
    stop();
    throw Cancelled();
  }
}

std::variant<Json, Death> run_once(const Limits& limits, const std::function<Json()>& task,
                                   const std::function<bool()>& should_stop) {
  Supervised process(limits, [&](Link& link) { link.send(task()); });
  Supervised::Event event = process.wait(should_stop);
  if (const Death* death = std::get_if<Death>(&event)) return *death;
  return std::variant<Json, Death>(std::in_place_type<Json>, std::get<Json>(std::move(event)));
}

Json run_to_the_end(const Limits& limits, const std::function<Json(const Link&)>& task,
                    const std::function<bool()>& should_stop) {
  constexpr int kMostDeaths = 1000;
  Supervised process(limits, [&](Link& link) { link.send(task(link)); });
  for (int deaths = 0; deaths < kMostDeaths; ++deaths) {
    Supervised::Event event = process.wait(should_stop);
    if (Json* result = std::get_if<Json>(&event)) return std::move(*result);
    const Death& death = std::get<Death>(event);
    if (death.subject.empty() && death.step != Step::Generating) break;  // It would only die there again.
  }
  throw EnvironmentError("eager keeps crashing or hanging:\n{}", process.output());
}

}  // namespace stridefuzz::oracle
