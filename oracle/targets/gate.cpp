#include "oracle/targets/gate.h"

#include "support/activity.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

std::ptrdiff_t uncompiled_calls(const Verdict& verdict) {
  return std::ranges::count(verdict.omissions, Reason::NotCompiled, &Omission::reason);
}

}  // namespace

Verdict catching_refusals(const std::function<Verdict()>& judge) {
  try {
    return judge();
  } catch (const Refusal& refusal) {
    return {.status = Status::Refused, .reason = refusal.what()};
  }
}

std::optional<Verdict> Gate::excuse_for(const Verdict& before) {
  if (before.shows_no_difference()) return std::nullopt;
  return before.failed() ? Verdict{.status = Status::Refused, .reason = std::string(kFailsWithoutTheChange)}
                         : before;
}

std::optional<Verdict> Gate::excuse(const Case& program, const Reference& reference) {
  return excuse_for(without_change(program, reference));
}

Verdict Gate::held_to_baseline(const std::function<Verdict()>& with,
                               const std::function<Verdict()>& without) {
  Verdict verdict = catching_refusals(with);
  const bool is_refused = verdict.status == Status::Refused && verdict.reason != kErrorsAreSkipped;
  if (is_refused || (verdict.shows_no_difference() && uncompiled_calls(verdict) > 0)) {
    const StepScope step(Step::Baseline);
    const Verdict before = catching_refusals(without);
    if (before.shows_no_difference() &&
        (is_refused || uncompiled_calls(before) < uncompiled_calls(verdict))) {
      const std::string reason = is_refused ? "refused: " + verdict.reason : "not compiled in every call";
      verdict.status = Status::Failed;
      verdict.mismatches = {{Kind::Error, "errors",
                             "it compiles without the change, and with it is " + reason,
                             fingerprint_of(reason), reason}};
    }
  }
  return verdict;
}

Verdict Gate::judge(const Case& program, const Reference& reference) {
  Verdict verdict = held_to_baseline([&] { return with_change(program, reference); },
                                     [&] { return without_change(program, reference); });
  if (verdict.meets_the_change()) {
    for (const Statement& statement : program.fn.statements)
      verdict.feedback.push_back(stable_hash(statement.name()) >> 16);
  }
  return verdict;
}

Description gated(Description target, const TargetOptions& options,
                  std::function<std::unique_ptr<Target>()> start) {
  if (!options.pass.empty() && !options.baseline_python.empty())
    throw InputError("a gate has either --pass or --baseline-python");
  if (has_extension(options.pass, ".py"))
    throw InputError("name the function too: --pass {}:NAME", options.pass);
  target.start = std::move(start);
  target.takes_a_gate = true;
  // A pass has only the gate's short time, and is written for plain graphs.
  if (!options.pass.empty()) {
    Profile& profile = target.profile;
    profile.constructs = profile.spare_calls = profile.harvested = profile.pairs = profile.python_programs =
        0;
    profile.local_edits = 0;
  }
  target.merge_target.clear();  // A merge would miss what the change adds.
  target.earlier_stage.reset();
  if (options.name == "engine") target.with_real_code = options.named("engine:host");
  if (options.pass.empty()) {
    target.locate = [](const Experiments& experiments) {
      Blame blame = experiments.inspection;
      if (blame.stage.empty()) blame.stage = "what differs from the baseline";
      return blame;
    };
    return target;
  }
  Blame blame{"the pass " + options.pass};
  if (options.has_fx_pass())
    blame.location = {{options.source_of_pass(), options.pass.substr(options.pass.rfind(':') + 1)}};
  target.label = blame.location.empty() ? Path(options.pass).filename().string() : blame.location[0].function;
  target.locates_its_faults = false;
  target.locate = [blame](const Experiments&) { return blame; };
  return target;
}

}  // namespace stridefuzz::oracle
