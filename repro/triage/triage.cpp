#include "repro/triage/triage.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "oracle/checks/picture.h"
#include "repro/translate/export.h"
#include "repro/translate/load.h"
#include "repro/triage/programs.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

/// The same cause gets the same folder in every run.
std::string id_of(const Signature& signature, const oracle::TargetOptions& target) {
  return fmt::format("{}-{:06x}", signature.kind,
                     stable_hash(target.name + keys_of(signature).front()) >> 40);
}

}  // namespace

Triage::Triage(oracle::Runner& runner, Causes& causes, std::function<bool()> should_stop)
    : runner_(runner),
      target_(runner.options()),
      causes_(causes),
      should_stop_(std::move(should_stop)),
      trials_(target_, should_stop_),
      builtin_bugs_(runner.target(), runner.about().release) {}

Judge Triage::judge_on(oracle::Runner& runner) const {
  return [this, &runner](const Case& candidate) {
    if (should_stop_ && should_stop_()) throw Cancelled();
    return runner.check(candidate);
  };
}

bool Triage::fails_on_the_earlier_stage(const Evidence& evidence) {
  const std::optional<oracle::TargetOptions>& earlier = runner_.target().earlier_stage;
  return earlier && trials_.check(evidence, trials_.runner_for(*earlier)).shows(evidence.reduced.mismatch);
}

Signature Triage::examine(const Evidence& evidence, bool with_workarounds) {
  const auto& [program, mismatch] = evidence.reduced;
  with_workarounds = with_workarounds && oracle::is_silent(mismatch.kind);  // An error has its message.
  const oracle::Blame blame =
      trials_.inspect(evidence, runner_, {.wants_workarounds = with_workarounds, .blamed = causes_.places()});
  const Traits traits = evidence.in_python ? oracle::traits_of_python(evidence.in_python->reduced.source)
                                           : oracle::run_in_eager(program).traits;
  Signature signature{
      mismatch.kind,        mismatch.fingerprint,        traits,           blame.stage, blame.granularity,
      !blame.stage.empty(), blame.is_before_the_backend, blame.workarounds};
  if (!signature.is_located) {
    const bool is_the_earlier_stages = fails_on_the_earlier_stage(evidence);
    signature.place =
        is_the_earlier_stages ? runner_.target().earlier_stage.value_or(target_).name : target_.name;
    signature.is_early = is_the_earlier_stages || !runner_.target().earlier_stage;
  }
  console::explain("triage: it lies in {} {}", signature.place, signature.workarounds);
  return signature;
}

/// What lies before the backend shows on the earlier stage too, which is quicker.
std::optional<Signature> Triage::signature_of(const BuiltinBug& bug, bool is_early) {
  if (should_stop_ && should_stop_()) throw Cancelled();
  Evidence evidence = bug.python ? evidence_of(*bug.python, {}) : evidence_of({bug.program, {}});
  const std::optional<oracle::TargetOptions>& earlier = runner_.target().earlier_stage;
  oracle::Verdict verdict =
      trials_.check(evidence, is_early && earlier ? trials_.runner_for(*earlier) : runner_);
  if (!verdict.failed() && is_early && earlier) verdict = trials_.check(evidence, runner_);
  if (!verdict.failed()) return std::nullopt;
  evidence.reduced.mismatch = verdict.worst();
  return examine(evidence, /*with_workarounds=*/true);
}

void Triage::sign(Evidence& evidence) {
  Signature& signature = evidence.signature = examine(evidence, /*with_workarounds=*/true);
  // What a gate finds is its change's own.
  const BuiltinBug* bug =
      target_.is_gate() ? nullptr : builtin_bugs_.explanation(signature, [&](const BuiltinBug& listed) {
        return signature_of(listed, signature.is_early);
      });
  signature.builtin = bug == nullptr ? "" : bug->title;
  evidence.upstream = bug == nullptr ? "" : bug->upstream;
  evidence.affects = bug == nullptr ? std::vector<std::string>() : bug->affects;
  if (bug != nullptr && causes_.excuses_builtin_bugs())
    causes_.claim({id_of(signature, target_), signature, bug->file, bug->upstream});
}

void Triage::reduce_and_sign(Evidence& evidence) {
  reduce_with(judge_on(quickest_runner_for(evidence.reduced, examine(evidence, /*with_workarounds=*/false))),
              evidence.reduced);
  sign(evidence);
}

void Triage::learn_known(const std::vector<std::pair<Path, Case>>& cases) {
  const console::Announcement announcement("checking the known cases");
  std::vector<Case> programs;
  for (const auto& [path, program] : cases) programs.push_back(program);
  const std::vector<oracle::Verdict> verdicts = runner_.check(programs);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Path& path = cases[i].first;
    if (!verdicts[i].failed()) {
      console::explain("triage: {} does not fail, so it explains nothing", path.string());
      continue;
    }
    Evidence evidence = evidence_of({programs[i], verdicts[i].worst()});
    path.filename() == "reduced.case" ? sign(evidence) : reduce_and_sign(evidence);
    // If the case itself has got worse since it was found, that is news too.
    Kind& kind = evidence.signature.kind;
    for (const std::string& note : programs[i].notes.lines) {
      if (oracle::is_silent(kind)) kind = std::max(kind, kind_in_note(note).value_or(kind));
    }
    causes_.add({path, evidence.signature, path});
  }
}

oracle::Runner& Triage::quickest_runner_for(const Failure& failure, const Signature& signature) {
  const oracle::Description& target = runner_.target();
  const bool is_earlier = signature.is_early && target.earlier_stage;
  if (!is_earlier && (!target.screen || failure.mismatch.kind == Kind::Timeout)) return runner_;
  oracle::Runner& quicker = trials_.runner_for(is_earlier ? *target.earlier_stage : target.screen->options);
  return quicker.check(failure.program).fails_as(failure.mismatch) ? quicker : runner_;
}

std::optional<Failure> Triage::part_without(const Traits& cause, const Failure& failure,
                                            const Signature& at_first) {
  const Kind kind = failure.mismatch.kind;
  if (kind == Kind::Error || kind == Kind::Timeout || at_first.granularity == oracle::Granularity::Function)
    return std::nullopt;
  Traits present;  // Reduction may have brought in others.
  std::ranges::set_intersection(cause, oracle::run_in_eager(failure.program).traits,
                                std::inserter(present, present.end()));
  constexpr std::size_t kMostChecks = 3;
  std::vector<Case> parts = smaller_cases(failure.program);
  std::erase_if(parts, [&](const Case& part) {
    return std::ranges::includes(oracle::run_in_eager(part).traits, present);
  });
  std::ranges::stable_sort(parts, std::greater(), [](const Case& part) { return part.fn.statements.size(); });
  parts.resize(std::min(parts.size(), kMostChecks));
  if (parts.empty()) return std::nullopt;
  const Judge judge = judge_on(quickest_runner_for(failure, at_first));
  for (Case& part : parts) {
    const oracle::Verdict verdict = judge(part);
    if (verdict.fails_as(failure.mismatch)) return Failure{std::move(part), verdict.worst()};
  }
  return std::nullopt;
}

void Triage::reduce_with(const Judge& judge, Failure& failure) const {
  const console::Announcement announcement("reducing");
  constexpr int kMostHangs = 2;  // Each candidate that hangs takes the whole limit.
  const double deadline = now_seconds() + seconds_to_reduce_;
  int hangs = 0;
  int checks = 0;
  const auto counting = [&](const Case& candidate) {
    oracle::Verdict verdict = judge(candidate);
    ++checks;
    if (verdict.failed() && verdict.worst().kind == Kind::Timeout) ++hangs;
    return verdict;
  };
  Reduction reduction(failure, counting, [&](const Failure& best) {
    failure = best;
    return now_seconds() >= deadline || (hangs >= kMostHangs && best.mismatch.kind == Kind::Timeout);
  });
  reduction.run_all();
  failure = reduction.best();
  console::explain("triage: {} checks leave {} statements", checks, failure.program.fn.statements.size());
}

std::optional<Cause> Triage::earlier_cause_of(const Evidence& evidence) {
  const Cause* cause = explanation_among(causes_.all(), evidence.signature);
  console::explain("triage: with the keys {} it is {}", keys_of(evidence.signature),
                   cause != nullptr ? cause->id : "a new cause");
  return cause != nullptr ? std::optional(*cause) : std::nullopt;
}

std::optional<Cause> Triage::reduce_and_look_up(Evidence& evidence, const Signature& at_first) {
  Failure& failure = evidence.reduced;
  const Failure unreduced = failure;
  oracle::Runner& quickest = quickest_runner_for(failure, at_first);
  reduce_with(judge_on(quickest), failure);
  if (&quickest != &runner_ && !runner_.check(failure.program).fails_as(unreduced.mismatch)) {
    console::explain("triage: that no longer fails on {}, so it is reduced again there", target_.name);
    reduce_with(judge_on(runner_), failure = unreduced);
  }
  sign(evidence);
  std::optional<Cause> cause = earlier_cause_of(evidence);
  const bool is_spoken_for = cause || !evidence.signature.builtin.empty();
  if (!is_spoken_for || evidence.signature.place == at_first.place ||
      std::ranges::count(causes_.places(), at_first.place) > 0)
    return cause;
  console::explain("triage: it has slipped, so it is reduced again within {}", at_first.place);
  const auto staying = [&, judge = judge_on(runner_)](const Case& candidate) {
    const oracle::Verdict verdict = judge(candidate);
    const bool has_slipped =
        verdict.fails_as(unreduced.mismatch) &&
        examine(evidence_of({candidate, verdict.worst()}), /*with_workarounds=*/false).place !=
            at_first.place;
    return has_slipped ? oracle::Verdict() : verdict;
  };
  reduce_with(staying, failure = unreduced);
  sign(evidence);
  return earlier_cause_of(evidence);
}

std::optional<Cause> Triage::diagnose(Evidence& evidence, const Path& out, bool may_guess) {
  const console::Announcement announcement("recognising a failure");
  oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  console::explain("triage: {}: {}", mismatch.kind, mismatch.message);
  if (auto& python = evidence.in_python) {
    // The queue keeps only a part of a mismatch.
    if (const oracle::Verdict again = trials_.check(evidence, runner_); again.failed())
      mismatch = again.worst();
    // Reduction keeps an error's message, which is all that tells its cause.
    if (mismatch.kind == Kind::Error) {
      sign(evidence);
      if (std::optional<Cause> cause = earlier_cause_of(evidence)) return cause;
    }
    const bool is_earlier = fails_on_the_earlier_stage(evidence);
    Programs programs(is_earlier ? runner_.target().earlier_stage.value_or(target_) : target_, should_stop_);
    python->original = programs.spelled_out(python->original, out / "findings");
    programs.reduce(python->reduced, mismatch, seconds_to_reduce_, out / "findings");
    sign(evidence);
    return earlier_cause_of(evidence);
  }
  Failure whole{evidence.original, mismatch};
  while (true) {
    const Signature at_first = examine(evidence, /*with_workarounds=*/false);
    std::optional<Cause> cause = may_guess ? causes_.likely_cause_of(at_first) : std::nullopt;
    const bool is_a_guess = cause && cause->known_as.empty();
    if (is_a_guess) console::explain("triage: it has the signs of {}", cause->id);
    if (!is_a_guess) cause = reduce_and_look_up(evidence, at_first);
    if (!cause) return std::nullopt;
    const Traits& needed = is_a_guess ? cause->signature.traits : evidence.signature.traits;
    const std::optional<Failure> part = part_without(needed, whole, at_first);
    if (!part) return cause;
    console::explain("triage: it still fails without what {} needs", cause->id);
    evidence.reduced = whole = *part;
  }
}

std::string Triage::known_cause_of(Evidence evidence) {
  const TemporaryFolder unused;
  return diagnose(evidence, unused.path(), /*may_guess=*/false).value_or(Cause()).known_as;
}

Failure Triage::reduce(const Failure& failure) {
  const console::Announcement announcement("reducing");
  Reduction reduction(failure, judge_on(runner_));
  reduction.run_all();
  reduction.respell(runner_.target().profile.spelling);
  return reduction.best();
}

void Triage::describe(Evidence& evidence, const SequenceJudge& judge) const {
  auto& [program, mismatch] = evidence.reduced;
  evidence.title = title_of(evidence.reduced, evidence.signature.traits, target_) +
                   (evidence.earlier.empty() ? "" : ", after another case");
  program.notes.lines = {note_on(evidence.title, target_)};
  for (Case& earlier : evidence.earlier) earlier.notes.lines = {"It sets off the failure of reduced.case."};
  // The message should name the lines of the file that the user will open.
  program = parse_case(print_case(program));
  const std::vector<Case> cases = Sequence{evidence.earlier, evidence.reduced}.cases();
  if (mismatch.kind != Kind::Timeout) {
    if (const oracle::Verdict again = judge(cases); again.fails_as(mismatch)) mismatch = again.worst();
  }
  const oracle::Reference eager = oracle::run_in_eager(program).reference;
  evidence.python = evidence.earlier.empty() ? export_repro(program, eager, target_, mismatch)
                                             : export_replay(cases, target_);
  if (runner_.target().repro.has_cpp && has_cpp_spelling(program))
    evidence.more_files["repro.cpp"] = export_cpp(program, eager);
  // A crash leaves only eager to draw.
  if (mismatch.picture.empty() && !eager.run.empty())
    mismatch.picture = picture_of(eager.run[0], nullptr, &program.fn, mismatch);
}

void Triage::confirm(Evidence& evidence, const CheckedCases& earlier) {
  const console::Announcement announcement("confirming");
  Failure& failure = evidence.reduced;
  if (const auto& python = evidence.in_python) {
    evidence.title = title_of(failure.mismatch, python->reduced, target_);
    evidence.python = export_replay(python->reduced, target_);
    evidence.is_confirmed = trials_.confirm(evidence);
    return;
  }
  Reduction reduction(failure, judge_on(runner_));
  if (failure.mismatch.kind != Kind::Timeout) reduction.respell(runner_.target().profile.spelling);
  failure = reduction.best();
  describe(evidence, [&](std::span<const Case> cases) { return runner_.check(cases.back()); });
  evidence.is_confirmed = trials_.confirm(evidence);
  if (evidence.is_confirmed) return;
  const console::Announcement search("looking for what sets it off");
  const SequenceJudge judge = std::bind_front(&Trials::check_in_turn, &trials_);
  const auto sequence = reduce_sequence({earlier.in_order(), {evidence.original, failure.mismatch}}, judge);
  if (!sequence) return;
  evidence = {.original = evidence.original, .reduced = sequence->last, .earlier = sequence->earlier};
  sign(evidence);
  describe(evidence, judge);
}

Finding Triage::see_through(Evidence& evidence, const Path& out, const CheckedCases& earlier,
                            bool may_guess) {
  const oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  if (const std::optional<Cause> cause = diagnose(evidence, out, may_guess))
    return sighting_of(*cause, mismatch);
  confirm(evidence, earlier);
  console::explain("triage: it {} in a clean process", evidence.is_confirmed ? "repeats" : "does not repeat");
  evidence.release = runner_.about().release;
  evidence.environment = trials_.environment();
  const std::string id = id_of(evidence.signature, target_);
  if (!evidence.is_confirmed) return write_finding(out / "flaky" / id, evidence, target_);
  evidence.blame = trials_.locate(evidence, runner_, causes_.places());
  // Where a switch cures it, leaving an operator out has only kept it from being fused.
  if (evidence.signature.workarounds.empty()) evidence.signature.culprit = evidence.blame.culprit;
  // Only now, so that there is no cause without a finding if this is cancelled.
  if (const std::optional<Cause> cause = causes_.claim({id, evidence.signature}))
    return sighting_of(*cause, mismatch);
  return write_finding(out / "findings" / id, evidence, target_);
}

Finding sighting_of(const Cause& cause, const oracle::Mismatch& mismatch) {
  const Signature& signature = cause.signature;
  if (cause.known_as.empty()) return {.id = cause.id, .kind = signature.kind};
  return {.id = cause.id,
          .status = Finding::Status::Known,
          .kind = signature.kind,
          .title = signature.builtin.empty() ? mismatch.message : signature.builtin,
          .message = mismatch.message,
          .stage = signature.is_located ? signature.place : "",
          .case_file = cause.known_as,
          .upstream = cause.upstream};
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

std::vector<Cause> causes_in_python(const Path& folder) {
  constexpr std::string_view kNote = "\n# Signature: ";
  std::vector<Cause> causes;
  for (const Path& path : is_builtin(folder) ? std::vector<Path>() : files_in({folder})) {
    if (!is_python(path)) continue;
    const Path description = path.parent_path() / "finding.json";
    const std::string text = read_file(path);
    try {
      if (const std::size_t note = text.rfind(kNote); note != std::string::npos) {
        causes.push_back({path, Json::parse(first_line(text.substr(note + kNote.size()))), path});
      } else if (path.filename() == "reduced.py" && exists(description)) {
        causes.push_back({path, Json::parse(read_file(description)).at("signature"), path});
      }
    } catch (const Json::exception& error) {
      console::explain("{} has no signature, so it explains only itself: {}", path.string(), error.what());
    }
  }
  return causes;
}

void learn_known_causes(const oracle::TargetOptions& target, const std::vector<Path>& folders,
                        const Path& causes_file) {
  std::vector<std::pair<Path, Case>> cases;
  for (const Path& folder : folders) {
    std::ranges::move(known_cases(folder, target), std::back_inserter(cases));
    for (const Cause& cause : causes_in_python(folder)) Causes(causes_file).add(cause);
  }
  const auto learn = [&](Triage& triage) {
    triage.learn_known(cases);
    return Json();
  };
  if (!cases.empty()) triage_apart(target, causes_file, learn, [] { return Interrupts::count() > 0; });
  if (std::ranges::any_of(folders, is_builtin)) Causes(causes_file).excuse_builtin_bugs();
}

}  // namespace stridefuzz::repro
