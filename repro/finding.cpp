#include "repro/finding.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/print.h"
#include "repro/export.h"
#include "repro/traits.h"
#include "support/json.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

std::string stage_section(const Blame& blame) {
  std::string text = blame.stage.empty() ? "" : "Stage at fault: " + markdown_text(blame.stage) + ".\n";
  if (blame.stock_fails_too)
    text += *blame.stock_fails_too ? "Stock PyTorch fails too.\n" : "Stock PyTorch does not fail.\n";
  if (!blame.ablation.empty()) text += "\n| Backend | Result |\n| --- | --- |\n";
  for (const auto& [backend, fails] : blame.ablation)
    text += fmt::format("| {} | {} |\n", markdown_text(backend), fails ? "fails" : "agrees with eager");
  return text;
}

/// For a torch target, the headings are those of PyTorch's torch.compile issue template.
std::string report(const Finding& finding, const Evidence& evidence, const oracle::TargetOptions& target) {
  const std::string replay = fmt::format("stridefuzz replay reduced.case {}", target_flags(target));
  std::string text = fmt::format("# {}\n\n### Describe the bug\n\n{}\n\n", markdown_text(finding.title),
                                 markdown_text(finding.message));
  if (finding.standing == Finding::Standing::Flaky)
    text += "This did not happen again in a fresh process.\n\n";
  text +=
      target.is_torch() ? fenced(evidence.python, "python") : fenced(print_case(evidence.reduced.program));
  text += "\n" + stage_section(evidence.blame) + "\nTo check it again, in the folder of this report:\n\n" +
          fenced(replay, "sh");
  const std::string& log =
      evidence.python_output.empty() ? evidence.reduced.mismatch.log : evidence.python_output;
  if (!log.empty()) text += "\n### Error logs\n\n" + fenced(log);
  if (!evidence.environment.empty()) text += "\n### Versions\n\n" + fenced(evidence.environment);
  return text;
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
  for (const Statement& statement : failure.program.fn.statements) {
    if (operators.size() <= kMostOperators)
      operators.push_back(operators.size() < kMostOperators ? statement.name() : "...");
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

std::string target_flags(const oracle::TargetOptions& target) {
  std::string flags = "--target " + shell_word(target.name);
  if (!target.python.empty()) flags += " --python " + shell_word(target.python);
  if (!target.pass.empty()) flags += " --pass " + shell_word(target.pass);
  if (!target.baseline_python.empty()) flags += " --baseline-python " + shell_word(target.baseline_python);
  if (target.timeout > 0) flags += fmt::format(" --timeout {}", target.timeout);
  if (target.megabytes != oracle::TargetOptions().megabytes)
    flags += fmt::format(" --memory {}", target.megabytes);
  if (target.device != "cpu") flags += " --device " + shell_word(target.device);
  for (const std::string& library : target.libraries) flags += " --library " + shell_word(library);
  for (const std::string& check : target.skipped_checks) flags += " --skip-check " + shell_word(check);
  for (const std::string& pass : target.disabled_passes) flags += " --disable-pass " + shell_word(pass);
  for (const auto& [on, flag] : {std::pair{target.strict, " --strict"},
                                 {target.compiled_autograd, " --compiled-autograd"},
                                 {target.drop_lone_base, " --drop-lone-base"},
                                 {target.no_recompute, " --no-recompute"},
                                 {target.no_donation, " --no-donation"}}) {
    if (on) flags += flag;
  }
  return flags;
}

void write_finding(const Path& folder, Finding& finding, const Evidence& evidence,
                   const oracle::TargetOptions& target) {
  finding.case_file = folder / "reduced.case";
  if (!evidence.python.empty()) finding.python_file = folder / "repro.py";
  write_file(folder / "original.case", print_case(evidence.original));
  write_file(finding.case_file, print_case(evidence.reduced.program));
  if (!evidence.python.empty()) write_file(finding.python_file, evidence.python);
  if (target.name == "functionalize") write_file(folder / "repro.cpp", export_cpp(evidence.reduced.program));
  // After a crash there is only what was printed on the way.
  const oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  if (!target.pass.empty())
    write_file(folder / "graphs.txt", mismatch.graphs.empty() ? mismatch.log : mismatch.graphs);
  if (!mismatch.picture.empty()) write_file(folder / "picture.json", mismatch.picture);
  write_file(folder / "report.md", report(finding, evidence, target));

  Json json{{"version", kFindingVersion},      {"id", finding.id},        {"target", target.name},
            {"kind", format_as(finding.kind)}, {"check", mismatch.check}, {"title", finding.title},
            {"message", finding.message},      {"stage", finding.stage},  {"statements", finding.statements}};
  json["device"] = target.device;
  json["flags"] = target_flags(target);
  if (evidence.blame.stock_fails_too) json["stock_fails_too"] = *evidence.blame.stock_fails_too;
  write_file(folder / "finding.json", dump(json, 2) + "\n");
}

}  // namespace stridefuzz::repro
