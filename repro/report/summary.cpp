#include "repro/report/summary.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "oracle/checks/evidence.h"
#include "support/process.h"
#include "support/text.h"
#include "support/usage.h"

namespace stridefuzz::repro {

namespace {

using oracle::Status;

void bump(Summary::Counts& counts, std::string_view key) {
  const auto found = counts.find(key);
  ++(found != counts.end() ? found : counts.emplace(key, 0).first)->second;
}

Json findings_json(const Summary& summary, Finding::Status status) {
  Json list = Json::array();
  for (const Finding& finding : summary.findings_that_are(status)) {
    list.push_back({{"id", finding.id},
                    {"kind", format_as(finding.kind)},
                    {"title", finding.title},
                    {"message", finding.message},
                    {"stage", finding.stage},
                    {"count", finding.count},
                    {finding.is_python ? "lines" : "statements", finding.statements},
                    {"case", finding.case_file},
                    {"python", finding.python_file.empty() ? Json() : Json(finding.python_file)},
                    {"location", finding.location},
                    {"module", finding.module.empty() ? Json() : Json(finding.module)},
                    {"operator", finding.operation.empty() ? Json() : Json(finding.operation)},
                    {"builtin", finding.builtin.empty() ? Json() : Json(finding.builtin)},
                    {"upstream", finding.upstream.empty() ? Json() : Json(finding.upstream)}});
  }
  return list;
}

}  // namespace

std::uint64_t Summary::cases() const {
  return std::accumulate(statuses.begin(), statuses.end(), std::uint64_t{0});
}

std::vector<Finding> Summary::findings_that_are(Finding::Status status) const {
  std::vector<Finding> chosen;
  std::ranges::copy_if(findings, std::back_inserter(chosen), [&](const Finding& finding) {
    return finding.status == status && !finding.title.empty();
  });
  std::ranges::stable_sort(chosen, {},
                           [](const Finding& finding) { return std::pair(finding.harm, finding.kind); });
  return chosen;
}

bool Summary::has_news() const { return has_new_pending || !findings_that_are(Finding::Status::New).empty(); }

void Summary::record(const oracle::Verdict& verdict, const Block* fn) {
  ++statuses[static_cast<int>(verdict.status)];
  const bool is_refused = verdict.status == Status::Refused;
  if (is_refused) bump(refusals, verdict.reason);
  if (verdict.status == Status::Invalid) return bump(invalid_codes, format_as(verdict.invalid_code));
  for (const std::string& code : verdict.generated) bump(generated, code);
  calls += verdict.calls;
  compared.add(verdict.compared);
  for (const std::string& what : oracle::unchecked_in(verdict)) bump(unchecked, what);
  for (const std::string& note : std::set(verdict.notes.begin(), verdict.notes.end())) {
    if (!is_refused) bump(notes, note);
  }
  for (std::size_t i = 0; i < oracle::kFeatureNames.size(); ++i) {
    if (verdict.features.bits[i]) bump(is_refused ? refused_features : features, oracle::kFeatureNames[i]);
  }
  for (const std::string& op : verdict.operators) bump(is_refused ? refused_operators : operators, op);
  if (fn == nullptr) return;
  std::set<std::string_view> used;
  const auto count_in = [&](const Block& block) {
    for (const Statement& statement : block.statements) {
      if (used.insert(statement.name()).second)
        bump(is_refused ? refused_operators : operators, statement.name());
    }
  };
  count_in(*fn);
  std::ranges::for_each(fn->helpers, count_in);
}

void Summary::add(const Finding& finding) {
  const auto known = std::ranges::find(findings, finding.id, &Finding::id);
  if (known == findings.end()) return findings.push_back(finding);
  const std::uint64_t total = known->count + finding.count;
  const bool is_confirmed_now = known->status == Finding::Status::Flaky && !finding.title.empty();
  if (known->title.empty() || is_confirmed_now) *known = finding;
  known->count = total;
}

void Summary::merge(const Summary& other) {
  std::ranges::transform(statuses, other.statuses, statuses.begin(), std::plus());
  for (const auto counts :
       {&Summary::operators, &Summary::features, &Summary::refused_operators, &Summary::refused_features,
        &Summary::refusals, &Summary::generated, &Summary::invalid_codes, &Summary::unchecked,
        &Summary::dropped, &Summary::notes}) {
    for (const auto& [key, count] : other.*counts) (this->*counts)[key] += count;
  }
  calls += other.calls;
  compared.add(other.compared);
  samples.insert(samples.end(), other.samples.begin(), other.samples.end());
  pending += other.pending;
  has_new_pending = has_new_pending || other.has_new_pending;
  covered.insert(other.covered.begin(), other.covered.end());
  for (const auto& [key, count] : other.plan) plan[key] = std::max(plan[key], count);
  reached.insert(other.reached.begin(), other.reached.end());
  for (const Finding& finding : other.findings) add(finding);
}

Json counts_json(const Summary& summary) {
  Json json = Json::object();
  json["cases"] = summary.cases();
  for (std::size_t i = 0; i < summary.statuses.size(); ++i)
    json[oracle::kStatusNames[i]] = summary.statuses[i];
  return json;
}

Json plan_json(const Summary& summary) {
  Json json = Json::object();
  for (const auto& [kind, counts] : summary.plan)
    json[kind] = {{"checked", counts.first}, {"of", counts.second}};
  return json;
}

Json report_json(const Summary& summary) {
  Json json{{"cpu_seconds", cpu_seconds() + cpu_seconds_below(getpid())},
            {"pending", summary.pending},
            {"findings", findings_json(summary, Finding::Status::New)},
            {"known", findings_json(summary, Finding::Status::Known)},
            {"flaky", findings_json(summary, Finding::Status::Flaky)},
            {"operators", summary.operators},
            {"features", summary.features},
            {"refusals", summary.refusals},
            {"generated", summary.generated},
            {"invalid_codes", summary.invalid_codes},
            {"calls", summary.calls},
            {"compared", summary.compared},
            {"unchecked", summary.unchecked},
            {"plan", plan_json(summary)},
            {"dropped", summary.dropped},
            {"notes", summary.notes}};
  json.update(counts_json(summary));
  return json;
}

}  // namespace stridefuzz::repro
