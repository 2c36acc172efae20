#include "corpus/format/print.h"
#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "oracle/checks/evidence.h"
#include "repro/translate/load.h"
#include "repro/triage/programs.h"
#include "repro/triage/triage.h"
#include "support/errors.h"

namespace stridefuzz::cli {
namespace {

struct Reduced {
  std::string text;
  repro::Finding finding;
  std::string extent;  // Such as "5 statements".
  repro::Summary summary;
};

void expect_failure(const Flags& flags, const oracle::Verdict& verdict) {
  if (verdict.failed()) return;
  throw InputError("{} does not fail on {}, so there is nothing to reduce: {}", flags.paths.front().string(),
                   flags.target().name,
                   verdict.agreed() ? "it agrees with eager" : oracle::explanation_of(verdict));
}

Reduced reduce_case(const Flags& flags, const repro::Failure& failure) {
  const TemporaryFolder scratch;
  const Json reduced =
      repro::triage_apart(flags.target(), scratch.path() / "causes", [&](repro::Triage& triage) {
        repro::Failure smallest = triage.reduce(failure);
        const std::string title =
            repro::title_of(smallest, oracle::run_in_eager(smallest.program).traits, flags.target());
        smallest.program.notes.lines = {repro::note_on(title, flags.target())};
        const repro::Finding finding{.kind = smallest.mismatch.kind,
                                     .title = title,
                                     .message = smallest.mismatch.message,
                                     .statements = smallest.program.fn.statements.size(),
                                     .case_file = flags.output};
        return Json{{"case", print_case(smallest.program)}, {"finding", finding}};
      });
  return {reduced.at("case"), reduced.at("finding"),
          fmt::format("{} statements", failure.program.fn.statements.size())};
}

/// The program as it is, or else the first of its variations that fails.
std::pair<oracle::PythonProgram, oracle::Verdict> find_failure(const Flags& flags, repro::Programs& programs,
                                                               const oracle::PythonProgram& program) {
  const oracle::Verdict verdict = programs.check(program).verdict;
  if (!verdict.agreed() || flags.variations == 0) return {program, verdict};
  for (const oracle::PythonProgram& varied :
       programs.variations(program, flags.variations, flags.seed.value_or(1))) {
    try {
      if (const oracle::Verdict other = programs.check(varied).verdict; other.failed())
        return {varied, other};
    } catch (const InputError&) {
      continue;  // Its arguments cannot be made.
    }
  }
  return {program, verdict};
}

/// As a case where that keeps the failure, unless the output is named as Python.
Reduced reduce_program(Flags& flags, repro::Programs& programs, const oracle::PythonProgram& given) {
  const auto [program, verdict] = find_failure(flags, programs, given);
  expect_failure(flags, verdict);
  const repro::ProgramFailure failure{program, verdict.worst()};
  std::optional<repro::Failure> imported;
  if (!repro::is_python(flags.output)) {
    if (repro::is_a_model(verdict)) imported = programs.first_wrong_piece(failure);
    if (!imported) imported = programs.as_a_case(failure);
  }
  Reduced reduced;
  if (imported) {
    reduced = reduce_case(flags, *imported);
  } else {
    if (!repro::is_python(flags.output) && flags.output != "-") {
      flags.output = unused_name(flags.output, ".py");  // The user has not named it, so it replaces nothing.
      fmt::print(stderr, "A case cannot keep this failure, so it is reduced as Python, to {}.\n",
                 flags.output.string());
    }
    auto [smallest, mismatch] = failure;
    const Interrupts interrupts;
    programs.reduce(smallest, mismatch, flags.seconds.value_or(repro::kSecondsToReduce),
                    std::filesystem::absolute(flags.output).parent_path());
    reduced = {smallest.source,
               {.kind = mismatch.kind,
                .title = repro::title_of(mismatch, smallest, flags.target()),
                .message = mismatch.message,
                .statements = repro::lines_of_code(smallest),
                .is_python = true,
                .case_file = flags.output,
                .python_file = flags.output},
               fmt::format("{} lines", repro::lines_of_code({program.source + program.variation.code}))};
  }
  reduced.summary.record(verdict, nullptr);
  return reduced;
}

Reduced reduce_file(Flags& flags) {
  const Path path = flags.paths.front();
  const std::shared_ptr<void> shared = oracle::describe(flags.target()).share();
  repro::Programs programs(flags.target());
  if (flags.output != "-") make_writable_folder(std::filesystem::absolute(flags.output).parent_path());
  if (repro::is_python(path)) return reduce_program(flags, programs, repro::read_python(path));

  const Case program = repro::read_case(path);
  const oracle::Verdict verdict = programs.runner().check(program);
  if (const auto accepted = programs.accepted_although_rejected(program, verdict, path))
    return reduce_program(flags, programs, accepted->program);
  if (verdict.agreed() && flags.variations > 0)
    return reduce_program(flags, programs,
                          {oracle::print_python(program, oracle::device_in_python(flags.target())), path});
  expect_failure(flags, verdict);
  Reduced reduced = reduce_case(flags, {program, verdict.worst()});
  reduced.summary.record(verdict, &program.fn);
  return reduced;
}

}  // namespace

int reduce(const Flags& given) {
  Flags flags = given;
  Progress progress;
  Reduced reduced = reduce_file(flags);
  progress.clear();
  write_output(flags, reduced.text);
  fmt::print(stderr, "Reduced {} to {}: {}\n", reduced.extent, reduced.finding.statements,
             reduced.finding.title);
  if (flags.json) {
    reduced.finding.id = flags.paths.front();
    reduced.summary.add(reduced.finding);
    fmt::print("{}\n", dump(repro::report_json(reduced.summary)));
  }
  return 0;
}

}  // namespace stridefuzz::cli
