#pragma once

#include <map>
#include <optional>

#include "oracle/checks/blame.h"

// What the page and the summary show of a night. The names are those of report.json, and a key that an older
// report lacks has its default.
namespace stridefuzz::fuzzers::model {

using Counts = std::map<std::string, std::uint64_t>;

struct Run {
  std::int64_t id = 0;
  std::string started;
  std::string stridefuzz;
  std::uint64_t seed = 0;
  std::int64_t seconds = 0;
  bool interrupted = false;
};

struct Change {
  std::int64_t run = 0;
  std::string date;
  std::string status;
};

struct Decision {
  std::string kind;  // "" without a mark.
  std::string text;
};

struct Finding {
  std::string id;
  std::string status;
  std::string target;
  std::string kind;
  std::string title;
  std::string message;
  std::string stage;
  std::vector<oracle::Place> location;
  std::string builtin;
  std::string upstream;
  std::string file;  // The key is "case".
  std::string replay;
  bool checked = false;
  std::uint64_t count = 0;
  std::uint64_t total_count = 0;
  std::vector<Change> history;
  std::map<std::string, std::string> releases;
  Decision mark;

  /// Whether it fails the night: it is unmarked and new or returned, or it has an issue and has returned.
  bool is_news() const {
    return mark.kind.empty() ? status == "new" || status == "returned"
                             : status == "returned" && mark.kind == "issue";
  }
  bool is_a_duplicate() const { return mark.kind == "duplicate-of"; }
};

struct Reach {
  Counts reached;
  Counts refused;
  std::vector<std::string> never_tried;
};

struct Target {
  std::string target;
  std::string release;
  std::string device;
  Counts numbers;  // Every key that has a count.
  Counts generated;
  Counts refusals;
  Counts unchecked;
  Reach operators;
  Reach features;
  Json progress = Json::array();
  Json plan = Json::object();
};

struct Night {
  Run run;
  std::uint64_t cases = 0;
  std::uint64_t pending = 0;
  std::uint64_t unreadable = 0;
  std::vector<Finding> findings;
  std::vector<Finding> known;
  std::vector<Finding> flaky;
  std::vector<Target> targets;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;

  bool has_news() const { return std::ranges::any_of(findings, &Finding::is_news); }
  /// Such as "2 new, 1 returned, 14 still failing".
  std::string headline() const;
};

Night night_in(const Json& report);

}  // namespace stridefuzz::fuzzers::model
