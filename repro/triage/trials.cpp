#include "repro/triage/trials.h"

#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {

oracle::Runner& Trials::runner_for(const oracle::TargetOptions& other) {
  return runners_.try_emplace(other.flags(), other, should_stop_).first->second;
}

oracle::Verdict Trials::check_in_turn(std::span<const Case> cases) const {
  if (should_stop_ && should_stop_()) throw Cancelled();
  oracle::TargetOptions untouched = target_;
  untouched.hunting = false;
  return oracle::Runner(untouched, should_stop_).check(cases).back();
}

bool Trials::confirm(Evidence& evidence) const {
  const console::Announcement announcement("confirming");
  oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  // A script says nothing of a gate's baseline, and a hang would only take its time once more.
  if (oracle::describe(target_).repro.define_compiled && !target_.is_gate() &&
      mismatch.kind != oracle::Kind::Timeout) {
    const TemporaryFolder folder;
    write_file(folder.path() / "repro.py", evidence.python);
    const auto [status, output] =
        oracle::run_python_script(target_, folder.path() / "repro.py", should_stop_);
    const bool shows_it = mismatch.kind == oracle::Kind::Crash ? status < 0 : status == 1;
    if (shows_it) {
      evidence.python_output = replace_all(output, folder.path().string() + "/", "");
      return true;
    }
    console::explain("triage: repro.py {}, so the case is checked in a clean process instead",
                     ending_of(status));
  }
  const oracle::Verdict verdict = check_cleanly(evidence.reduced.program);
  if (!verdict.fails_as(mismatch)) return false;
  mismatch = verdict.worst();
  return true;
}

oracle::Blame Trials::locate(const Failure& failure) {
  const console::Announcement announcement("locating the fault");
  const auto fails_on = [&](const oracle::TargetOptions& other) {
    const bool fails = runner_for(other).check(failure.program).shows(failure.mismatch);
    console::explain("triage: it {} with {}", fails ? "also fails" : "does not fail", other.flags());
    return fails;
  };
  const auto culprit = [&] {
    return oracle::Runner(target_, should_stop_).culprit(failure.program, failure.mismatch);
  };
  return oracle::describe(target_).locate({fails_on, culprit});
}

const std::string& Trials::environment() {
  if (environment_) return *environment_;
  const bool is_wanted = oracle::describe(target_).runs_in_python && target_.pass.empty();
  return environment_.emplace(
      is_wanted ? oracle::run_python_script(target_, "torch.utils.collect_env", should_stop_).output : "");
}

}  // namespace stridefuzz::repro
