#include "repro/triage/triage.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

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

/// Another case with that failure, taken to lie in the same place.
Symptom with_traits_of(const Case& program, Symptom symptom) {
  symptom.traits = traits_of(program);
  return symptom;
}

/// The same cause gets the same folder in every run that reduces it alike.
std::string id_of(const Symptom& symptom, const oracle::TargetOptions& target) {
  const Traits traits = symptom.kind == Kind::Error ? Traits() : symptom.traits;
  const std::string key = fmt::format("{} {} {} {} {} {}", target.name, symptom.stage, symptom.cures,
                                      symptom.gist, symptom.in_earlier_stage, traits);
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
      trials_(target_, should_stop_),
      builtin_bugs_(runner.target()) {}

Judge Triage::judge_on(oracle::Runner& runner) const {
  return [this, &runner](const Case& candidate) {
    if (should_stop_ && should_stop_()) throw Cancelled();
    return runner.check(candidate);
  };
}

bool Triage::fails_on_the_earlier_stage(const Failure& failure) {
  const std::optional<oracle::TargetOptions>& earlier = runner_.target().earlier_stage;
  return earlier && trials_.runner_for(*earlier).check(failure.program).shows(failure.mismatch);
}

Symptom Triage::examine(const Failure& failure, bool with_cures) {
  const auto& [program, mismatch] = failure;
  with_cures = with_cures && oracle::is_silent(mismatch.kind);  // An error has its message.
  const oracle::Blame blame =
      runner_.inspect(program, mismatch, {.wants_cures = with_cures, .blamed = causes_.stages()});
  Symptom symptom{mismatch.kind, mismatch.gist, false, traits_of(program), blame.stage, "", blame.grain};
  if (with_cures && !blame.stage.empty()) symptom.cures = fmt::to_string(blame.cures);
  symptom.in_earlier_stage = blame.stage.empty()
                                 ? fails_on_the_earlier_stage(failure)
                                 : runner_.target().earlier_stage && blame.is_before_the_backend;
  if (!symptom.stage.empty()) console::explain("triage: it lies in {} {}", symptom.stage, symptom.cures);
  return symptom;
}

std::optional<BuiltinBugs::Match> Triage::builtin_bug_with(const Symptom& symptom) {
  // What a gate finds is its change's own.
  if (target_.is_gate() || (symptom.stage.empty() && !causes_.excuses_builtin_bugs())) return std::nullopt;
  const auto quickly = [&](const Case& program) -> std::optional<Symptom> {
    const std::optional<oracle::TargetOptions>& earlier = runner_.target().earlier_stage;
    const oracle::Verdict verdict =
        judge_on(symptom.in_earlier_stage && earlier ? trials_.runner_for(*earlier) : runner_)(program);
    return verdict.failed() ? std::optional(this->symptom({program, verdict.worst()})) : std::nullopt;
  };
  return builtin_bugs_.explanation(
      symptom, {quickly, [&](const Case& program) { return judge_on(runner_)(program).failed(); }});
}

std::optional<Triage::Diagnosis> Triage::recognise(const Symptom& symptom) {
  if (std::optional<Pattern> known = causes_.explanation(symptom)) return Diagnosis{std::move(*known)};
  const std::optional<BuiltinBugs::Match> match = builtin_bug_with(symptom);
  if (!match) return std::nullopt;
  const bool is_excused = causes_.excuses_builtin_bugs();
  const BuiltinBug& bug = *match->bug;
  const Pattern pattern{id_of(match->symptom, target_), match->symptom, is_excused ? bug.file : "",
                        labelled(bug.title, target_), bug.upstream};
  const auto is_that_bug = [&](const Pattern& earlier) { return earlier.title == pattern.title; };
  if (std::ranges::any_of(causes_.patterns(), is_that_bug))
    return Diagnosis{causes_.add_if_repeated(pattern).value_or(pattern)};
  if (is_excused) causes_.add(pattern);
  return Diagnosis{pattern, !is_excused, &bug};
}

/// The 4th failure that it explains, the 16th, and so on.
bool Triage::is_due_for_a_second_look(const Pattern& cause) {
  const Symptom& symptom = cause.symptom;
  if (symptom.stage.empty() || symptom.grain == oracle::Grain::Function || !oracle::is_silent(symptom.kind))
    return false;
  const std::uint64_t count = ++explained_[cause.cause];
  return count > 1 && std::has_single_bit(count) && std::countr_zero(count) % 2 == 0;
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

std::optional<Failure> Triage::unexplained_part_of(const Failure& failure, const Symptom& symptom,
                                                   const Pattern& cause) {
  if (cause.symptom.kind == Kind::Error || symptom.kind == Kind::Timeout ||
      symptom.grain == oracle::Grain::Function)
    return std::nullopt;
  constexpr std::size_t kMostChecks = 3;
  std::vector<Case> parts = smaller_cases(failure.program);
  std::erase_if(parts, [&](const Case& part) {
    const Symptom alike = with_traits_of(part, symptom);
    return cause.explains(alike) || causes_.explanation(alike);
  });
  std::ranges::stable_sort(parts, std::greater(), [](const Case& part) { return part.fn.statements.size(); });
  parts.resize(std::min(parts.size(), kMostChecks));
  if (parts.empty()) return std::nullopt;
  const Judge judge = judge_on(quickest_runner_for(failure, symptom));
  for (Case& part : parts) {
    const oracle::Verdict verdict = judge(part);
    if (verdict.fails_as(failure.mismatch)) return Failure{std::move(part), verdict.worst()};
  }
  return std::nullopt;
}

oracle::Runner& Triage::quickest_runner_for(const Failure& failure, const Symptom& symptom) {
  const oracle::Description& target = runner_.target();
  const bool is_earlier = symptom.in_earlier_stage && target.earlier_stage;
  if (!is_earlier && (!target.screen || failure.mismatch.kind == Kind::Timeout)) return runner_;
  oracle::Runner& quicker = trials_.runner_for(is_earlier ? *target.earlier_stage : target.screen->options);
  // With other promises, its worst mismatch may be another.
  const bool is_alike = is_earlier && quicker.target().contract.promised == target.contract.promised;
  return is_alike || quicker.check(failure.program).fails_as(failure.mismatch) ? quicker : runner_;
}

/// Without `at_first`, no cause stops it.
std::optional<Pattern> Triage::reduce_until_explained(Failure& failure, const Symptom* at_first,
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
    if (at_first != nullptr) known = causes_.explanation(with_traits_of(best.program, *at_first));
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

Failure Triage::reduce_within(const std::string& stage, const Failure& failure) {
  const console::Announcement announcement("reducing");
  Reduction reduction(failure, [&, judge = judge_on(runner_)](const Case& candidate) {
    const oracle::Verdict verdict = judge(candidate);
    const bool has_slipped = verdict.fails_as(failure.mismatch) &&
                             examine({candidate, verdict.worst()}, /*with_cures=*/false).stage != stage;
    return has_slipped ? oracle::Verdict() : verdict;
  });
  reduction.run_all();
  return reduction.best();
}

Triage::Diagnosis Triage::reduce_and_group(Failure& failure, const Symptom& at_first, bool stops_early) {
  const Failure unreduced = failure;
  oracle::Runner& quickest = quickest_runner_for(failure, at_first);
  std::optional<Pattern> known = reduce_until_explained(failure, stops_early ? &at_first : nullptr, quickest);
  if (&quickest != &runner_ && !known && !runner_.check(failure.program).fails_as(unreduced.mismatch)) {
    console::explain("triage: that no longer fails on {}, so it is reduced again there", target_.name);
    failure = unreduced;
    known = reduce_until_explained(failure, stops_early ? &at_first : nullptr, runner_);
  }
  if (known) return {*known};

  Symptom reduced = at_first.stage.empty() ? with_traits_of(failure.program, at_first) : symptom(failure);
  if (reduced.stage != at_first.stage && std::ranges::count(causes_.stages(), at_first.stage) == 0 &&
      causes_.explanation(reduced)) {
    console::explain("triage: it has slipped to {}, so it is reduced again within {}", reduced.stage,
                     at_first.stage);
    failure = reduce_within(at_first.stage, unreduced);
    reduced = symptom(failure);
  }
  const Pattern pattern{id_of(reduced, target_), reduced};
  if (const std::optional<Pattern> earlier = causes_.add_if_repeated(pattern)) return {*earlier};
  return recognise(reduced).value_or(Diagnosis{pattern, true});
}

Triage::Diagnosis Triage::diagnose(Failure& failure) {
  const console::Announcement announcement("recognising a failure");
  console::explain("triage: {}: {}", failure.mismatch.kind, failure.mismatch.message);
  const Symptom symptom = examine(failure, /*with_cures=*/false);
  bool stops_early = true;
  if (const std::optional<Diagnosis> known = recognise(symptom)) {
    std::optional<Failure> part = unexplained_part_of(failure, symptom, known->pattern);
    console::explain("triage: it has the signs of {}{}", known->pattern.cause,
                     part ? ", but still fails without them" : "");
    if (part) failure = std::move(*part);
    stops_early = part || !is_due_for_a_second_look(known->pattern);
    if (!part && stops_early) return *known;
  }
  Diagnosis diagnosis = reduce_and_group(failure, symptom, stops_early);
  console::explain("triage: it is {}, {}", diagnosis.pattern.cause,
                   diagnosis.is_new ? "a new cause" : "again");
  return diagnosis;
}

std::string Triage::known_cause_of(Failure failure) {
  const Diagnosis diagnosis = diagnose(failure);
  if (!diagnosis.is_new) return diagnosis.pattern.known_as;
  return causes_.claim(diagnosis.pattern).value_or(diagnosis.pattern).known_as;
}

bool Triage::is_new(const Failure& failure) {
  const console::Announcement announcement("confirming");
  const auto is_explained = [&](const Failure& one) {
    const std::optional<Diagnosis> known = recognise(examine(one, /*with_cures=*/false));
    return known && !known->is_new;
  };
  if (is_explained(failure)) return false;
  const oracle::Verdict verdict = trials_.check_cleanly(failure.program);
  return verdict.failed() && !is_explained({failure.program, verdict.worst()});
}

Failure Triage::reduce(const Failure& failure) {
  const console::Announcement announcement("reducing");
  Reduction reduction(failure, judge_on(runner_));
  reduction.run_all();
  reduction.respell(runner_.target().intake.spelling);
  return reduction.best();
}

Evidence Triage::describe(const Case& original, Sequence sequence, const SequenceJudge& judge,
                          const BuiltinBug* builtin) const {
  auto& [program, mismatch] = sequence.last;
  const std::string title = builtin != nullptr ? labelled(builtin->title, target_)
                                               : title_of(sequence.last, target_) +
                                                     (sequence.earlier.empty() ? "" : ", after another case");
  program.notes.lines = {note_on(title, target_)};
  for (Case& earlier : sequence.earlier) earlier.notes.lines = {"It sets off the failure of reduced.case."};
  // The message should name the lines of the file that the user will open.
  program = parse_case(print_case(program));
  if (mismatch.kind != Kind::Timeout) {
    const oracle::Verdict again = judge(sequence.cases());
    if (again.fails_as(mismatch) || (builtin != nullptr && again.failed())) mismatch = again.worst();
  }
  return {.original = original,
          .reduced = sequence.last,
          .title = title,
          .python = sequence.earlier.empty() ? export_repro(program, target_, mismatch)
                                             : export_replay(sequence.cases(), target_),
          .earlier = sequence.earlier,
          .release = runner_.about().release,
          .upstream = builtin != nullptr ? builtin->upstream : "",
          .affects = builtin != nullptr ? builtin->affects : std::vector<std::string>()};
}

Evidence Triage::gather_evidence(const Case& original, const Failure& reduced, const BuiltinBug* builtin) {
  const console::Announcement announcement("confirming");
  Reduction reduction(builtin != nullptr ? Failure{builtin->program, reduced.mismatch} : reduced,
                      judge_on(runner_));
  if (reduced.mismatch.kind != Kind::Timeout && builtin == nullptr)
    reduction.respell(runner_.target().intake.spelling);
  Evidence evidence = describe(
      original, {.last = reduction.best()},
      [&](std::span<const Case> cases) { return runner_.check(cases.back()); }, builtin);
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
  if (evidence.is_confirmed) evidence.blame = trials_.locate(evidence.reduced, runner_, causes_.stages());
  evidence.environment = trials_.environment();
  evidence.harm = harm_of(evidence.reduced);
}

Finding Triage::see_through(const Case& original, Failure& smallest, const Path& out,
                            const CheckedCases& earlier) {
  auto [pattern, is_new, builtin] = diagnose(smallest);
  if (!is_new) return sighting_of(pattern, smallest.mismatch);
  Evidence evidence = gather_evidence(original, smallest, builtin);
  if (!evidence.is_confirmed) {
    const console::Announcement announcement("looking for what sets it off");
    const SequenceJudge judge = std::bind_front(&Trials::check_in_turn, &trials_);
    if (const auto sequence = reduce_sequence({earlier.in_order(), {original, smallest.mismatch}}, judge)) {
      evidence = describe(original, *sequence, judge);
      const Symptom last = symptom(sequence->last);
      pattern = {id_of(last, target_), last};
    }
  }
  complete(evidence);
  console::explain("triage: it {} in a clean process", evidence.is_confirmed ? "repeats" : "does not repeat");
  const std::string& id = pattern.cause;
  if (!evidence.is_confirmed) return write_finding(out / "flaky" / id, evidence, target_);

  // Only now, so that there is no cause without a finding if this is cancelled.
  if (const std::optional<Pattern> known = causes_.claim(pattern))
    return sighting_of(*known, smallest.mismatch);
  return write_finding(out / "findings" / id, evidence, target_);
}

Finding sighting_of(const Pattern& cause, const oracle::Mismatch& mismatch) {
  Finding finding{.id = cause.cause, .kind = cause.symptom.kind};
  if (cause.known_as.empty()) return finding;
  finding.status = Finding::Status::Known;
  finding.title = cause.title.empty() ? mismatch.message : cause.title;
  finding.message = mismatch.message;
  finding.stage = cause.symptom.stage;
  finding.upstream = cause.upstream;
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

void learn_known_causes(const oracle::TargetOptions& target, const std::vector<Path>& folders,
                        const Path& causes_file) {
  std::vector<std::pair<Path, Case>> cases;
  for (const Path& folder : folders) {
    if (is_builtin(folder)) Causes(causes_file).excuse_builtin_bugs();
    std::ranges::move(known_cases(folder, target), std::back_inserter(cases));
  }
  if (cases.empty()) return;
  triage_apart(target, causes_file, [&](Triage& triage) {
    triage.learn_known(cases);
    return Json();
  });
}

}  // namespace stridefuzz::repro
