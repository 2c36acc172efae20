#include "fuzzers/gate/reports.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "fuzzers/gate/enumerate.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr std::string_view kJunit = "junit.xml";
constexpr std::string_view kSarif = "gate.sarif";
constexpr std::string_view kSummary = "summary.md";

/// SARIF wants a URI, and code scanning one that is relative to the checkout.
std::string uri_of(const Path& path) {
  std::string uri;
  for (const char c : std::filesystem::proximate(path).string()) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("/._-", {&c, 1});
    uri += is_plain ? std::string{c} : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return uri;
}

Json location(const Path& path, std::ptrdiff_t line) {
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", uri_of(path)}}}, {"region", {{"startLine", line}}}}}};
}

Json location_of_fx_pass(const std::string& pass) {
  const Path file = pass.substr(0, pass.rfind(':'));
  const std::string source = "\n" + read_file(file);
  const std::size_t definition = source.find("\ndef " + pass.substr(pass.rfind(':') + 1) + "(");
  return location(
      file, definition == std::string::npos ? 1 : 1 + std::ranges::count(source.substr(0, definition), '\n'));
}

}  // namespace

GateReport::GateReport(const GateResult& result, const CampaignOptions& options)
    : result_(result),
      options_(options),
      subject_(options.target.pass.empty() ? "the new build" : options.target.pass),
      finding_(result.finding()) {
  if (!finding_) return;
  const Path folder = Path(finding_->case_file).parent_path();
  for (const Path& earlier : repro::earlier_cases_in(folder)) case_ += read_file(earlier) + "\n";
  case_ += read_file(finding_->case_file);
  if (!options.target.pass.empty()) graphs_ = read_file(folder / "graphs.txt");
  replay_ = repro::replay_command(folder, options.target.flags());
}

int GateReport::exit_status() const {
  if (finding_) return 1;
  if (result_.was_interrupted || result_.unrepeated() > 0) return 3;
  return result_.summary.checked() == 0 || (!options_.target.pass.empty() && result_.fired() == 0) ? 3 : 0;
}

std::string GateReport::verdict() const {
  if (finding_) return fmt::format("FAILED: {} changes what a program does", subject_);
  if (result_.was_interrupted) return "NOT FINISHED: the gate was interrupted";
  if (result_.unrepeated() > 0) {
    return fmt::format(
        "UNSTABLE: {} of the cases failed only with {}, and not again in a clean process. See {}",
        result_.unrepeated(), subject_, (options_.out / "flaky").string());
  }
  if (result_.summary.checked() == 0) return "NOT TESTED: no case could be checked";
  if (exit_status() == 3)
    return fmt::format(
        "NOT TESTED: {} never fired, since it changed no graph. Give it --seeds that it acts on", subject_);
  return fmt::format("PASSED: {} changed what no program does", subject_);
}

std::string GateReport::extent() const {
  std::string text =
      fmt::format("{} cases in {:.0f} s: {} replayed, {} enumerated and {} fuzzed, with --seed {}.",
                  result_.summary.cases(), result_.seconds, result_.replayed, result_.enumerated,
                  result_.fuzzed, options_.seed);
  text += result_.bound == 0 ? " No bound of the enumeration was completed."
                             : fmt::format(" The enumeration was completed up to a bound of {} statement{}.",
                                           result_.bound, result_.bound == 1 ? "" : "s");
  return options_.target.pass.empty()
             ? text
             : text + fmt::format(" The pass changed the graph in {} cases.", result_.fired());
}

std::string GateReport::text() const {
  std::string text = fmt::format("{}.\n{}\n{}", verdict(), extent(), repro::caveats_text(result_.summary));
  if (!finding_) return text;
  return text + fmt::format("\n{}\n{}{}What differs: {}\n\nTo replay it:\n  {}\n", case_, graphs_,
                            graphs_.empty() ? "" : "\n", finding_->message, replay_);
}

Json GateReport::json() const {
  Json json = repro::report_json(result_.summary);
  json.update({{"target", options_.target.name},
               {"seed", options_.seed},
               {"pass", options_.target.pass},
               {"fired", result_.fired()},
               {"interrupted", result_.was_interrupted},
               {"replayed", result_.replayed},
               {"enumerated", result_.enumerated},
               {"fuzzed", result_.fuzzed},
               {"bound", result_.bound},
               {"enumerated_statements", enumerated_statements()},
               {"favourites", result_.favourites},
               {"replay", finding_ ? Json(replay_) : Json()}});
  return json;
}

std::string GateReport::markdown() const {
  std::string text = fmt::format("## {}\n\n{}\n", markdown_text(verdict()), markdown_text(extent()));
  if (const std::string caveats = repro::caveats_text(result_.summary); !caveats.empty())
    text += "\n" + fenced(caveats);
  if (!finding_) return text;
  text += fmt::format("\n{}\n\n{}\n", markdown_text(finding_->message), fenced(case_));
  return text + (graphs_.empty() ? "" : fenced(graphs_) + "\n") + "To replay it:\n\n" + fenced(replay_, "sh");
}

std::string GateReport::junit() const {
  const int status = exit_status();
  const std::string counts =
      fmt::format(R"(name="stridefuzz gate" tests="1" failures="{:d}" errors="{:d}" time="{:.1f}")",
                  status == 1, status == 3, result_.seconds);
  const std::string body =
      status == 0 ? fmt::format("<system-out>{}</system-out>", xml_text(text()))
                  : fmt::format(R"(<{0} message="{1}">{2}</{0}>)", status == 1 ? "failure" : "error",
                                xml_text(finding_ ? finding_->title : verdict()), xml_text(text()));
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite {0}>
    <testcase classname="stridefuzz.gate" name="{1}" time="{2:.1f}">{3}</testcase>
  </testsuite>
</testsuites>
)",
                     counts, xml_text(subject_), result_.seconds, body);
}

Json GateReport::sarif() const {
  Json rules = Json::array();
  Json results = Json::array();
  if (finding_) {
    const std::string_view rule = format_as(finding_->kind);
    const Json in_case = location(finding_->case_file, 1);
    rules.push_back(
        {{"id", rule},
         {"shortDescription", {{"text", fmt::format("A change causes a failure of the kind {}.", rule)}}}});
    results.push_back(
        {{"ruleId", rule},
         {"level", "error"},
         {"message",
          {{"text", fmt::format("{}: {}. To replay it: {}", finding_->title, finding_->message, replay_)}}},
         {"locations",
          Json::array({options_.target.has_fx_pass() ? location_of_fx_pass(options_.target.pass) : in_case})},
         {"relatedLocations", Json::array({in_case})},
         {"partialFingerprints", {{"cause/v1", finding_->id}}}});
  }
  const Json run{{"tool", {{"driver", {{"name", "stridefuzz"}, {"rules", rules}}}}},
                 {"invocations", Json::array({{{"executionSuccessful", exit_status() != 3}}})},
                 {"results", results}};
  return {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
          {"version", "2.1.0"},
          {"runs", Json::array({run})}};
}

void GateReport::write(const Path& folder) const {
  write_file(folder / kJunit, junit());
  write_file(folder / kSarif, dump(sarif(), 2) + "\n");
  write_file(folder / kSummary, markdown());
}

void GateReport::remove_from(const Path& folder) {
  std::error_code ignored;  // The gate says itself if the folder cannot be written.
  for (const std::string_view name : {kJunit, kSarif, kSummary})
    std::filesystem::remove(folder / name, ignored);
}

}  // namespace stridefuzz::fuzzers
