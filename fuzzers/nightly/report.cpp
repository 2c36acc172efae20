#include "fuzzers/nightly/report.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <set>
#include "engine/ops/registry.h"
#include "fuzzers/nightly/marks.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr int kReportVersion = 1;

Json reach_of(std::set<std::string> names, const repro::Summary::Counts& reached,
              repro::Summary::Counts refused) {
  std::erase_if(refused, [&](const auto& entry) { return reached.contains(entry.first); });
  std::erase_if(names,
                [&](const std::string& name) { return reached.contains(name) || refused.contains(name); });
  return {{"reached", reached}, {"refused", refused}, {"never_tried", names}};
}

Json describe(const NightTarget& target, const StateFolder& folder, History& history) {
  std::set<std::string> operators;
  for (const auto& [name, op] : engine::registry().ops()) operators.insert(name.substr(0, name.find('.')));
  const repro::Summary& summary = target.summary;
  Json json{{"target", target.key},
            {"release", target.about.release},
            {"device", target.about.device},
            {"seconds", std::lround(target.seconds)},
            {"corpus", entries_of(folder.corpus_of(target.key)).size()},
            {"lost_shards", target.lost_shards},
            {"pending", summary.pending},
            {"checked", summary.checked()},
            {"errors", target.errors},
            {"refusals", summary.refusals},
            {"unchecked", summary.unchecked},
            {"generated", summary.generated},
            {"plan", repro::plan_json(summary)},
            {"progress", history.progress_of(target.key)},
            {"operators", reach_of(operators, summary.operators, summary.refused_operators)},
            {"features", reach_of({oracle::kFeatureNames.begin(), oracle::kFeatureNames.end()},
                                  summary.features, summary.refused_features)}};
  json.update(repro::counts_json(summary));
  return json;
}

Json describe(const StoredFinding& finding, History& history) {
  Json json = history.story_of(finding.id);
  for (const char* key : {"kind", "title", "message", "stage", "statements", "harm"})
    json[key] = finding.description.value(key, Json());
  json["location"] = finding.description.value("location", Json::array());
  const Path python = finding.folder / "repro.py";
  const std::string builtin = finding.signature ? finding.signature->builtin : "";
  FindingStatus status = history.status_of(finding.id);
  if (!builtin.empty() && (status == FindingStatus::New || status == FindingStatus::StillFailing))
    status = FindingStatus::Known;
  json.update({{"id", finding.id},
               {"status", format_as(status)},
               {"builtin", builtin.empty() ? Json() : Json(builtin)},
               {"upstream", finding.upstream.empty() ? Json() : Json(finding.upstream)},
               {"target", finding.target},
               {"case", finding.reduced().string()},
               {"python", exists(python) ? Json(python.string()) : Json()},
               {"replay", repro::replay_command(finding.folder, finding.description.value("flags", ""))}});
  return json;
}

auto rank_of(const Json& finding) {
  const auto status =
      std::ranges::find(kFindingStatusNames, finding.value("status", "")) - kFindingStatusNames.begin();
  const auto kind = oracle::kind_named(finding.value("kind", "")).value_or(oracle::Kind::Error);
  // An older finding.json has no `harm`.
  const Json harm = finding.at("harm").is_number() ? finding.at("harm") : Json(repro::harm_of(kind));
  return std::tuple(status, harm.get<int>(), kind);
}

std::string markdown_of(const model::Night& night) {
  constexpr std::size_t kMostLines = 30;
  std::string text = fmt::format("# stridefuzz: {}\n\n", night.headline());
  std::size_t lines = 0;
  for (const model::Finding& finding : night.findings) {
    const bool is_fixed_tonight = finding.status == "fixed" && finding.history.back().run == night.run.id;
    if ((!finding.is_news() && !is_fixed_tonight) || ++lines > kMostLines) continue;
    text += fmt::format("- **{}** on {}: {} ({})\n", finding.status, markdown_text(finding.target),
                        markdown_text(finding.title), markdown_text("findings/" + finding.id));
  }
  if (lines > kMostLines) text += fmt::format("- and {} more\n", lines - kMostLines);
  text +=
      "\n| Target | Release | Cases | Agreed | Screened | Failed | Inconclusive | Refused | Invalid |\n"
      "| --- | --- | --: | --: | --: | --: | --: | --: | --: |\n";
  for (model::Target target : night.targets) {
    text += fmt::format("| {} | {} |", markdown_text(target.target), markdown_text(target.release));
    for (const char* key : {"cases", "agreed", "screened", "failed", "inconclusive", "refused", "invalid"})
      text += fmt::format(" {} |", target.numbers[key]);
    text += "\n";
  }
  for (const model::Target& target : night.targets) {
    if (!target.plan.empty())
      text += fmt::format("\nOn {}, the nights have checked {}.\n", markdown_text(target.target),
                          repro::plan_text(target.plan));
    for (const auto& [code, count] : target.generated)
      text += fmt::format("\nGenerated in {} cases on {}: {}.\n", count, markdown_text(target.target),
                          markdown_text(code));
  }
  for (const std::string& error : night.errors)
    text += fmt::format("\n**Error:** {}\n", markdown_text(error));
  for (const std::string& warning : night.warnings)
    text += fmt::format("\n**Warning:** {}\n", markdown_text(warning));
  return text;
}

}  // namespace

void apply_marks(Json& night, const Path& state) {
  std::vector<std::string> warnings;  // A night has given them as it began.
  const Marks marks = read_marks(state, warnings);
  for (Json& finding : night.at("findings")) {
    auto mark = marks.find(finding.at("id"));
    if (mark == marks.end()) mark = marks.find(finding.value("marked_as", ""));
    finding["mark"] = mark == marks.end()
                          ? Json()
                          : Json{{"kind", format_as(mark->second.kind)}, {"text", mark->second.text}};
  }
}

Json describe_night(const StateFolder& folder, History& history, const std::vector<NightTarget>& targets) {
  repro::Summary total;
  Json described = Json::array();
  Json errors = Json::array();
  for (const NightTarget& target : targets) {
    total.merge(target.summary);
    described.push_back(describe(target, folder, history));
    for (const std::string& error : target.errors) errors.push_back(target.key + ": " + error);
  }
  std::vector<Json> findings;
  for (const StoredFinding& finding : folder.findings()) findings.push_back(describe(finding, history));
  std::ranges::stable_sort(findings, {}, rank_of);

  Json night = repro::report_json(total);
  night.update({{"version", kReportVersion},
                {"run", history.run()},
                {"report", (folder.root() / "report/index.html").string()},
                {"findings", findings},
                {"has_new_pending", total.has_new_pending},

                {"targets", described},
                {"errors", errors},
                {"unreadable", folder.unreadable_findings},
                {"warnings", folder.warnings}});
  return night;
}

void write_report(const Json& night, const Path& folder) {
  const model::Night shown = model::night_in(night);
  for (const auto& [name, text] : {std::pair{"report.json", dump(night, 1) + "\n"},
                                   {"summary.md", markdown_of(shown)},
                                   {"index.html", page_of(shown)}}) {
    write_file(folder / name, text);
    sync_to_disk(folder / name);
  }
}

}  // namespace stridefuzz::fuzzers
