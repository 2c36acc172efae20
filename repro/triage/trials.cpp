#include "repro/triage/trials.h"

#include "oracle/runner/proving.h"
#include "repro/translate/brief_repro.h"
#include "repro/translate/export.h"
#include "repro/triage/programs.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {

oracle::Runner& Trials::runner_for(const oracle::TargetOptions& other) {
  return runners_.try_emplace({other.flags(), other.hunting}, other, should_stop_).first->second;
}

oracle::Runner& Trials::for_programs(const oracle::Runner& runner) {
  oracle::TargetOptions options = runner.options();
  options.hunting = false;
  return runner_for(options);
}

oracle::Verdict Trials::check(const Evidence& evidence, oracle::Runner& runner) {
  return evidence.in_python ? for_programs(runner).check(evidence.in_python->reduced)
                            : runner.check(evidence.reduced.program);
}

oracle::Blame Trials::inspect(const Evidence& evidence, oracle::Runner& runner,
                              const oracle::Inquiry& inquiry) {
  const auto& [program, mismatch] = evidence.reduced;
  return evidence.in_python ? for_programs(runner).inspect(evidence.in_python->reduced, mismatch, inquiry)
                            : runner.inspect(program, mismatch, inquiry);
}

oracle::Verdict Trials::check_cleanly(const Evidence& evidence) const {
  return evidence.in_python ? clean_runner().check(evidence.in_python->reduced)
                            : clean_runner().check(evidence.reduced.program);
}

oracle::Runner Trials::clean_runner() const {
  if (should_stop_ && should_stop_()) throw Cancelled();
  oracle::TargetOptions untouched = target_;
  untouched.hunting = false;
  return oracle::Runner(untouched, should_stop_);
}

oracle::Verdict Trials::check_in_turn(std::span<const Case> cases) const {
  return clean_runner().check(cases).back();
}

bool Trials::is_shown_by(const std::string& script, Evidence& evidence) const {
  const TemporaryFolder folder;
  write_file(folder.path() / "repro.py", script);
  const auto [status, output] = oracle::run_python_script(target_, folder.path() / "repro.py", should_stop_);
  if (evidence.reduced.mismatch.kind == oracle::Kind::Crash ? status >= 0 : status != 1) {
    console::explain("triage: repro.py {}, so it does not show the failure: {}", ending_of(status), output);
    return false;
  }
  evidence.python = script;
  evidence.python_output = replace_all(output, folder.path().string() + "/", "");
  return true;
}

bool Trials::is_shown_by_a_script(Evidence& evidence) const {
  const auto& [program, mismatch] = evidence.reduced;
  if (oracle::describe(target_).simulated) {  // Its script needs the real device, so it cannot be tried.
    if (evidence.in_python) evidence.python = script_for(evidence.in_python->reduced, target_, mismatch);
    return false;
  }
  if (evidence.in_python) {
    return std::ranges::any_of(standalone_scripts(evidence.in_python->reduced, target_, mismatch),
                               [&](const std::string& script) { return is_shown_by(script, evidence); });
  }
  // A hang would only take its time once more.
  if (!oracle::describe(target_).repro.define_compiled || mismatch.kind == oracle::Kind::Timeout)
    return false;
  const std::optional<BriefRepro> brief =
      export_brief_repro(program, oracle::run_in_eager(program).reference, target_, mismatch);
  if (!brief || !is_shown_by(brief->script, evidence)) return is_shown_by(evidence.python, evidence);
  evidence.test = brief->test;
  evidence.float64 = brief->float64;
  return true;
}

bool Trials::confirm(Evidence& evidence) const {
  const console::Announcement announcement("confirming");
  oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  // A script says nothing of a gate's baseline.
  if (is_shown_by_a_script(evidence) && !target_.is_gate()) return true;
  const oracle::Verdict verdict = check_cleanly(evidence);
  if (!verdict.fails_as(mismatch)) return false;
  const std::string picture = std::exchange(mismatch, verdict.worst()).picture;
  if (mismatch.picture.empty()) mismatch.picture = picture;
  return true;
}

oracle::Blame Trials::locate(const Evidence& evidence, oracle::Runner& runner,
                             std::vector<std::string> blamed) {
  const console::Announcement announcement("locating the fault");
  const auto fails_on = [&](const oracle::TargetOptions& other) {
    const bool fails = check(evidence, runner_for(other)).shows(evidence.reduced.mismatch);
    console::explain("triage: it {} with {}", fails ? "also fails" : "does not fail", other.flags());
    return fails;
  };
  oracle::Inquiry inquiry{.wants_workarounds = true, .wants_places = true, .blamed = std::move(blamed)};
  for (const std::span<const Step> steps : {removing_steps(), input_steps()}) {
    constexpr std::size_t kMostOfAKind = 4;
    if (!runner.target().locates_its_faults || evidence.in_python) break;
    std::vector<Case> cases = smaller_cases(evidence.reduced.program, steps);
    std::erase_if(cases, [](const Case& program) { return program.fn.statements.empty(); });
    cases.resize(std::min(cases.size(), kMostOfAKind));
    inquiry.neighbours.insert(inquiry.neighbours.end(), cases.begin(), cases.end());
  }
  const auto proofs = [&] {
    const auto fails = [&](const Case& witness) { return runner.check(witness).failed(); };
    return oracle::prove(runner.options(), evidence.reduced.program, {}, fails, should_stop_);
  };
  const double begun = now_seconds();
  oracle::Blame blame = runner.target().locate({fails_on, inspect(evidence, runner, inquiry), proofs});
  console::explain("triage: locating it in {} took {:.2f} s", blame.stage, now_seconds() - begun);
  return blame;
}

const std::string& Trials::environment() {
  if (environment_) return *environment_;
  const bool is_wanted = oracle::describe(target_).runs_in_python && target_.pass.empty();
  return environment_.emplace(
      is_wanted ? oracle::run_python_script(target_, "torch.utils.collect_env", should_stop_).output : "");
}

}  // namespace stridefuzz::repro
