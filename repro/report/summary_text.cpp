#include <fmt/ranges.h>

#include <algorithm>

#include "repro/report/summary.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Status;

/// Largest first, as shares of `total`, filling lines.
std::string shares(std::string_view heading, const Summary::Counts& counts, std::uint64_t total,
                   std::size_t most) {
  constexpr std::size_t kWidth = 110;
  std::vector<std::pair<std::string, std::uint64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, std::uint64_t>::second);
  std::string text = sorted.empty() ? "" : fmt::format("\n{}:\n ", heading);
  for (std::size_t i = 0; i < std::min(sorted.size(), most); ++i) {
    const std::string item =
        fmt::format(" {} {:.3g}%;", sorted[i].first,
                    100.0 * static_cast<double>(sorted[i].second) / static_cast<double>(total));
    text += (i > 0 && text.size() - text.rfind('\n') + item.size() > kWidth ? "\n " : "") + item;
  }
  if (!text.empty()) text.back() = '\n';
  return sorted.size() > most
             ? text + fmt::format("  and {} more, which --json lists\n", sorted.size() - most)
             : text;
}

std::uint64_t total_of(const Summary::Counts& counts) {
  std::uint64_t total = 0;
  for (const auto& [key, count] : counts) total += count;
  return total;
}

std::string tables(const Summary& summary) {
  return shares("Checked cases by operator", summary.operators, summary.checked(), 200) +
         shares("Checked cases by feature", summary.features, summary.checked(), 200) +
         shares("Notes on checked cases", summary.notes, summary.checked(), 8) +
         shares("Refused", summary.refusals, summary.cases(), 8) +
         shares("Invalid", summary.invalid_codes, summary.cases(), 4) +
         shares("Statements that the generator dropped", summary.dropped, total_of(summary.dropped), 20);
}

std::string listing(std::string_view heading, const std::vector<Finding>& findings, std::size_t most) {
  std::string text = findings.empty() ? "" : fmt::format("\n{}:\n", heading);
  for (const Finding& finding : std::span(findings).first(std::min(findings.size(), most))) {
    text += fmt::format("  {:.250}{}\n    seen {}x{}{}: {}\n", finding.title,
                        finding.upstream.empty() ? "" : " (" + finding.upstream + ")", finding.count,
                        finding.stage.empty() ? "" : ", in ", finding.stage, finding.case_file);
    if (!finding.builtin.empty()) text += fmt::format("    a built-in bug: {}\n", finding.builtin);
  }
  return text;
}

std::string unsupported_text(const Summary& summary, std::size_t most) {
  Summary::Counts counts;
  for (const auto& [reason, count] : summary.refusals) {
    if (reason.starts_with(oracle::kUnsupported)) counts[reason.substr(oracle::kUnsupported.size())] = count;
  }
  return shares("Unsupported by the target, as shares of all cases", counts, summary.cases(), most);
}

}  // namespace

std::string verdicts_text(const Summary& summary) {
  std::string text = fmt::format("{} agreed, {} failed, {} refused, {} invalid", summary.agreed(),
                                 summary.count(Status::Failed), summary.count(Status::Refused),
                                 summary.count(Status::Invalid));
  for (const Status status : {Status::Inconclusive, Status::Screened}) {
    if (summary.count(status) > 0) text += fmt::format(", {} {}", summary.count(status), status);
  }
  return text;
}

std::string plan_text(const Json& plan) {
  std::vector<std::string> parts;
  for (const auto& [kind, counts] : plan.items()) {
    const std::uint64_t total = counts.value("of", 1U);
    parts.push_back(fmt::format(
        "{}% of {} {}", 100 * counts.value("checked", std::uint64_t{0}) / std::max<std::uint64_t>(total, 1),
        total, kind));
  }
  return fmt::to_string(fmt::join(parts, " and "));
}

std::string caveats_text(const Summary& summary) {
  std::string text;
  if (summary.compared.tensors > 0)
    text += fmt::format("Equal to eager: {} of {}, in {}.\n", counted(summary.compared.elements, "element"),
                        counted(summary.compared.tensors, "tensor"), counted(summary.calls, "call"));
  if (summary.count(Status::Screened) > 0)
    text += fmt::format("Screened in {}: only Inductor's FX passes ran, and no code was generated.\n",
                        counted(summary.count(Status::Screened), "case"));
  for (const auto& [code, count] : summary.generated)
    text += fmt::format("Generated in {}: {}.\n", counted(count, "case"), code);
  for (const auto& [what, count] : summary.unchecked)
    text += fmt::format("Not checked in {}: {}.\n", counted(count, "case"), what);
  if (const auto crashes = summary.invalid_codes.find(format_as(oracle::InvalidCode::EagerCrash));
      crashes != summary.invalid_codes.end())
    text += fmt::format("Eager itself crashed on {}.\n", counted(crashes->second, "case"));
  if (const auto deaths = summary.notes.find(oracle::kDeathDidNotRepeat); deaths != summary.notes.end())
    text += fmt::format("In {}, {}.\n", counted(deaths->second, "case"), deaths->first);
  return text;
}

std::string counts_text(const Summary& summary) {
  const std::size_t found = summary.findings_that_are(Finding::Status::New).size();
  const std::size_t known = summary.findings_that_are(Finding::Status::Known).size();
  return fmt::format("{}: {}. {}{}.\n", counted(summary.cases(), "case"), verdicts_text(summary),
                     found == 0 ? "No findings" : counted(found, "finding"),
                     known == 0 ? "" : fmt::format(", besides {} known", known)) +
         caveats_text(summary);
}

std::string closing_text(const Summary& summary, const Path& out, const std::string& flags, bool verbose) {
  constexpr std::size_t kMostOnAScreen = 5;
  const std::size_t most = verbose ? SIZE_MAX : kMostOnAScreen;
  const std::vector<Finding> flaky = summary.findings_that_are(Finding::Status::Flaky);
  std::string text;
  if (verbose) {
    text += tables(summary) + listing("Known", summary.findings_that_are(Finding::Status::Known), most) +
            listing("Flaky", flaky, most) + "\n";
  }
  text += counts_text(summary);
  if (!summary.plan.empty()) text += fmt::format("Checked so far: {}.\n", plan_text(plan_json(summary)));
  if (!flaky.empty())
    text += fmt::format("{} did not happen again in a clean process: {}\n", counted(flaky.size(), "failure"),
                        (out / "flaky").string());
  if (summary.pending > 0) {
    text += fmt::format("{} pending{}. To finish: stridefuzz triage {}{}{}\n",
                        counted(summary.pending, "failure"),
                        summary.has_new_pending ? ", and at least one is new" : "", shell_word(out.string()),
                        flags.empty() ? "" : " ", flags);
  }
  text += unsupported_text(summary, verbose ? SIZE_MAX : 2 * kMostOnAScreen);
  const std::vector<Finding> findings = summary.findings_that_are(Finding::Status::New);
  text += listing("Findings, worst first", findings, most);
  if (findings.size() > most)
    text += fmt::format("  and {} more in {}\n", findings.size() - most, (out / "findings").string());
  return text;
}

}  // namespace stridefuzz::repro
