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
  const auto kind = kind_of(finding);
  // An older finding.json has no `harm`.
  const Json harm = finding.at("harm").is_number() ? finding.at("harm") : Json(repro::harm_of(kind));
  return std::tuple(status, harm.get<int>(), kind);
}

bool is_set_aside(const Json& finding) {
  return !finding.value("mark", Json()).is_null() && !is_news(finding) && finding.at("status") != "fixed";
}

std::string markdown_of(const Json& night) {
  constexpr std::size_t kMostLines = 30;
  std::string text = fmt::format("# stridefuzz: {}\n\n", headline_of(night));
  std::size_t lines = 0;
  for (const Json& finding : night.at("findings")) {
    const bool is_fixed_tonight =
        finding.at("status") == "fixed" && finding.at("history").back().at("run") == night.at("run").at("id");
    if ((!is_news(finding) && !is_fixed_tonight) || ++lines > kMostLines) continue;
    text += fmt::format("- **{}** on {}: {} ({})\n", finding.value("status", ""),
                        markdown_text(finding.value("target", "")), markdown_text(finding.value("title", "")),
                        markdown_text("findings/" + finding.value("id", "")));
  }
  if (lines > kMostLines) text += fmt::format("- and {} more\n", lines - kMostLines);
  text +=
      "\n| Target | Release | Cases | Agreed | Screened | Failed | Inconclusive | Refused | Invalid |\n"
      "| --- | --- | --: | --: | --: | --: | --: | --: | --: |\n";
  for (const Json& target : night.at("targets")) {
    text += fmt::format("| {} | {} |", markdown_text(target.value("target", "")),
                        markdown_text(target.value("release", "")));
    for (const char* key : {"cases", "agreed", "screened", "failed", "inconclusive", "refused", "invalid"})
      text += fmt::format(" {} |", target.value(key, Json(0)).dump());
    text += "\n";
  }
  for (const Json& target : night.at("targets")) {
    const Json generated = target.value("generated", Json::object());
    for (const auto& [code, count] : generated.items())
      text += fmt::format("\nGenerated in {} cases on {}: {}.\n", count.dump(),
                          markdown_text(target.value("target", "")), markdown_text(code));
  }
  for (const Json& error : night.at("errors"))
    text += fmt::format("\n**Error:** {}\n", markdown_text(error.get<std::string>()));
  for (const Json& warning : night.at("warnings"))
    text += fmt::format("\n**Warning:** {}\n", markdown_text(warning.get<std::string>()));
  return text;
}

}  // namespace

oracle::Kind kind_of(const Json& finding) {
  return oracle::kind_named(finding.value("kind", "")).value_or(oracle::Kind::Error);
}

bool is_news(const Json& finding) {
  const Json mark = finding.value("mark", Json());
  if (mark.is_null()) return finding.at("status") == "new" || finding.at("status") == "returned";
  return finding.at("status") == "returned" && mark.at("kind") == format_as(Mark::Kind::Issue);
}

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

bool has_news(const Json& night) { return std::ranges::any_of(night.at("findings"), is_news); }

std::string headline_of(const Json& night) {
  std::vector<std::string> parts;
  for (const std::string_view status : kFindingStatusNames) {
    const auto count = std::ranges::count_if(night.at("findings"), [&](const Json& finding) {
      return finding.at("status") == status && !is_set_aside(finding);
    });
    if (count > 0) parts.push_back(fmt::format("{} {}", count, replace_all(status, "-", " ")));
  }
  if (const auto count = std::ranges::count_if(night.at("findings"), is_set_aside); count > 0)
    parts.push_back(fmt::format("{} marked", count));
  if (night.at("pending") > 0) parts.push_back(night.at("pending").dump() + " pending");
  if (night.at("unreadable") > 0) parts.push_back(night.at("unreadable").dump() + " unreadable");
  if (!has_news(night))
    parts.insert(parts.begin(), night.at("pending") > 0 ? "nothing new so far" : "nothing new");
  return fmt::to_string(fmt::join(parts, ", "));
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
                {"has_new_pending", false},
                {"targets", described},
                {"errors", errors},
                {"unreadable", folder.unreadable_findings},
                {"warnings", folder.warnings}});
  return night;
}

void write_report(const Json& night, const Path& folder) {
  for (const auto& [name, text] : {std::pair{"report.json", dump(night, 1) + "\n"},
                                   {"summary.md", markdown_of(night)},
                                   {"index.html", page_of(night)}}) {
    write_file(folder / name, text);
    sync_to_disk(folder / name);
  }
}

}  // namespace stridefuzz::fuzzers
