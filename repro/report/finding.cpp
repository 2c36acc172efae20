#include "repro/report/finding.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/format/constructs.h"
#include "corpus/format/print.h"
#include "oracle/targets/registry.h"
#include "repro/report/markdown.h"
#include "repro/translate/export.h"
#include "repro/translate/own_programs.h"
#include "support/json.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

std::string earlier_name(std::size_t index) { return fmt::format("earlier-{}.case", index + 1); }

std::string reduced_name(bool is_python) { return is_python ? "reduced.py" : "reduced.case"; }

std::string replay_command(const Path& folder, std::size_t earlier, bool is_python,
                           const std::string& flags) {
  std::string command = "stridefuzz replay ";
  for (std::size_t i = 0; i < earlier; ++i) command += shell_word((folder / earlier_name(i)).string()) + " ";
  return fmt::format("{}{} {}", command, shell_word((folder / reduced_name(is_python)).string()), flags);
}

std::string description_of(const Finding& finding, const Evidence& evidence,
                           const oracle::TargetOptions& target) {
  const oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  const oracle::Blame& blame = evidence.blame;
  Json json{{"version", kFindingVersion},
            {"id", finding.id},
            {"target", target.name},
            {"kind", format_as(finding.kind)},
            {"check", mismatch.check},
            {"title", finding.title},
            {"message", finding.message},
            {"stage", finding.stage},
            {finding.is_python ? "lines" : "statements", finding.statements},
            {"device", target.device},
            {"flags", target.flags()},
            {"location", finding.location},
            {"cures", blame.workarounds},
            {"generated", mismatch.generated},
            {"harm", finding.harm},
            {"signature", evidence.signature},
            {"upstream", finding.upstream.empty() ? Json() : Json(finding.upstream)}};
  if (!finding.operation.empty() || !finding.module.empty())
    json.update({{"module", finding.module}, {"operator", finding.operation}});
  if (!blame.first_difference.empty()) json["first_difference"] = blame.first_difference;
  if (oracle::describe(target).simulated) json["simulated"] = true;
  if (blame.stock_fails_too) json["stock_fails_too"] = *blame.stock_fails_too;
  return dump(json, 2) + "\n";
}

/// Whether the folder has this very finding. The files that people edit as they report it may differ.
bool holds(const Path& folder, const Files& files) {
  return std::ranges::all_of(files, [&](const auto& file) {
    const auto& [name, text] = file;
    const bool identifies = name == "finding.json" || name == "graphs.txt" || name.starts_with("reduced.") ||
                            name.starts_with("earlier-");
    return !identifies || (is_regular_file(folder / name) && read_file(folder / name) == text);
  });
}

/// Somebody may have edited an earlier finding of that name, so it is never replaced. Returns the folder.
Path store(const Path& wanted, const Files& files, Finding::Status status) {
  // One example of a flaky failure is enough, and a hunt may meet hundreds.
  const Path folder = unused_name(
      wanted, "", [&](const Path& taken) { return status == Finding::Status::Flaky || holds(taken, files); });
  if (!exists(folder)) write_folder(folder, files);
  return folder;
}

}  // namespace

void prepare_out_folder(const Path& out) {
  make_writable_folder(out);
  refuse_links_out_of(out, {"findings", "flaky", "pending"});
}

std::vector<Path> earlier_cases_in(const Path& folder) {
  std::vector<Path> files;
  while (exists(folder / earlier_name(files.size()))) files.push_back(folder / earlier_name(files.size()));
  return files;
}

std::string replay_command(const Path& folder, const std::string& flags) {
  return replay_command(folder, earlier_cases_in(folder).size(), exists(folder / "reduced.py"), flags);
}

Finding write_finding(const Path& wanted, const Evidence& evidence, const oracle::TargetOptions& target) {
  const auto& [program, mismatch] = evidence.reduced;
  const auto& in_python = evidence.in_python;
  Finding finding{.id = wanted.filename(),
                  .status = evidence.is_confirmed ? Finding::Status::New : Finding::Status::Flaky,
                  .kind = mismatch.kind,
                  .title = evidence.title,
                  .message = mismatch.message,
                  .stage = evidence.blame.stage,
                  .statements = in_python ? lines_of_code(in_python->reduced) : program.fn.statements.size(),
                  .is_python = in_python.has_value(),
                  .location = evidence.blame.location,
                  .upstream = evidence.upstream,
                  .harm = harm_of(mismatch.kind, evidence.signature.traits),
                  .builtin = evidence.signature.builtin};
  std::tie(finding.module, finding.operation) =
      std::tie(evidence.blame.divergence.module, evidence.blame.divergence.operation);
  if (!program.fn.statements.empty()) {
    finding.module = annotation_of(program.fn.statements[0], "module");
    finding.operation = annotation_of(program.fn.statements[0], "operator");
  }
  const oracle::ReproRecipe recipe = oracle::describe(target).repro;
  const std::optional<oracle::TargetOptions> real = oracle::describe(target).simulated;
  const bool shows_python = recipe.define_compiled && evidence.earlier.empty() && !target.has_fx_pass();
  const std::string reduced = in_python ? in_python->reduced.source : print_case(program);
  const std::string shown =
      reduced.empty() ? ""
      : in_python     ? fenced(reduced, "python")
      : shows_python
          ? fenced(evidence.test.empty() ? oracle::print_python(program, real ? real->device : "cpu")
                                         : evidence.python,
                   "python")
          : fenced(reduced);
  const std::string replay = !evidence.command.empty() ? evidence.command
                                                       : replay_command("", evidence.earlier.size(),
                                                                        finding.is_python, target.flags());
  Files files = evidence.more_files;
  files.insert({{"finding.json", description_of(finding, evidence, target)},
                {in_python ? "original.py" : "original.case",
                 in_python ? in_python->original.source : print_case(evidence.original)},
                {reduced_name(finding.is_python), reduced},
                {"repro.py", evidence.python},
                {"report.md", markdown_of(evidence, shown, replay, real.has_value())}});
  for (std::size_t i = 0; i < evidence.earlier.size(); ++i)
    files[earlier_name(i)] = print_case(evidence.earlier[i]);
  // After a crash there is only what was printed on the way.
  if (!target.pass.empty()) files["graphs.txt"] = mismatch.graphs.empty() ? mismatch.log : mismatch.graphs;
  if (!evidence.blame.graphs.empty()) files["graphs.txt"] = evidence.blame.graphs;
  if (!mismatch.picture.empty()) files["picture.json"] = mismatch.picture;
  // Where no piece of a watched program shows it, there is only the report.
  if (reduced.empty()) std::erase_if(files, [](const auto& file) { return file.second.empty(); });
  if (in_python && !reduced.empty()) remember_as_own(reduced);
  const Path folder = store(wanted, files, finding.status);
  finding.case_file = folder / (reduced.empty() ? "report.md" : reduced_name(finding.is_python));
  finding.python_file = reduced.empty() ? "" : folder / "repro.py";
  return finding;
}

std::size_t lines_of_code(const oracle::PythonProgram& program) {
  return std::ranges::count_if(split(program.source, "\n"), [](std::string_view line) {
    const std::size_t start = line.find_first_not_of(" \t\r");
    return start != std::string_view::npos && line[start] != '#';
  });
}

}  // namespace stridefuzz::repro
