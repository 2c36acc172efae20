#include "repro/triage/triage.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "oracle/checks/picture.h"
#include "repro/translate/export.h"
#include "repro/translate/load.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

Symptom symptom_of(const Failure& failure, bool in_earlier_stage) {
  return {failure.mismatch.kind, failure.mismatch.gist, in_earlier_stage, traits_of(failure.program)};
}

/// The same cause gets the same folder in every run that reduces it alike.
std::string id_of(const Symptom& symptom, const std::string& target) {
  const Traits traits = symptom.kind == Kind::Error ? Traits() : symptom.traits;
  const std::string key = fmt::format("{} {} {} {}", target, symptom.gist, symptom.in_earlier_stage, traits);
  return fmt::format("{}-{:06x}", symptom.kind, stable_hash(key) >> 40);
}

/// The operators that a failure had before they were rewritten. Next time those are enough to know `cause`
/// by.
Pattern variant_of(Pattern cause, const Traits& before_rewriting) {
  Traits& traits = cause.symptom.traits;
  std::erase_if(traits, [&](const std::string& trait) { return !before_rewriting.contains(trait); });
  std::ranges::copy_if(before_rewriting, std::inserter(traits, traits.end()), [](const std::string& trait) {
    return std::ranges::count(oracle::kFeatureNames, trait) == 0;
  });
  return cause;
}

}  // namespace

Triage::Triage(oracle::Runner& runner, Causes& causes, std::function<bool()> should_stop)
    : runner_(runner),
      target_(runner.options()),
      causes_(causes),
      should_stop_(std::move(should_stop)),
      trials_(target_, should_stop_) {}

Judge Triage::judge_on(oracle::Runner& runner) const {
  return [this, &runner](const Case& candidate) {
    if (should_stop_ && should_stop_()) throw Cancelled();
    return runner.check(candidate);
  };
}

bool Triage::fails_in_earlier_stage(const Failure& failure) {
  const std::optional<oracle::TargetOptions>& earlier = runner_.target().earlier_stage;
  return earlier && trials_.runner_for(*earlier).check(failure.program).shows(failure.mismatch);
}

Symptom Triage::symptom(const Failure& failure) {
  return symptom_of(failure, fails_in_earlier_stage(failure));
}

void Triage::learn_known(const std::vector<std::pair<Path, Case>>& cases) {
  const console::Announcement announcement("checking the known cases");
  std::vector<Case> programs;
  for (const auto& [path, program] : cases) programs.push_back(program);
  const std::vector<oracle::Verdict> verdicts = runner_.check(programs);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Path& path = cases[i].first;
    if (verdicts[i].failed()) {
      causes_.add({path, symptom({programs[i], verdicts[i].worst()}), path});
    } else {
      console::explain("triage: {} does not fail, so it explains nothing", path.string());
    }
  }
}

std::optional<Failure> Triage::unexplained_part_of(const Failure& failure, bool in_earlier_stage) {
  constexpr std::size_t kMostChecks = 3;
  std::vector<Case> parts = smaller_cases(failure.program);
  std::erase_if(parts, [&](const Case& part) {
    return causes_.explanation(symptom_of({part, failure.mismatch}, in_earlier_stage)).has_value();
  });
  std::ranges::stable_sort(parts, std::greater(), [](const Case& part) { return part.fn.statements.size(); });
  parts.resize(std::min(parts.size(), kMostChecks));
  const Judge judge = judge_on(runner_);
  for (Case& part : parts) {
    const oracle::Verdict verdict = judge(part);
    if (verdict.fails_as(failure.mismatch)) return Failure{std::move(part), verdict.worst()};
  }
  return std::nullopt;
}

std::optional<Pattern> Triage::reduce_until_explained(Failure& failure, bool in_earlier_stage,
                                                      oracle::Runner& runner) {
  const console::Announcement announcement("reducing");
  // Each candidate that hangs takes the whole limit.
  constexpr int kMostHangs = 2;
  int hangs = 0;
  int checks = 0;
  const Judge judge = [&, unlimited = judge_on(runner)](const Case& candidate) {
    oracle::Verdict verdict = unlimited(candidate);
    ++checks;
    if (verdict.failed() && verdict.worst().kind == Kind::Timeout) ++hangs;
    return verdict;
  };
  std::optional<Pattern> known;
  Reduction reduction(failure, judge, [&](const Failure& best) {
    failure = best;
    known = causes_.explanation(symptom_of(best, in_earlier_stage));
    return known || (hangs >= kMostHangs && best.mismatch.kind == Kind::Timeout);
  });
  reduction.run(removing_steps());
  const Traits before_rewriting = traits_of(reduction.best().program);
  reduction.run_all();
  failure = reduction.best();
  console::explain("triage: {} checks on {} leave {} statements, with the traits {}", checks,
                   runner.options().name, failure.program.fn.statements.size(), traits_of(failure.program));
  if (known) causes_.add(variant_of(*known, before_rewriting));
  return known;
}

Triage::Diagnosis Triage::diagnose(Failure& failure) {
  const console::Announcement announcement("recognising a failure");
  console::explain("triage: {}: {}", failure.mismatch.kind, failure.mismatch.message);
  const bool in_earlier_stage = fails_in_earlier_stage(failure);
  if (const std::optional<Pattern> known = causes_.explanation(symptom_of(failure, in_earlier_stage))) {
    const bool may_hide_another =
        known->symptom.kind != Kind::Error && failure.mismatch.kind != Kind::Timeout;
    std::optional<Failure> part =
        may_hide_another ? unexplained_part_of(failure, in_earlier_stage) : std::nullopt;
    console::explain("triage: it has the signs of {}{}", known->cause,
                     part ? ", but still fails without them" : "");
    if (!part) return {*known};
    failure = std::move(*part);
  }

  const Failure unreduced = failure;
  oracle::Runner& quickest = in_earlier_stage ? trials_.runner_for(*runner_.target().earlier_stage) : runner_;
  std::optional<Pattern> known = reduce_until_explained(failure, in_earlier_stage, quickest);
  if (in_earlier_stage && !known && !runner_.check(failure.program).fails_as(unreduced.mismatch)) {
    console::explain("triage: that no longer fails on {}, so it is reduced again there", target_.name);
    failure = unreduced;
    known = reduce_until_explained(failure, in_earlier_stage, runner_);
  }
  const Symptom symptom = symptom_of(failure, in_earlier_stage);
  const Pattern pattern{id_of(symptom, target_.name), symptom};
  if (!known) known = causes_.add_if_repeated(pattern);
  console::explain("triage: it is {}, {}", known.value_or(pattern).cause, known ? "again" : "a new cause");
  return {known.value_or(pattern), !known};
}

std::string Triage::known_cause_of(Failure failure) {
  const Diagnosis diagnosis = diagnose(failure);
  if (diagnosis.is_new) causes_.claim(diagnosis.pattern);
  return diagnosis.pattern.known_as;
}

bool Triage::is_new(const Failure& failure) {
  const console::Announcement announcement("confirming");
  if (causes_.explanation(symptom(failure))) return false;
  const oracle::Verdict verdict = trials_.check_cleanly(failure.program);
  return verdict.failed() && !causes_.explanation(symptom({failure.program, verdict.worst()}));
}

Failure Triage::reduce(const Failure& failure) {
  const console::Announcement announcement("reducing");
  Reduction reduction(failure, judge_on(runner_));
  reduction.run_all();
  reduction.respell(runner_.target().intake.spelling);
  return reduction.best();
}

Evidence Triage::describe(const Case& original, Sequence sequence, const SequenceJudge& judge) const {
  auto& [program, mismatch] = sequence.last;
  const std::string title =
      title_of(sequence.last) + (sequence.earlier.empty() ? "" : ", after another case");
  program.notes.lines = {fmt::format("{}: {}", target_.name, title)};
  for (Case& earlier : sequence.earlier) earlier.notes.lines = {"It sets off the failure of reduced.case."};
  // The message should name the lines of the file that the user will open.
  program = parse_case(print_case(program));
  if (mismatch.kind != Kind::Timeout) {
    if (const oracle::Verdict again = judge(sequence.cases()); again.fails_as(mismatch))
      mismatch = again.worst();
  }
  return {.original = original,
          .reduced = sequence.last,
          .title = title,
          .python = sequence.earlier.empty() ? export_repro(program, target_, mismatch)
                                             : export_replay(sequence.cases(), target_),
          .earlier = sequence.earlier};
}

Evidence Triage::gather_evidence(const Case& original, const Failure& reduced) {
  const console::Announcement announcement("confirming");
  Reduction reduction(reduced, judge_on(runner_));
  if (reduced.mismatch.kind != Kind::Timeout) reduction.respell(runner_.target().intake.spelling);
  Evidence evidence = describe(original, {.last = reduction.best()},
                               [&](std::span<const Case> cases) { return runner_.check(cases.back()); });
  evidence.is_confirmed = trials_.confirm(evidence);
  return evidence;
}

void Triage::complete(Evidence& evidence) {
  auto& [program, mismatch] = evidence.reduced;
  // A crash leaves only eager to draw.
  if (mismatch.picture.empty()) {
    const oracle::Run eager = oracle::observe_untried(program).run;
    if (!eager.empty()) mismatch.picture = picture_of(eager[0], nullptr, &program.fn, mismatch);
  }
  if (evidence.is_confirmed) evidence.blame = trials_.locate(evidence.reduced);
  evidence.environment = trials_.environment();
}

Finding Triage::see_through(const Case& original, Failure& smallest, const Output& output,
                            const CheckedCases& earlier) {
  auto [pattern, is_new] = diagnose(smallest);
  if (!is_new) return sighting_of(pattern, smallest.mismatch);
  Evidence evidence = gather_evidence(original, smallest);
  if (!evidence.is_confirmed) {
    const console::Announcement announcement("looking for what sets it off");
    const SequenceJudge judge = std::bind_front(&Trials::check_in_turn, &trials_);
    if (const auto sequence = reduce_sequence({earlier.in_order(), {original, smallest.mismatch}}, judge)) {
      evidence = describe(original, *sequence, judge);
      pattern.symptom = symptom(sequence->last);
      pattern.cause = id_of(pattern.symptom, target_.name);
    }
  }
  complete(evidence);
  console::explain("triage: it {} in a clean process", evidence.is_confirmed ? "repeats" : "does not repeat");
  const std::string& id = pattern.cause;
  if (!evidence.is_confirmed) return write_finding(output.folder / "flaky" / id, id, evidence, target_);

  // Only now, so that there is no cause without a finding if this is cancelled.
  if (const std::optional<Pattern> known = causes_.claim(pattern))
    return sighting_of(*known, smallest.mismatch);
  const Path folder = output.folder / "findings" / id;
  return write_finding(output.keeps_earlier ? unused_name(folder) : folder, id, evidence, target_);
}

Finding sighting_of(const Pattern& cause, const oracle::Mismatch& mismatch) {
  Finding finding{.id = cause.cause, .kind = cause.symptom.kind};
  if (cause.known_as.empty()) return finding;
  finding.status = Finding::Status::Known;
  finding.title = finding.message = mismatch.message;
  finding.case_file = cause.known_as;
  return finding;
}

Json triage_apart(const oracle::TargetOptions& target, const Path& causes_file,
                  const std::function<Json(Triage&)>& work, const std::function<bool()>& should_stop) {
  const std::shared_ptr<void> shared = oracle::describe(target).share();
  return oracle::run_to_the_end(
      oracle::limits_of(target),
      [&](const oracle::Link&) {
        oracle::Runner runner(target);
        Causes causes(causes_file);
        Triage triage(runner, causes);
        return work(triage);
      },
      should_stop);
}

void learn_known_causes(const oracle::TargetOptions& target, const Path& folder, const Path& causes_file) {
  const std::vector<std::pair<Path, Case>> cases = known_cases(folder, target);
  triage_apart(target, causes_file, [&](Triage& triage) {
    triage.learn_known(cases);
    return Json();
  });
}

}  // namespace stridefuzz::repro
