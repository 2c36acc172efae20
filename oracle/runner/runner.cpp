#include "oracle/runner/runner.h"

#include <csignal>

#include "oracle/client/worker.h"
#include "oracle/runner/wire.h"
#include "support/console.h"
#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

PythonProgram program_in(const Json& request) {
  return {request.at("source"), request.at("file"), {.code = request.at("variation")}};
}

/// A program that does not load leaves the process fit for the next.
Json check_python(Target& target, const Json& request, Excuse order) {
  try {
    return {{"verdict", target.judge_python(program_in(request), order)}, {"is_spent", target.is_spent()}};
  } catch (const InputError& error) {
    return {{"bad_program", error.what()}, {"is_spent", target.is_spent()}};
  } catch (const Refusal& refusal) {
    return {{"verdict", Verdict{.status = Status::Refused, .reason = refusal.what()}}};
  }
}

Verdict verdict_in(const Json& reply) {
  if (reply.contains("bad_program")) throw InputError("{}", reply.value("bad_program", ""));
  return reply.at("verdict");
}

Json answer(Target& target, const Json& request, bool hunting) {
  const std::string action = request.at("do");
  if (action == "prepare") {
    const StepScope step(Step::Preparing);
    std::vector<Case> batch;
    for (const Json& program : request.at("cases")) batch.push_back(decode_case(program));
    target.prepare(batch);
    return Json::object();
  }
  if (action == "inspect") {
    const StepScope step(Step::Target);
    Inquiry inquiry{request.at("wants_workarounds"),
                    request.at("wants_places"),
                    {},
                    request.at("blamed"),
                    request.at("wants_only_the_divergence")};
    for (const Json& neighbour : request.at("neighbours"))
      inquiry.neighbours.push_back(decode_case(neighbour));
    if (!request.contains("case"))
      return target.inspect_python(program_in(request), request.at("failure"), inquiry);
    return target.inspect(decode_case(request.at("case")), request.at("failure"), inquiry);
  }
  const Excuse order = hunting && !request.contains("again") ? Excuse::AfterAFailure : Excuse::First;
  if (action == "check_python") return check_python(target, request, order);
  const Verdict verdict = check_case(target, decode_case(request.at("case")), order);
  return {{"verdict", verdict}, {"is_spent", target.is_spent()}};
}

}  // namespace

Limits limits_of(const TargetOptions& options) {
  const Description target = describe(options);
  return {target.seconds_per_case, options.megabytes, options.hunting && target.profile.harvested > 0};
}

Runner::Runner(TargetOptions options, std::function<bool()> should_stop)
    : options_(std::move(options)),
      target_(describe(options_)),
      should_stop_(std::move(should_stop)),
      shared_(target_.share()),
      process_(limits_of(options_), [this](const Link& link) { serve(link); }) {
  start();
}

void Runner::serve(const Link& link) const {
  std::unique_ptr<Target> target;
  {
    const StepScope step(Step::Starting);
    target = target_.start();
  }
  link.send(target->about());
  while (const std::optional<Json> request = link.receive())
    link.send(answer(*target, *request, options_.hunting));
}

void Runner::start() {
  if (process_.is_running()) return;
  about_ = std::get<Json>(process_.wait(should_stop_));
  is_fresh_ = true;
}

std::variant<Json, Death> Runner::ask(const Json& request) {
  start();
  process_.discard_output();
  process_.send(request);
  is_fresh_ = false;
  Supervised::Event event = process_.wait(should_stop_);
  if (const Death* death = std::get_if<Death>(&event)) return *death;
  Json reply = std::get<Json>(std::move(event));
  if (reply.value("is_spent", false)) process_.stop();
  return std::variant<Json, Death>(std::in_place_type<Json>, std::move(reply));
}

Verdict Runner::judge(Json request) {
  start();
  const bool was_alone = is_fresh_ && !options_.is_gate();
  const std::variant<Json, Death> first = ask(request);
  const Death* death = std::get_if<Death>(&first);
  if (death == nullptr) return verdict_in(std::get<Json>(first));
  // An earlier case may have done the damage. If there was none, a second hang would only double the wait.
  if (was_alone && death->mismatch.kind == Kind::Timeout) return verdict_on(*death);

  request["again"] = true;
  const std::variant<Json, Death> second = ask(request);
  if (const Death* again = std::get_if<Death>(&second)) return verdict_on(*again);
  Verdict verdict = verdict_in(std::get<Json>(second));
  if (death->step != Step::Target) return verdict;
  // The change may keep state from case to case, and the gate looks for the case that sets it off.
  if (options_.is_gate() && verdict.shows_no_difference()) return verdict_on(*death);
  verdict.notes.emplace_back(kDeathDidNotRepeat);
  return verdict;
}

std::size_t Runner::prepare(std::span<const Case> batch) {
  for (std::size_t count = std::min(batch.size(), target_.batch_size); count > 1; count /= 2) {
    Json cases = Json::array();
    for (const Case& program : batch.first(count)) cases.push_back(encode_case(program));
    const std::variant<Json, Death> outcome = ask({{"do", "prepare"}, {"cases", cases}});
    if (std::holds_alternative<Json>(outcome)) return count;
    // Halving finds the case that crashes it. For one that hangs it, that would take too long.
    if (std::get<Death>(outcome).mismatch.kind == Kind::Timeout) return count;
  }
  return 1;
}

std::vector<Verdict> Runner::check(std::span<const Case> batch) {
  switch_to_file("");
  std::vector<Verdict> verdicts;
  while (verdicts.size() < batch.size()) {
    if (process_.is_bloated()) process_.stop();
    const std::span<const Case> rest = batch.subspan(verdicts.size());
    const std::span<const Case> ready = rest.first(prepare(rest));
    const bool is_prepared = process_.is_running();
    const std::size_t deaths = process_.deaths();
    for (const Case& program : ready) {
      verdicts.push_back(judge({{"do", "check"}, {"case", encode_case(program)}}));
      if (is_prepared && (process_.deaths() > deaths || !process_.is_running())) break;  // The batch is lost.
    }
  }
  return verdicts;
}

Verdict Runner::check(const Case& program) { return check(std::span(&program, 1)).front(); }

void Runner::switch_to_file(const std::string& file) {
  if (std::exchange(file_, file) != file && !is_fresh_) process_.stop();
}

Verdict Runner::check(const PythonProgram& program) {
  switch_to_file(program.file);
  if (process_.is_bloated()) process_.stop();
  return judge(with_program({{"do", "check_python"}}, program));
}

Blame Runner::find_blame(Json request, const Mismatch& failure, const Inquiry& inquiry) {
  if (!target_.locates_its_faults || failure.kind == Kind::Crash || failure.kind == Kind::Timeout) return {};
  switch_to_file(request.value("file", ""));
  Json neighbours = Json::array();
  for (const Case& neighbour : inquiry.neighbours) neighbours.push_back(encode_case(neighbour));
  request.update({{"do", "inspect"},
                  {"wants_only_the_divergence", inquiry.wants_only_the_divergence},
                  {"failure", failure},
                  {"wants_workarounds", inquiry.wants_workarounds},
                  {"wants_places", inquiry.wants_places},
                  {"neighbours", neighbours},
                  {"blamed", inquiry.blamed}});
  const std::variant<Json, Death> outcome = ask(request);
  return std::holds_alternative<Json>(outcome) ? std::get<Json>(outcome).get<Blame>() : Blame();
}

Blame Runner::inspect(const Case& program, const Mismatch& failure, const Inquiry& inquiry) {
  return find_blame({{"case", encode_case(program)}}, failure, inquiry);
}

Blame Runner::inspect(const PythonProgram& program, const Mismatch& failure, const Inquiry& inquiry) {
  Blame blame = find_blame(with_program(Json::object(), program), failure, inquiry);
  process_.stop();  // Where it cannot fork, the trials have run in the worker itself.
  return blame;
}

PythonHelper::PythonHelper(const TargetOptions& options)
    : server_(ForkServer::of(options.python, device_in_python(options))),
      process_(limits_of(options), [options](const Link& link) {
        PythonWorker worker(
            {.python = options.python, .device = device_in_python(options), .libraries = options.libraries});
        while (const std::optional<Json> request = link.receive()) {
          const StepScope step(Step::Eager);
          link.send(worker.ask_about(program_in(*request), *request));
        }
      }) {}

Json PythonHelper::ask(const PythonProgram& program, Json request) {
  process_.send(with_program(std::move(request), program));
  Supervised::Event event = process_.wait();
  if (const Death* death = std::get_if<Death>(&event))
    throw InputError("{}: {}", program.file, verdict_on(*death).reason);
  return std::get<Json>(std::move(event));
}

Json ask_python(const TargetOptions& options, const Json& request, const std::string& doing) {
  const std::shared_ptr<ForkServer> server = ForkServer::of(options.python);
  const std::variant<Json, Death> outcome = run_once({.seconds_per_case = 600}, [&] {
    PythonWorker worker({.python = options.python});
    const console::Announcement announcement(doing);
    const StepScope step(Step::Eager);
    worker.send(request);
    return worker.reply();
  });
  if (const Death* death = std::get_if<Death>(&outcome)) throw Refusal("{}", death->mismatch.message);
  return std::get<Json>(outcome);
}

ScriptResult run_python_script(const TargetOptions& options, const std::string& name,
                               const std::function<bool()>& should_stop) {
  constexpr double kSecondsToLoadPyTorch = 30;  // Where there is no loaded process to fork.
  Limits limits = limits_of(options);
  limits.seconds_per_case += kSecondsToLoadPyTorch;
  Supervised process(limits, [&](const Link& link) {
    link.send(PythonWorker::run_script({.python = options.python, .device = options.device}, name));
  });
  const Supervised::Event event = process.wait(should_stop);
  const Json* status = std::get_if<Json>(&event);
  return {status != nullptr ? status->get<int>() : -SIGKILL, process.output()};
}

}  // namespace stridefuzz::oracle
