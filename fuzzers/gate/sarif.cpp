// Code scanning shows an alert on a pull request only if its line is one that the request adds.

#include <algorithm>
#include <regex>

#include "fuzzers/gate/reports.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

struct Line {
  std::string file;  // From the checkout, which is the working folder.
  int number = 1;
};

std::string from_the_checkout(const Path& file) { return std::filesystem::proximate(file); }

std::vector<Line> lines_added_by(const std::string& diff) {
  const std::regex hunk(R"(^@@ -\S+ \+(\d{1,9}))");
  std::vector<Line> added;
  Line next;
  for (const std::string_view text : split(diff, "\n")) {
    std::match_results<std::string_view::const_iterator> match;
    if (text.starts_with("+++ b/")) {
      next.file = text.substr(0, text.find_first_of("\t\r")).substr(std::string_view("+++ b/").size());
    } else if (text.starts_with("@@") && std::regex_search(text.begin(), text.end(), match, hunk)) {
      next.number = std::stoi(match[1]);
    } else if (text.starts_with('+') || text.starts_with(' ')) {
      if (text[0] == '+') added.push_back(next);
      ++next.number;
    }
  }
  return added;
}

/// The first added line that has run, or else any in a file at fault, or else the first of the change.
Line line_for(const GateFinding& finding, const GateResult& result, const std::vector<Line>& added) {
  std::vector<Line> suspects;
  for (const oracle::Place& place : finding.location) {
    for (const oracle::WatchedLine& line : result.watched) {
      const bool is_there = result.target.has_fx_pass() || line.file == place.file;
      if (is_there && result.has_reached(line)) suspects.push_back({from_the_checkout(line.file), line.line});
    }
    if (exists(Path(place.file))) suspects.push_back({from_the_checkout(place.file)});
  }
  for (const bool must_have_run : {true, false}) {
    for (const Line& line : added) {
      const auto is_it = [&](const Line& suspect) {
        return suspect.file == line.file && (!must_have_run || suspect.number == line.number);
      };
      if (std::ranges::any_of(suspects, is_it)) return line;
    }
  }
  if (!added.empty()) return added.front();
  return suspects.empty() ? Line{from_the_checkout(finding.case_file)} : suspects.front();
}

Json location(const Line& line) {
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", url_text(line.file)}}}, {"region", {{"startLine", line.number}}}}}};
}

/// GitHub requires all three texts.
Json rule_for(std::string_view kind) {
  return {
      {"id", kind},
      {"shortDescription", {{"text", fmt::format("A change causes a failure of the kind {}.", kind)}}},
      {"fullDescription",
       {{"text",
         fmt::format(
             "A program that matches eager PyTorch without the change has a failure of the kind {} with it.",
             kind)}}},
      {"help",
       {{"text", "The alert has a command that replays the failure, and links to the reduced case."}}}};
}

}  // namespace

Json sarif_of(const GateResult& result, const std::vector<GateFinding>& findings, bool has_a_verdict,
              const std::string& diff) {
  const std::vector<Line> added = lines_added_by(diff);
  Json rules = Json::array();
  Json results = Json::array();
  for (const GateFinding& finding : findings) {
    const std::string_view id = format_as(finding.kind);
    const Json rule = rule_for(id);
    if (std::ranges::count(rules, rule) == 0) rules.push_back(rule);
    // Square brackets would make a link.
    const std::string text =
        fmt::format("{}: {}. To replay it: {}", finding.title, finding.message, finding.replay);
    results.push_back({{"ruleId", id},
                       {"level", "error"},
                       {"message", {{"text", replace_all(replace_all(text, "[", "\\["), "]", "\\]")}}},
                       {"locations", Json::array({location(line_for(finding, result, added))})},
                       {"relatedLocations", Json::array({location({from_the_checkout(finding.case_file)})})},
                       // GitHub reads no other fingerprint, and two causes may be blamed on one line.
                       {"partialFingerprints", {{"primaryLocationLineHash", finding.id}}}});
  }
  const Json run{{"tool", {{"driver", {{"name", "stridefuzz"}, {"rules", rules}}}}},
                 {"invocations", Json::array({{{"executionSuccessful", has_a_verdict}}})},
                 {"results", results}};
  return {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
          {"version", "2.1.0"},
          {"runs", Json::array({run})}};
}

}  // namespace stridefuzz::fuzzers
