#include "repro/triage.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "oracle/checks/picture.h"
#include "repro/export.h"
#include "repro/load.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

Symptom symptom_of(const Failure& failure, bool before_inductor) {
  return {failure.mismatch.kind, failure.mismatch.gist, before_inductor, traits_of(failure.program)};
}

/// The same cause gets the same folder in every run that reduces it alike.
std::string id_of(const Symptom& symptom, const std::string& target) {
  const Traits traits = symptom.kind == oracle::Kind::Error ? Traits() : symptom.traits;
  const std::string key = fmt::format("{} {} {} {}", target, symptom.gist, symptom.before_inductor, traits);
  return fmt::format("{}-{:06x}", symptom.kind, stable_hash(key) >> 40);
}

std::pair<int, std::string> run_python(const oracle::TargetOptions& target,
                                       std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), oracle::python_of(target));
  const std::unique_ptr<Child> child = Child::program(arguments, oracle::python_environment(target));
  const int status = child->finish(target.seconds_per_case() + 30);
  return {status, child->output()};
}

}  // namespace

Triage::Triage(oracle::Sandbox& sandbox, Causes& causes, std::function<bool()> should_stop)
    : sandbox_(sandbox),
      target_(sandbox.options()),
      causes_(causes),
      stages_(target_),
      should_stop_(std::move(should_stop)) {
  if (!should_stop_) should_stop_ = [] { return false; };
}

bool Triage::fails_before_inductor(const Failure& failure) {
  return target_.name == "torch:inductor" && !target_.is_gate() &&
         stages_.fails_with_backend("aot_eager", failure);
}

Symptom Triage::symptom(const Failure& failure) {
  return symptom_of(failure, fails_before_inductor(failure));
}

void Triage::learn_known(const Path& folder) {
  for (const auto& [path, program] : known_cases(folder, target_)) {
    const oracle::Verdict verdict = sandbox_.check(program);
    if (verdict.failed()) causes_.add({path, symptom({program, verdict.worst()}), path});
  }
}

/// A case that has a known cause's ingredients may hide another. So take some away, and look again.
std::optional<Failure> Triage::unexplained_part_of(const Failure& failure, bool before_inductor) {
  constexpr std::size_t kMostChecks = 3;
  std::vector<Case> parts = smaller_cases(failure.program);
  std::erase_if(parts, [&](const Case& part) {
    return causes_.explanation(symptom_of({part, failure.mismatch}, before_inductor)).has_value();
  });
  std::ranges::stable_sort(parts, std::greater(), [](const Case& part) { return part.fn.statements.size(); });
  parts.resize(std::min(parts.size(), kMostChecks));
  for (Case& part : parts) {
    const oracle::Verdict verdict = sandbox_.check(part);
    if (verdict.failed() && verdict.worst().is_same_failure(failure.mismatch))
      return Failure{std::move(part), verdict.worst()};
  }
  return std::nullopt;
}

Triage::Diagnosis Triage::reduce_until_explained(const Failure& failure, bool before_inductor,
                                                 oracle::Sandbox& sandbox) {
  // Each candidate that hangs takes the whole timeout, twice.
  const double deadline = failure.mismatch.kind == oracle::Kind::Timeout
                              ? now_seconds() + 4 * target_.seconds_per_case()
                              : INFINITY;
  std::optional<Pattern> known;
  Reduction reduction(
      failure, [&](const Case& candidate) { return sandbox.check(candidate); },
      [&](const Failure& best) {
        return (known = causes_.explanation(symptom_of(best, before_inductor))) || should_stop_() ||
               now_seconds() > deadline;
      });
  reduction.run(removing_steps());
  const Traits before_rewriting = traits_of(reduction.best().program);
  reduction.run_all();
  if (!known) return {{.symptom = symptom_of(reduction.best(), before_inductor)}, reduction.best()};

  // Next time these operators are enough to know it by.
  Pattern variant = *known;
  std::erase_if(variant.symptom.traits,
                [&](const std::string& trait) { return !before_rewriting.contains(trait); });
  std::ranges::copy_if(
      before_rewriting, std::inserter(variant.symptom.traits, variant.symptom.traits.end()),
      [](const std::string& trait) { return std::ranges::count(oracle::kFeatureNames, trait) == 0; });
  causes_.add(variant);
  return {*known};
}

Triage::Diagnosis Triage::diagnose(const Failure& failure) {
  const bool before_inductor = fails_before_inductor(failure);
  Failure suspect = failure;
  if (const std::optional<Pattern> known = causes_.explanation(symptom_of(failure, before_inductor))) {
    const bool may_hide_another =
        known->symptom.kind != oracle::Kind::Error && failure.mismatch.kind != oracle::Kind::Timeout;
    std::optional<Failure> part =
        may_hide_another ? unexplained_part_of(failure, before_inductor) : std::nullopt;
    if (!part) return {*known};
    suspect = std::move(*part);
  }

  // aot_eager is several times as fast.
  Diagnosis diagnosis = reduce_until_explained(
      suspect, before_inductor, before_inductor ? stages_.with_backend("aot_eager") : sandbox_);
  if (before_inductor && diagnosis.reduced) {
    const oracle::Verdict verdict = sandbox_.check(diagnosis.reduced->program);
    if (!verdict.failed() || !verdict.worst().is_same_failure(suspect.mismatch))
      diagnosis = reduce_until_explained(suspect, true, sandbox_);
  }
  if (!diagnosis.reduced) return diagnosis;

  const std::string id = id_of(diagnosis.pattern.symptom, target_.name);
  const bool is_taken = std::ranges::count(causes_.patterns(), id, &Pattern::cause) > 0;
  diagnosis.pattern = causes_.claim({id, diagnosis.pattern.symptom});
  if (diagnosis.pattern.cause != id || is_taken) diagnosis.reduced.reset();
  return diagnosis;
}

Failure Triage::reduce(const Failure& failure) {
  Reduction reduction(
      failure, [&](const Case& candidate) { return sandbox_.check(candidate); },
      [&](const Failure&) { return should_stop_(); });
  reduction.run_all();
  reduction.respell(target_.is_torch() ? Spelling::Python : Spelling::Aten);
  return reduction.best();
}

/// A torch target is confirmed by its repro.py, which is an untouched torch.compile in a fresh process.
bool Triage::confirm(Evidence& evidence) {
  oracle::TargetOptions untouched = target_;
  untouched.hunting = false;
  oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  if (target_.is_torch() && !target_.is_gate()) {
    const TemporaryFolder folder;
    write_file(folder.path() / "repro.py", evidence.python);
    const auto [status, output] = run_python(untouched, {folder.path() / "repro.py"});
    evidence.python_output = replace_all(output, folder.path().string() + "/", "");
    const bool raised = contains(output, "Traceback (most recent call last)");
    if (status != 0 && (mismatch.gist.empty()                  ? contains(output, "DIFFERS")
                        : mismatch.kind == oracle::Kind::Error ? raised
                                                               : status < 0))
      return true;
    evidence.python_output.clear();
  }
  const oracle::Verdict verdict = sandbox_.fresh(untouched).check(evidence.reduced.program);
  if (!verdict.failed() || !verdict.worst().is_same_failure(mismatch)) return false;
  mismatch = verdict.worst();
  return true;
}

Finding Triage::report(const Case& original, const Diagnosis& diagnosis, const Path& out) {
  Reduction reduction(diagnosis.reduced.value(),
                      [&](const Case& candidate) { return sandbox_.check(candidate); });
  const bool hangs = reduction.best().mismatch.kind == oracle::Kind::Timeout;
  if (!hangs) reduction.respell(target_.is_torch() ? Spelling::Python : Spelling::Aten);
  Evidence evidence{original, reduction.best()};
  Failure& reduced = evidence.reduced;
  const std::string title = title_of(reduced);
  reduced.program.notes.lines = {fmt::format("{}: {}", target_.name, title)};
  // The message should name the lines of the file that the user will open.
  reduced.program = parse_case(print_case(reduced.program));
  if (const oracle::Verdict again = hangs ? oracle::Verdict() : sandbox_.check(reduced.program);
      again.failed() && again.worst().is_same_failure(reduced.mismatch))
    reduced.mismatch = again.worst();
  evidence.python =
      export_python(reduced.program, target_,
                    target_.is_torch() ? std::vector{reduced.mismatch.check} : std::vector<std::string>());

  const bool confirmed = confirm(evidence);
  // A crash leaves only eager to draw.
  if (reduced.mismatch.picture.empty()) {
    const oracle::Run eager = oracle::observe_reference(reduced.program).run;
    if (!eager.empty())
      reduced.mismatch.picture = picture_of(eager[0], nullptr, &reduced.program.fn, reduced.mismatch);
  }
  if (confirmed && !should_stop_()) evidence.blame = stages_.blame(reduced);
  if (target_.is_torch() && target_.pass.empty() && !environment_)
    environment_ = run_python(target_, {"-W", "ignore", "-m", "torch.utils.collect_env"}).second;
  evidence.environment = environment_.value_or("");
  Finding finding{.id = diagnosis.pattern.cause,
                  .standing = confirmed ? Finding::Standing::New : Finding::Standing::Flaky,
                  .kind = reduced.mismatch.kind,
                  .title = title,
                  .message = reduced.mismatch.message,
                  .stage = evidence.blame.stage,
                  .statements = reduced.program.fn.statements.size()};
  write_finding(out / (confirmed ? "findings" : "flaky") / finding.id, finding, evidence, target_);
  return finding;
}

}  // namespace stridefuzz::repro
