#pragma once

#include <functional>
#include <optional>
#include <set>
#include <variant>

#include "oracle/checks/verdict.h"
#include "support/activity.h"
#include "support/json.h"
#include "support/process.h"

// The only code that isolates, limits, restarts and retries. Whatever runs a case does so in a supervised
// process: a target, a generator, a reduction, an import. That process says which step it is in
// (support/activity.h). Its supervisor holds each step to a limit, tells from the step whose fault a death
// was, and starts the process anew. `Runner` builds on that to get verdicts, and runs a case a second time
// before it blames it for a death.
namespace stridefuzz::oracle {

struct Limits {
  double seconds_per_case = 30;  // Of CPU time. Steps that are about no one case have limits of their own.
  double megabytes = 4000;       // How far a process may grow.
  /// Any of PyTorch's operators may run, on arguments that it does not check. One that damages the heap kills
  /// the process later, perhaps in our code. Such a crash is then ours only if another follows soon.
  bool runs_unchecked_operators = false;
};

struct Death {
  Step step = Step::Target;
  std::string subject;  // The case that it had taken, if any.
  Mismatch mismatch;    // A crash or a timeout.
  bool is_outside_eager = false;
};

/// What a death in each step says of the case.
Verdict verdict_on(const Death& death);

/// The supervised process's end of the conversation.
class Link {
 public:
  Link(Channel& channel, std::optional<Death> previous, std::size_t deaths)
      : previous_death(std::move(previous)), earlier_deaths(deaths), channel_(channel) {}

  void send(const Json& message) const;
  /// Empty once the supervisor has no more use for this process.
  std::optional<Json> receive() const;
  /// For a body that cannot return.
  [[noreturn]] void finish() const;

  const std::optional<Death> previous_death;  // Of the process that this one replaces.
  const std::size_t earlier_deaths;

 private:
  Channel& channel_;
};

class Supervised {
 public:
  struct Nothing {};
  struct Finished {};
  using Event = std::variant<Nothing, Json, Death, Finished>;

  /// The process starts when it is first needed, and again whenever it is needed after it has ended.
  Supervised(Limits limits, std::function<void(Link&)> body);

  void send(const Json& message);
  /// Waits at most `seconds`. Throws what the body throws, and EnvironmentError for a death that is no
  /// case's.
  Event poll(double seconds);
  /// Waits for anything but `Nothing`. Once `should_stop` says so, it ends the process and throws Cancelled.
  Event wait(const std::function<bool()>& should_stop = {});

  bool is_running() const { return child_ != nullptr; }
  std::size_t deaths() const { return deaths_; }
  void stop();
  /// Whether what it has leaked leaves too little room for another case.
  bool is_bloated() const { return growth() > limits_.megabytes / 2; }

  /// The end of what it and its helpers have printed.
  std::string output() const { return child_ ? child_->output() : last_output_; }
  void discard_output();

 private:
  /// The time that the present step has taken.
  struct Stopwatch {
    std::uint64_t serial = 0;
    double started = 0;
    double last_look = 0;
    std::optional<double> cpu_at_first_look;
    double asleep = 0;
  };

  void start();
  Event unpack(const std::string& line);
  double growth() const;
  double limit_of(Step step) const;
  bool is_overdue();
  Mismatch post_mortem();
  bool excuses_a_crash();
  Death record_death(Step step, Mismatch mismatch);
  void show_output();

  Limits limits_;
  std::function<void(Link&)> body_;
  std::shared_ptr<Activity> activity_;
  std::unique_ptr<Child> child_;
  double megabytes_at_first_ = 0;
  Stopwatch stopwatch_;
  std::string last_output_;
  std::optional<Death> previous_death_;
  std::size_t deaths_ = 0;
  double excuses_a_crash_from_ = 0;  // By the clock.
  std::set<std::uint64_t> fatal_subjects_;
};

/// Runs `task` apart, once.
std::variant<Json, Death> run_once(const Limits& limits, const std::function<Json()>& task,
                                   const std::function<bool()>& should_stop = {});

/// Runs `task` apart, and from its start again whenever a case kills it. `take_subject` then refuses that
/// case.
Json run_to_the_end(const Limits& limits, const std::function<Json(const Link&)>& task,
                    const std::function<bool()>& should_stop = {});

}  // namespace stridefuzz::oracle
