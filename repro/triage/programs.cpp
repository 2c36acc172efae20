#include "repro/triage/programs.h"

#include <set>

#include "oracle/checks/evidence.h"
#include "oracle/client/program_check.h"
#include "repro/translate/export.h"
#include "support/console.h"
#include "support/text.h"

namespace stridefuzz::repro {

using oracle::PythonProgram;
using oracle::Verdict;

Programs::Programs(const oracle::TargetOptions& target)
    : target_(target), importer_(target), trials_(target, {}) {}

Programs::Checked Programs::check(const PythonProgram& program) {
  if (runner().target().takes_python_programs) return {runner().check(program)};
  try {
    Import imported = importer_.import(program);
    if (!imported.invalid.empty()) return {Verdict::invalid(imported.flaw, imported.invalid)};
    Verdict verdict = runner().check(imported.program);
    for (const std::string& caveat : imported.caveats)
      verdict.omissions.push_back({caveat, oracle::Reason::Import});
    for (const std::string& path : imported.unseen)
      oracle::omit({path, oracle::Reason::NotInItsCase}, target_.accepted, verdict);
    return {oracle::decided(std::move(verdict)), std::move(imported.program)};
  } catch (const RejectedByEager& rejection) {
    return {Verdict::invalid(oracle::Flaw::Rejected, rejection.what())};
  } catch (const Refusal& refusal) {
    return {{.status = oracle::Status::Refused, .reason = refusal.what()}};
  }
}

std::optional<ProgramFailure> Programs::accepted_although_rejected(const Case& program, const Path& file) {
  const oracle::Description target = oracle::describe(target_);
  if (!target.takes_python_programs || !target.contract.promises("rejections")) return std::nullopt;
  const auto flaw = oracle::run_once(oracle::limits_of(target_),
                                     [&] { return Json(oracle::observe_untried(program).flaw); });
  if (const Json* found = std::get_if<Json>(&flaw); found == nullptr || *found != oracle::Flaw::Rejected)
    return std::nullopt;
  try {
    const PythonProgram printed{oracle::print_python(program, target_.device), file};
    const Verdict verdict = runner().check(printed);
    if (verdict.failed() && verdict.worst().kind == oracle::Kind::Accepts)
      return ProgramFailure{printed, verdict.worst()};
  } catch (const InputError& error) {
    console::explain("Its arguments cannot be made: {}", error.what());
  } catch (const Refusal& refusal) {
    console::explain("Python cannot say it: {}", refusal.what());
  }
  return std::nullopt;
}

std::vector<PythonProgram> Programs::variations(const PythonProgram& program, std::uint64_t count,
                                                std::uint64_t seed) const {
  oracle::PythonHelper helper(target_);
  std::vector<PythonProgram> varied;
  for (const PythonProgram::Variation& variation : oracle::variations_of(
           [&](Json request) { return helper.ask(program, std::move(request)); }, count, seed))
    varied.push_back({program.source, program.file, variation});
  return varied;
}

std::optional<Failure> Programs::as_a_case(const ProgramFailure& failure) {
  try {
    Case program = importer_.import(failure.program).program;
    const Verdict verdict = runner().check(program);
    if (verdict.fails_as(failure.mismatch)) return Failure{std::move(program), verdict.worst()};
    console::explain("Its import does not fail in the same way.");
  } catch (const Refusal& refusal) {
    console::explain("It does not import: {}", refusal.what());
  }
  return std::nullopt;
}

PythonProgram Programs::spelled_out(const PythonProgram& program, const Path& folder) const {
  const Json answer =
      oracle::PythonHelper(target_).ask(program, {{"do", "spell_out"}, {"folder", folder.string()}});
  return {answer.at("source"), program.file};
}

bool Programs::try_candidate(ProgramFailure& best, const std::string& source) {
  const PythonProgram candidate{source, best.program.file};
  try {
    const Verdict verdict = check(candidate).verdict;
    if (!verdict.fails_as(best.mismatch) || verdict.worst().check != best.mismatch.check) return false;
    best = {candidate, verdict.worst()};
    console::explain("reduce: it still fails with {} lines", lines_of_code(candidate));
    return true;
  } catch (const InputError&) {
    return false;  // The edit has broken it.
  }
}

ProgramFailure Programs::reduce(ProgramFailure failure, double seconds, const Path& folder) {
  failure.program = spelled_out(failure.program, Path(failure.program.file).parent_path());
  const console::Announcement announcement("reducing");
  const Interrupts interrupts;
  const double deadline = now_seconds() + seconds;
  oracle::PythonHelper helper(target_);
  std::set<std::uint64_t> tried{stable_hash(failure.program.source)};
  // Runs one step to its end, and says whether there is such a step.
  const auto run_step = [&](const Json& step) {
    for (int index = 0; now_seconds() < deadline && Interrupts::count() == 0;) {
      const Json answer =
          helper.ask(failure.program, {{"do", "smaller"}, {"step", step}, {"index", index}}).at("source");
      if (answer.is_null()) return false;
      const std::string source = answer;
      if (source.empty()) return true;
      const bool is_new = tried.insert(stable_hash(source)).second;
      if (!is_new || !try_candidate(failure, source)) ++index;
    }
    return false;
  };
  for (std::string before; std::exchange(before, failure.program.source) != failure.program.source;) {
    for (int step = 0; run_step(step);) ++step;
  }
  run_step("parts");  // It adds lines, which the others would take away again.
  failure.program = spelled_out(failure.program, folder);
  return failure;
}

Finding Programs::write_finding(const ProgramFailure& failure, const Path& out, double seconds) {
  prepare_out_folder(out);
  const PythonProgram original = spelled_out(failure.program, out / "findings");
  const ProgramFailure reduced = reduce(failure, seconds, out / "findings");
  const auto& [program, mismatch] = reduced;
  Evidence evidence{.reduced = {.mismatch = mismatch},
                    .title = title_of(mismatch, original.file, target_),
                    .python = export_replay(program, target_),
                    .environment = trials_.environment(),
                    .release = runner().about().release,
                    .harm = ordinary_harm_of(mismatch.kind),
                    .in_python = {{original, program}}};
  // A target that takes only cases has been given the import, and repro.py does the same.
  evidence.is_confirmed = !runner().target().takes_python_programs || trials_.confirm(evidence);
  if (evidence.is_confirmed) {
    const console::Announcement announcement("locating the fault");
    const auto fails_on = [&](const oracle::TargetOptions& other) {
      return Programs(other).check(program).verdict.shows(mismatch);
    };
    evidence.blame = runner().target().locate(
        {fails_on, runner().inspect(program, mismatch, {.wants_cures = true, .wants_places = true})});
  }
  const std::string id =
      fmt::format("{}-{:06x}", mismatch.kind, stable_hash(target_.name + program.source) >> 40);
  return repro::write_finding(out / (evidence.is_confirmed ? "findings" : "flaky") / id, evidence, target_);
}

}  // namespace stridefuzz::repro
