#include "repro/report/finding.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "corpus/format/print.h"
#include "oracle/targets/registry.h"
#include "repro/reduce/traits.h"
#include "repro/translate/export.h"
#include "support/json.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

constexpr std::string_view kReport =
#include "repro/report/templates/report.md.inc"
    ;

std::string earlier_name(std::size_t index) { return fmt::format("earlier-{}.case", index + 1); }

std::string replay_command(const Path& folder, std::size_t earlier, const std::string& flags) {
  std::string command = "stridefuzz replay ";
  for (std::size_t i = 0; i < earlier; ++i) command += shell_word((folder / earlier_name(i)).string()) + " ";
  return fmt::format("{}{} {}", command, shell_word((folder / "reduced.case").string()), flags);
}

std::string preconditions(const Evidence& evidence) {
  if (!evidence.is_confirmed) return "This did not happen again in a fresh process.\n\n";
  std::string text;
  for (const Case& program : evidence.earlier) text += fenced(print_case(program)) + "\n";
  return text.empty() ? ""
                      : "It fails only in a process that has first run:\n\n" + text + "Then this fails:\n\n";
}

std::string stage_section(const oracle::Blame& blame) {
  std::string text = blame.stage.empty() ? "" : "Stage at fault: " + markdown_text(blame.stage) + ".\n";
  if (blame.stock_fails_too)
    text += *blame.stock_fails_too ? "Stock PyTorch fails too.\n" : "Stock PyTorch does not fail.\n";
  if (!blame.ablation.empty()) text += "\n| Backend | Result |\n| --- | --- |\n";
  for (const auto& [backend, fails] : blame.ablation)
    text += fmt::format("| {} | {} |\n", markdown_text(backend), fails ? "fails" : "agrees with eager");
  return text;
}

std::string section(std::string_view heading, std::string_view text) {
  return text.empty() ? "" : fmt::format("\n### {}\n\n{}", heading, fenced(text));
}

/// The headings are those of PyTorch's torch.compile issue template.
std::string report(const Evidence& evidence, const oracle::TargetOptions& target, bool shows_python) {
  using fmt::arg;
  const auto& [program, mismatch] = evidence.reduced;
  return fmt::format(
      fmt::runtime(kReport), arg("title", markdown_text(evidence.title)),
      arg("message", markdown_text(mismatch.message)), arg("preconditions", preconditions(evidence)),
      arg("program", shows_python ? fenced(evidence.python, "python") : fenced(print_case(program))),
      arg("stage", stage_section(evidence.blame)),
      arg("replay", fenced(replay_command("", evidence.earlier.size(), target.flags()), "sh")),
      arg("logs",
          section("Error logs", evidence.python_output.empty() ? mismatch.log : evidence.python_output)),
      arg("versions", section("Versions", evidence.environment)));
}

std::string description_of(const Finding& finding, const oracle::Mismatch& mismatch,
                           const oracle::Blame& blame, const oracle::TargetOptions& target) {
  Json json{{"version", kFindingVersion},      {"id", finding.id},        {"target", target.name},
            {"kind", format_as(finding.kind)}, {"check", mismatch.check}, {"title", finding.title},
            {"message", finding.message},      {"stage", finding.stage},  {"statements", finding.statements},
            {"device", target.device},         {"flags", target.flags()}};
  if (blame.stock_fails_too) json["stock_fails_too"] = *blame.stock_fails_too;
  return dump(json, 2) + "\n";
}

std::string_view headline(Kind kind) {
  switch (kind) {
    case Kind::Values: return "wrong values";
    case Kind::Gradients: return "wrong gradients";
    case Kind::Shape: return "wrong sizes or dtype";
    case Kind::Aliasing: return "wrong sharing of memory";
    case Kind::ViewNess: return "wrong base or identity";
    case Kind::RequiresGrad: return "wrong requires_grad";
    case Kind::Version: return "wrong version counter";
    case Kind::Strides: return "wrong strides or offset";
    default: return format_as(kind);
  }
}

}  // namespace

std::string title_of(const Failure& failure) {
  constexpr std::size_t kMostOperators = 6;
  std::vector<std::string_view> operators;
  for (const Block* block : functions_of(failure.program)) {
    for (const Statement& statement : block->statements) {
      if (operators.size() <= kMostOperators && statement.op != "invoke")
        operators.push_back(operators.size() < kMostOperators ? statement.name() : "...");
    }
  }
  std::vector<std::string> features;
  std::ranges::copy_if(traits_of(failure.program), std::back_inserter(features),
                       [](const std::string& trait) {
                         return trait != "set_" && std::ranges::count(oracle::kFeatureNames, trait) > 0;
                       });
  std::string title =
      fmt::format("{} from {}", headline(failure.mismatch.kind),
                  operators.empty() ? "no operator" : fmt::to_string(fmt::join(operators, ", ")));
  if (!features.empty()) title += fmt::format(" [{}]", fmt::join(features, ", "));
  return failure.mismatch.kind == Kind::Error
             ? fmt::format("{}: {:.110}", title, first_line(failure.mismatch.log))
             : title;
}

std::vector<Path> earlier_cases_in(const Path& folder) {
  std::vector<Path> files;
  while (exists(folder / earlier_name(files.size()))) files.push_back(folder / earlier_name(files.size()));
  return files;
}

std::string replay_command(const Path& folder, const std::string& flags) {
  return replay_command(folder, earlier_cases_in(folder).size(), flags);
}

Finding write_finding(const Path& folder, const std::string& id, const Evidence& evidence,
                      const oracle::TargetOptions& target) {
  const auto& [program, mismatch] = evidence.reduced;
  const Finding finding{.id = id,
                        .status = evidence.is_confirmed ? Finding::Status::New : Finding::Status::Flaky,
                        .kind = mismatch.kind,
                        .title = evidence.title,
                        .message = mismatch.message,
                        .stage = evidence.blame.stage,
                        .statements = program.fn.statements.size(),
                        .case_file = folder / "reduced.case",
                        .python_file = folder / "repro.py"};
  const oracle::ReproRecipe recipe = oracle::describe(target).repro;
  Files files = evidence.more_files;
  files.insert({{"finding.json", description_of(finding, mismatch, evidence.blame, target)},
                {"original.case", print_case(evidence.original)},
                {"reduced.case", print_case(program)},
                {"repro.py", evidence.python},
                {"report.md", report(evidence, target, recipe.define_compiled && evidence.earlier.empty())}});
  for (std::size_t i = 0; i < evidence.earlier.size(); ++i)
    files[earlier_name(i)] = print_case(evidence.earlier[i]);
  if (recipe.has_cpp && has_cpp_spelling(program)) files["repro.cpp"] = export_cpp(program);
  // After a crash there is only what was printed on the way.
  if (!target.pass.empty()) files["graphs.txt"] = mismatch.graphs.empty() ? mismatch.log : mismatch.graphs;
  if (!mismatch.picture.empty()) files["picture.json"] = mismatch.picture;
  write_folder(folder, files);
  return finding;
}

std::string title_of(const oracle::Mismatch& mismatch, const oracle::PythonProgram& program) {
  const std::string title =
      fmt::format("{} in {}", headline(mismatch.kind), Path(program.file).filename().string());
  return mismatch.kind == Kind::Error ? fmt::format("{}: {:.110}", title, first_line(mismatch.log)) : title;
}

std::size_t lines_of_code(const oracle::PythonProgram& program) {
  return std::ranges::count_if(split(program.source, "\n"), [](std::string_view line) {
    const std::size_t start = line.find_first_not_of(" \t\r");
    return start != std::string_view::npos && line[start] != '#';
  });
}

Finding write_finding(const Path& folder, const ProgramEvidence& evidence,
                      const oracle::TargetOptions& target) {
  using fmt::arg;
  const auto& [original, reduced, mismatch, blame] = evidence;
  const Finding finding{.id = folder.filename(),
                        .kind = mismatch.kind,
                        .title = title_of(mismatch, original),
                        .message = mismatch.message,
                        .stage = blame.stage,
                        .statements = lines_of_code(reduced),
                        .case_file = folder / "reduced.py",
                        .python_file = folder / "repro.py"};
  const std::string text =
      fmt::format(fmt::runtime(kReport), arg("title", markdown_text(finding.title)),
                  arg("message", markdown_text(mismatch.message)), arg("preconditions", ""),
                  arg("program", fenced(reduced.source, "python")), arg("stage", stage_section(blame)),
                  arg("replay", fenced("stridefuzz replay reduced.py " + target.flags(), "sh")),
                  arg("logs", section("Error logs", mismatch.log)), arg("versions", ""));
  write_folder(folder, {{"finding.json", description_of(finding, mismatch, blame, target)},
                        {"original.py", original.source},
                        {"reduced.py", reduced.source},
                        {"repro.py", export_replay(reduced, target)},
                        {"report.md", text}});
  return finding;
}

}  // namespace stridefuzz::repro
