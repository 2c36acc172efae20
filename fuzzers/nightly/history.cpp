#include "fuzzers/nightly/history.h"

#include <algorithm>
#include "support/errors.h"
#include "support/version.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr int kSchemaVersion = 2;
constexpr const char* kSchema =
#include "fuzzers/nightly/schema.sql.inc"
    ;

template <typename Names>
auto index_among(const Names& names, const Json& name) {
  return std::ranges::find(names, name.get<std::string>()) - names.begin();
}

}  // namespace

History::History(const Path& file, std::uint64_t seed) : database_(file) {
  const int version = database_.value("PRAGMA user_version");
  if (version > kSchemaVersion) {
    throw InputError("{} has version {} of the schema, from a later stridefuzz; this one reads up to {}",
                     file.string(), version, kSchemaVersion);
  }
  transaction([&] {
    database_.run_script(kSchema);
    last_reported_run_ = database_.value("SELECT ifnull(max(id), 0) FROM runs WHERE finished NOT NULL");
    database_.query("INSERT INTO runs VALUES (NULL, datetime('now'), NULL, ?, ?)",
                    {std::to_string(seed), kVersion});
    run_ = database_.value("SELECT max(id) FROM runs");
  });
}

void History::finish_run() {
  constexpr int kRunsInDetail = 10;
  transaction([&] {
    database_.query(
        "DELETE FROM progress WHERE run < ? AND rowid NOT IN (SELECT max(rowid) FROM progress GROUP BY "
        "target, run)",
        {run_ - kRunsInDetail});
    database_.query("UPDATE runs SET finished = datetime('now') WHERE id = ?", {run_});
  });
}

Json History::run() {
  Json row = database_.query("SELECT id, started, seed, stridefuzz FROM runs WHERE id = ?", {run_}).at(0);
  row["seed"] = std::stoull(row.value("seed", ""));
  return row;
}

void History::note_environment(const std::string& target, const oracle::About& about) {
  database_.query("INSERT OR REPLACE INTO environments VALUES (?, ?, ?, ?)",
                  {run_, target, about.release, about.device});
}

FindingStatus History::status_of(const std::string& finding) {
  const std::vector<Json> latest = database_.query(
      "SELECT run, status FROM sightings WHERE finding = ? ORDER BY run DESC LIMIT 1", {finding});
  if (latest.empty()) return FindingStatus::New;
  const auto status = static_cast<FindingStatus>(index_among(kFindingStatusNames, latest[0].at("status")));
  return status == FindingStatus::Fixed || latest[0].at("run") > last_reported_run_
             ? status
             : FindingStatus::StillFailing;
}

void History::note_new(const std::string& finding) {
  for (const char* table : {"sightings", "verdicts"})
    database_.query(fmt::format("DELETE FROM {} WHERE finding = ?", table), {finding});
  database_.query("INSERT INTO sightings VALUES (?, ?, 'new', 0)", {finding, run_});
}

void History::note_listed(const std::string& finding) {
  database_.query(
      "INSERT INTO sightings SELECT ?1, ?2, 'new', 0 WHERE NOT EXISTS (SELECT 1 FROM sightings WHERE finding "
      "= ?1)",
      {finding, run_});
}

void History::note_replay(const std::string& finding, bool fails, bool is_reopened) {
  const FindingStatus before = status_of(finding);
  const FindingStatus status = !fails                                          ? FindingStatus::Fixed
                               : before == FindingStatus::Fixed || is_reopened ? FindingStatus::Returned
                                                                               : before;
  database_.query("INSERT OR REPLACE INTO sightings VALUES (?, ?, ?, ?)",
                  {finding, run_, format_as(status), fails});
}

void History::count_sightings(const std::string& finding, std::uint64_t count) {
  database_.query("UPDATE sightings SET count = count + ? WHERE finding = ? AND run = ?",
                  {count, finding, run_});
}

void History::note_verdict(const std::string& finding, const std::string& release, oracle::Status verdict) {
  database_.query("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", {finding, release, format_as(verdict)});
}

Json History::story_of(const std::string& finding) {
  Json story{{"count", 0},
             {"total_count", 0},
             {"checked", false},
             {"first_seen", nullptr},
             {"last_seen", nullptr},
             {"history", Json::array()},
             {"releases", Json::object()}};
  for (const Json& row : database_.query("SELECT run, started, status, count FROM sightings JOIN runs ON id "
                                         "= run WHERE finding = ? ORDER BY run",
                                         {finding})) {
    if (story["first_seen"].is_null()) story["first_seen"] = row.at("started");
    if (row.at("status") != "fixed") story["last_seen"] = row.at("started");
    story["total_count"] = story.value("total_count", std::int64_t{0}) + row.value("count", std::int64_t{0});
    if (row.at("run") == run_) story.update({{"count", row.at("count")}, {"checked", true}});
    if (story["history"].empty() || story["history"].back().at("status") != row.at("status"))
      story["history"].push_back(
          {{"run", row.at("run")}, {"date", row.at("started")}, {"status", row.at("status")}});
  }
  for (const Json& row :
       database_.query("SELECT release, verdict FROM verdicts WHERE finding = ?", {finding}))
    story["releases"][row.value("release", "")] = row.at("verdict");
  if (story["releases"].empty()) story["checked"] = false;
  return story;
}

void History::note_coverage(const std::string& target, const std::set<std::uint64_t>& points) {
  for (const std::uint64_t point : points)
    database_.query("INSERT OR IGNORE INTO coverage VALUES (?, ?)", {target, point});
}

std::vector<std::uint64_t> History::coverage_of(const std::string& target) {
  std::vector<std::uint64_t> points;
  for (const Json& row : database_.query("SELECT point FROM coverage WHERE target = ?", {target}))
    points.push_back(row.at("point"));
  return points;
}

double History::seconds_spent_on(const std::string& target) {
  return database_.value("SELECT ifnull(max(seconds), 0) FROM progress WHERE target = ?", {target});
}

void History::note_progress(const std::string& target, double seconds, std::size_t coverage,
                            std::size_t causes) {
  database_.query("INSERT INTO progress VALUES (?, ?, ?, ?, ?)", {target, run_, seconds, coverage, causes});
}

std::vector<Json> History::progress_of(const std::string& target) {
  return database_.query(
      "SELECT run, round(seconds, 1) AS seconds, coverage, causes FROM progress WHERE target = ? ORDER BY "
      "rowid",
      {target});
}

}  // namespace stridefuzz::fuzzers
