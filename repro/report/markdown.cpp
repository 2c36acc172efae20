#include "repro/report/markdown.h"

#include <fmt/ranges.h>

#include "corpus/format/print.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

constexpr std::string_view kTemplate =
#include "repro/report/templates/report.md.inc"
    ;

std::string folded(std::string_view summary, std::string_view text, std::string_view language = "") {
  return text.empty() ? ""
                      : fmt::format("\n<details><summary>{}</summary>\n\n{}\n</details>\n", summary,
                                    fenced(text, language));
}

std::string section(std::string_view heading, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n### {}\n{}", heading, body);
}

std::string preconditions(const Evidence& evidence) {
  if (!evidence.is_confirmed) return "This did not happen again in a fresh process.\n\n";
  std::string text;
  for (const Case& program : evidence.earlier) text += fenced(print_case(program)) + "\n";
  return text.empty() ? ""
                      : "It fails only in a process that has first run:\n\n" + text + "Then this fails:\n\n";
}

/// What a brief script has printed of both sides.
std::string comparison(const Evidence& evidence) {
  constexpr std::size_t kLongestInTheOpen = 600;
  const std::size_t start = evidence.python_output.find("eager:    ");
  if (evidence.test.empty() || start == std::string::npos) return "";
  std::string text = evidence.python_output.substr(start);
  if (!evidence.float64.empty()) text += "eager in float64, as a baseline: " + evidence.float64 + "\n";
  return (text.size() > kLongestInTheOpen ? folded("Both sides", text) : fenced(text)) + "\n";
}

std::string stage_text(const oracle::Blame& blame) {
  std::string text;
  const auto add = [&](std::string_view heading, const std::string& fact) {
    if (!fact.empty()) text += fmt::format("- {}: {}\n", heading, markdown_text(fact));
  };
  if (!blame.divergence.sentence.empty())
    text += fmt::format("- {}\n", markdown_text(blame.divergence.sentence));
  add("Stage at fault", blame.stage);
  add("First stage whose graph differs from the baseline's", blame.first_difference);
  add("It goes away with", fmt::to_string(fmt::join(blame.workarounds, ", or with ")));
  if (blame.stock_fails_too)
    text += *blame.stock_fails_too ? "- Stock PyTorch fails too.\n" : "- Stock PyTorch does not fail.\n";
  for (const auto& [backend, fails] : blame.ablation)
    add("With the backend " + markdown_text(backend), fails ? "fails" : "agrees with eager");
  if (!blame.location.empty()) text += "- Where to look, the likeliest first:\n";
  for (const auto& [file, function] : blame.location)
    text += fmt::format("  1. {}{}{}\n", markdown_text(file), function.empty() ? "" : ", in ",
                        markdown_text(function));
  return text;
}

std::string simulation_text(const Case& program) {
  const std::string text = "- It comes from a simulated GPU, and has not run on a real one.\n";
  if (program.options.empty()) return text + "- Inductor's thresholds are the stock ones.\n";
  return text +
         "- It needs the settings above, and was not confirmed at a real size with stock thresholds.\n";
}

std::string releases_text(const Evidence& evidence, const oracle::Mismatch& mismatch, bool is_simulated) {
  std::string text =
      evidence.release.empty() ? "" : fmt::format("- Seen on {}.\n", markdown_text(evidence.release));
  if (is_simulated) text += simulation_text(evidence.reduced.program);
  for (const std::string& code : mismatch.generated)
    text += fmt::format("- Inductor generated {}.\n", markdown_text(code));
  if (!evidence.signature.builtin.empty())
    text += fmt::format("- stridefuzz lists this bug: {}.\n", markdown_text(evidence.signature.builtin));
  for (const std::string& line : evidence.affects) text += fmt::format("- {}\n", markdown_text(line));
  if (!evidence.upstream.empty()) text += fmt::format("- It has the cause of <{}>.\n", evidence.upstream);
  if (!evidence.environment.empty()) text += "- A fuzzer found it, so it takes the label `topic: fuzzer`.\n";
  return text;
}

}  // namespace

std::string markdown_of(const Evidence& evidence, const std::string& program, const std::string& replay,
                        bool is_simulated) {
  using fmt::arg;
  const oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  const bool is_silent = oracle::is_silent(mismatch.kind);
  const std::string both_sides = is_silent ? comparison(evidence) : "";
  const std::string& log =
      evidence.python_output.empty() || !both_sides.empty() ? mismatch.log : evidence.python_output;
  return fmt::format(
      fmt::runtime(kTemplate), arg("title", markdown_text(evidence.title)),
      arg("expected", is_silent ? "what eager gives." : "it runs, as it does in eager."),
      arg("actual", markdown_text(mismatch.message)), arg("comparison", both_sides),
      arg("preconditions", preconditions(evidence)), arg("program", program),
      arg("stage", stage_text(evidence.blame)),
      arg("releases", releases_text(evidence, mismatch, is_simulated)),
      arg("graphs",
          folded("The graphs", evidence.blame.graphs.empty() ? mismatch.graphs : evidence.blame.graphs,
                 "python")),
      arg("replay", fenced(replay, "sh")),
      arg("test", section("Regression test", folded("For pytest", evidence.test, "python"))),
      arg("logs", section("Error logs", folded("The whole log", log))),
      arg("versions", section("Versions", folded("From torch.utils.collect_env", evidence.environment))));
}

}  // namespace stridefuzz::repro
