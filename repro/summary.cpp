#include "repro/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::repro {

namespace {

using oracle::Status;
using Standing = Finding::Standing;

void bump(Summary::Counts& counts, std::string_view key) {
  const auto found = counts.find(key);
  ++(found != counts.end() ? found : counts.emplace(key, 0).first)->second;
}

/// Without the call and the line at which it happened.
std::string general_reason(std::string_view reason) {
  const std::vector<std::string_view> parts = split(reason, "): ");
  return oracle::gist_of(reason.starts_with("call ")
                             ? parts.size() > 1 ? parts[1] : reason.substr(reason.find(": ") + 2)
                             : reason);
}

Json findings_json(const Summary& summary, Standing standing) {
  Json list = Json::array();
  for (const Finding& finding : summary.findings_that_are(standing)) {
    list.push_back({{"id", finding.id},
                    {"kind", format_as(finding.kind)},
                    {"title", finding.title},
                    {"message", finding.message},
                    {"stage", finding.stage},
                    {"count", finding.count},
                    {"statements", finding.statements},
                    {"case", finding.case_file},
                    {"python", finding.python_file.empty() ? Json() : Json(finding.python_file)}});
  }
  return list;
}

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

}  // namespace

std::uint64_t Summary::cases() const {
  return std::accumulate(statuses.begin(), statuses.end(), std::uint64_t{0});
}

std::vector<Finding> Summary::findings_that_are(Standing standing) const {
  std::vector<Finding> chosen;
  std::ranges::copy_if(findings, std::back_inserter(chosen), [&](const Finding& finding) {
    return finding.standing == standing && !finding.title.empty();
  });
  std::ranges::stable_sort(chosen, {}, &Finding::kind);
  return chosen;
}

void Summary::record(const oracle::Verdict& verdict, const Block* fn) {
  ++statuses[static_cast<int>(verdict.status)];
  const bool is_refused = verdict.status == Status::Refused;
  if (is_refused) bump(refusals, verdict.reason);
  if (verdict.status == Status::Invalid) return bump(invalid_reasons, general_reason(verdict.reason));
  for (const std::string& note : std::set(verdict.notes.begin(), verdict.notes.end())) {
    if (!is_refused) bump(notes, note);
  }
  for (std::size_t i = 0; i < oracle::kFeatureNames.size(); ++i) {
    if (verdict.features.bits[i]) bump(is_refused ? refused_features : features, oracle::kFeatureNames[i]);
  }
  if (fn == nullptr) return;
  std::set<std::string_view> used;
  for (const Statement& statement : fn->statements) {
    if (used.insert(statement.name()).second)
      bump(is_refused ? refused_operators : operators, statement.name());
  }
}

void Summary::add(const Finding& finding) {
  const auto known = std::ranges::find(findings, finding.id, &Finding::id);
  if (known == findings.end()) return findings.push_back(finding);
  const std::uint64_t total = known->count + finding.count;
  if (known->title.empty()) *known = finding;
  known->count = total;
}

void Summary::merge(const Summary& other) {
  std::ranges::transform(statuses, other.statuses, statuses.begin(), std::plus());
  for (const auto counts :
       {&Summary::operators, &Summary::features, &Summary::refused_operators, &Summary::refused_features,
        &Summary::refusals, &Summary::invalid_reasons, &Summary::notes}) {
    for (const auto& [key, count] : other.*counts) (this->*counts)[key] += count;
  }
  reached.insert(other.reached.begin(), other.reached.end());
  for (const Finding& finding : other.findings) add(finding);
}

Json report_json(const Summary& summary) {
  Json json{{"cases", summary.cases()},
            {"cpu_seconds", cpu_seconds()},
            {"findings", findings_json(summary, Standing::New)},
            {"known", findings_json(summary, Standing::Known)},
            {"flaky", findings_json(summary, Standing::Flaky)},
            {"operators", summary.operators},
            {"features", summary.features},
            {"refusals", summary.refusals},
            {"invalid_reasons", summary.invalid_reasons},
            {"notes", summary.notes}};
  for (std::size_t i = 0; i < summary.statuses.size(); ++i)
    json[oracle::kStatusNames[i]] = summary.statuses[i];
  return json;
}

std::string report_text(const Summary& summary, bool breakdown) {
  std::string text;
  if (breakdown) {
    text += shares("Checked cases by operator", summary.operators, summary.checked(), 200);
    text += shares("Checked cases by feature", summary.features, summary.checked(), 200);
    text += shares("Notes on checked cases", summary.notes, summary.checked(), 8);
    text += shares("Refused", summary.refusals, summary.cases(), 8);
    text += shares("Invalid", summary.invalid_reasons, summary.cases(), 4);
    for (const auto& [standing, heading] : {std::pair{Standing::Known, "Known"},
                                            {Standing::Flaky, "Flaky"},
                                            {Standing::New, "Findings, worst first"}}) {
      const std::vector<Finding> findings = summary.findings_that_are(standing);
      if (!findings.empty()) text += fmt::format("\n{}:\n", heading);
      for (const Finding& finding : findings) {
        text += fmt::format("  {}\n    seen {}x{}{}: {}\n", finding.title, finding.count,
                            finding.stage.empty() ? "" : ", in ", finding.stage, finding.case_file);
      }
    }
    text += "\n";
  }
  const std::size_t found = summary.findings_that_are(Standing::New).size();
  const std::size_t known = summary.findings_that_are(Standing::Known).size();
  return text + fmt::format("{} case{}: {} agreed, {} failed, {} refused, {} invalid. {} finding{}{}.\n",
                            summary.cases(), summary.cases() == 1 ? "" : "s", summary.count(Status::Agreed),
                            summary.count(Status::Failed), summary.count(Status::Refused),
                            summary.count(Status::Invalid), found == 0 ? "No" : std::to_string(found),
                            found == 1 ? "" : "s",
                            known == 0 ? "" : fmt::format(", besides {} known", known));
}

std::string encode(const Summary& summary) { return dump(summary); }
Summary decode_summary(std::string_view line) { return Json::parse(line); }

}  // namespace stridefuzz::repro
