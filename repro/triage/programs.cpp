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

Programs::Programs(const oracle::TargetOptions& target, std::function<bool()> should_stop)
    : target_(target), importer_(target), should_stop_(std::move(should_stop)) {
  target_.hunting = false;
}

Programs::Checked Programs::check(const PythonProgram& program) {
  if (runner().target().takes_python_programs) return {runner().check(program)};
  try {
    oracle::Import imported = importer_.import_for_running(program);
    if (!imported.invalid.empty()) return {Verdict::invalid(imported.invalid_code, imported.invalid)};
    Verdict verdict = runner().check(imported.program);
    for (const std::string& caveat : imported.caveats)
      verdict.omissions.push_back({caveat, oracle::Reason::Import});
    for (const std::string& path : imported.unseen)
      oracle::omit({path, oracle::Reason::NotInItsCase}, target_.accepted, verdict);
    return {oracle::decided(std::move(verdict)), std::move(imported.program)};
  } catch (const oracle::RejectedByEager& rejection) {
    return {Verdict::invalid(oracle::InvalidCode::Rejected, rejection.what())};
  } catch (const Refusal& refusal) {
    return {{.status = oracle::Status::Refused, .reason = refusal.what()}};
  }
}

std::optional<ProgramFailure> Programs::accepted_although_rejected(const Case& program,
                                                                   const Verdict& verdict, const Path& file) {
  const oracle::Description& target = runner().target();
  if (verdict.invalid_code != oracle::InvalidCode::Rejected || !target.takes_python_programs ||
      !target.contract.promises("rejections"))
    return std::nullopt;
  try {
    const PythonProgram printed{oracle::print_python(program, target_.device), file};
    const Verdict as_a_program = runner().check(printed);
    if (as_a_program.failed() && as_a_program.worst().kind == oracle::Kind::Accepts)
      return ProgramFailure{printed, as_a_program.worst()};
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

std::string script_for(const oracle::PythonProgram& program, const oracle::TargetOptions& target,
                       const oracle::Mismatch& failure) {
  const std::vector<std::string> scripts = standalone_scripts(program, target, failure);
  return scripts.empty() ? export_replay(program, target) : scripts.front();
}

oracle::Divergence Programs::divergence_of(const ProgramFailure& failure) {
  if (!runner().target().repro.compile_a_program || target_.is_gate()) return {};
  return runner().inspect(failure.program, failure.mismatch, {.wants_only_the_divergence = true}).divergence;
}

std::optional<Failure> Programs::first_wrong_piece(const ProgramFailure& failure) {
  const oracle::Divergence divergence = divergence_of(failure);
  if (divergence.module.empty() || divergence.program.empty()) return std::nullopt;
  const oracle::PythonProgram piece{divergence.program, failure.program.file};
  const oracle::Verdict verdict = check(piece).verdict;
  std::optional<Failure> imported = verdict.failed() ? as_a_case({piece, verdict.worst()}) : std::nullopt;
  for (Statement& statement :
       imported ? std::span(imported->program.fn.statements) : std::span<Statement>()) {
    statement.annotations = {{"module", Expr::string(divergence.module)},
                             {"operator", Expr::string(divergence.operation)},
                             {"at", Expr::string(divergence.line)}};
  }
  return imported;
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

oracle::TargetOptions Programs::with_a_limit_for(const PythonProgram& program) {
  const oracle::Description& target = runner().target();
  const double least = target.earlier_stage ? 45 : 4;  // A later stage may have its headers to build.
  const double begun = now_seconds();
  check(program);
  oracle::TargetOptions options = target_;
  options.timeout = std::min(target.seconds_per_case, least + 4 * (now_seconds() - begun));
  return options;
}

void Programs::reduce(PythonProgram& program, oracle::Mismatch& mismatch, double seconds,
                      const Path& folder) {
  program = spelled_out(program, Path(program.file).parent_path());
  const console::Announcement announcement("reducing");
  const double deadline = now_seconds() + seconds;
  oracle::PythonHelper helper(target_);
  Programs candidates(mismatch.kind == oracle::Kind::Timeout ? target_ : with_a_limit_for(program),
                      should_stop_);
  std::set<std::uint64_t> tried{stable_hash(program.source)};
  const auto try_candidate = [&](const PythonProgram& candidate) {
    try {
      const Verdict verdict = candidates.check(candidate).verdict;
      if (!verdict.fails_as(mismatch) || verdict.worst().check != mismatch.check) return false;
      std::tie(program, mismatch) = std::pair(candidate, verdict.worst());
      console::explain("reduce: it still fails with {} lines", lines_of_code(candidate));
      return true;
    } catch (const InputError&) {
      return false;  // The edit has broken it.
    }
  };
  // Runs one step to its end, and says whether there is such a step.
  const auto run_step = [&](const Json& step) {
    for (int index = 0; now_seconds() < deadline && Interrupts::count() == 0;) {
      const Json answer =
          helper.ask(program, {{"do", "smaller"}, {"step", step}, {"index", index}}).at("source");
      if (answer.is_null()) return false;
      const std::string source = answer;
      if (source.empty()) return true;
      const bool is_new = tried.insert(stable_hash(source)).second;
      if (!is_new || !try_candidate({source, program.file})) ++index;
    }
    return false;
  };
  for (std::string before; std::exchange(before, program.source) != program.source;) {
    for (int step = 0; run_step(step);) ++step;
  }
  run_step("parts");  // It adds lines, which the others would take away again.
  program = spelled_out(program, folder);
}

}  // namespace stridefuzz::repro
