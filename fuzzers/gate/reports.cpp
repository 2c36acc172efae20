#include "fuzzers/gate/reports.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "engine/prove/prover.h"
#include "fuzzers/gate/enumerate.h"
#include "fuzzers/gate/real_code.h"
#include "fuzzers/gate/surround.h"
#include "oracle/targets/registry.h"
#include "support/errors.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr std::string_view kJunit = "junit.xml";
constexpr std::string_view kSarif = "gate.sarif";
constexpr std::string_view kSummary = "summary.md";

GateFinding with_its_files(const repro::Finding& finding) {
  const Path folder = Path(finding.case_file).parent_path();
  GateFinding whole{finding};
  for (const Path& earlier : repro::earlier_cases_in(folder)) whole.cases += read_file(earlier) + "\n";
  whole.cases += read_file(finding.case_file);
  if (exists(folder / "graphs.txt")) whole.graphs = read_file(folder / "graphs.txt");
  const Json description = Json::parse(read_file(folder / "finding.json"));
  whole.replay = repro::replay_command(folder, description.at("flags"));
  if (description.value("check", "") == "proof")
    whole.replay.replace(0, std::strlen("stridefuzz replay"), "stridefuzz prove");
  return whole;
}

/// Such as "my_pass.py:4-6, 9; other.py:1". Only watched lines interrupt a range.
std::string ranges_of(const GateResult& result, bool reached) {
  constexpr std::size_t kLongest = 600;
  std::string text;
  for (auto first = result.watched.begin(); first != result.watched.end();) {
    const auto differs = [&](const oracle::WatchedLine& line) {
      return line.file != first->file || result.has_reached(line) != result.has_reached(*first);
    };
    const auto end = std::find_if(first, result.watched.end(), differs);
    if (result.has_reached(*first) == reached) {
      if (text.size() > kLongest) return text + ", and more, which --json lists";
      const std::string file = std::filesystem::proximate(first->file).string() + ":";
      text += contains(text, file) ? ", " : (text.empty() ? "" : "; ") + file;
      text += end - first == 1 ? fmt::to_string(first->line)
                               : fmt::format("{}-{}", first->line, std::prev(end)->line);
    }
    first = end;
  }
  return text;
}

std::string lines_text(const GateResult& result) {
  if (result.watched.empty()) return "";
  const auto count =
      std::ranges::count_if(result.watched, std::bind_front(&GateResult::has_reached, &result));
  const bool is_of_a_pass = !result.target.pass.empty();
  std::string text =
      fmt::format("Of {} {}, {} ran", result.watched.size(),
                  is_of_a_pass ? "lines in the pass" : "Python lines that differ between the builds", count);
  text += is_of_a_pass || count == 0 ? ".\n" : fmt::format(": {}.\n", ranges_of(result, true));
  return count == std::ssize(result.watched)
             ? text
             : text + fmt::format("These never ran: {}.\n", ranges_of(result, false));
}

std::string proofs_text(const GateResult& result) {
  if (!oracle::describe(result.target).prove) return "";
  if (!engine::has_solver())
    return "Nothing was proved, and no large call was tried: this build has no Z3.\n";
  return fmt::format(
      "Proved for every call that the guards accept: {} programs, {} of them for all sizes. Only tested: {}, "
      "of which the solver left {} unknown.\n",
      result.proved, result.proved_for_all_sizes,
      std::max(result.fired(), result.proved + result.unproved) - result.proved, result.unproved);
}

std::string variations_text(const GateResult& result) {
  if (result.varied == 0 || result.target.pass.empty()) return "";
  std::array<std::vector<std::string>, 3> kinds;
  for (const std::string& kind : kinds_of_variation()) {
    const auto counts = result.variations.find(kind);
    kinds[counts == result.variations.end() ? 2 : counts->second.fired == 0 ? 1 : 0].push_back(kind);
  }
  constexpr std::array kHeadings{"It fired with", "It did not fire with", "Not tried"};
  std::string text;
  for (std::size_t i = 0; i < kinds.size(); ++i)
    text += kinds[i].empty() ? "" : fmt::format("{}: {}.\n", kHeadings[i], fmt::join(kinds[i], ", "));
  return text;
}

}  // namespace

GateReport::GateReport(const GateResult& result, const CampaignOptions& options, std::uint64_t min_fired)
    : result_(result),
      options_(options),
      min_fired_(min_fired),
      subject_(is_of_a_pass() ? result.target.pass : "the new build") {
  std::ranges::transform(result.findings(), std::back_inserter(findings_), with_its_files);
}

bool GateReport::lacks_real_code() const {
  const bool has_something_to_build = !is_of_a_pass() || result_.fired() > 0;
  return has_something_to_build && RealCode::is_needed_for(result_.target) && result_.built == 0 &&
         (is_of_a_pass() || result_.summary.generated.empty());
}

int GateReport::exit_status() const {
  if (!findings_.empty()) return 1;
  if (result_.was_interrupted || result_.unrepeated() > 0) return 3;
  return result_.summary.checked() == 0 || lacks_real_code() ||
                 (is_of_a_pass() && result_.fired() < min_fired_)
             ? 3
             : 0;
}

std::string GateReport::verdict() const {
  if (!findings_.empty())
    return fmt::format("FAILED: {} changes what a program does{}", subject_,
                       findings_.size() == 1 ? "" : fmt::format(", in {} ways", findings_.size()));
  if (result_.was_interrupted) return "NOT FINISHED: the gate was interrupted";
  if (result_.unrepeated() > 0) {
    return fmt::format(
        "UNSTABLE: {} of the cases failed only with {}, and not again in a clean process. See {}",
        result_.unrepeated(), subject_, (options_.out / "flaky").string());
  }
  if (result_.summary.checked() == 0) return "NOT TESTED: no case could be checked";
  if (lacks_real_code())
    return fmt::format("NOT TESTED ENOUGH: no program was checked with the code that {} leads to", subject_);
  if (exit_status() == 3 && result_.fired() > 0)
    return fmt::format("NOT TESTED ENOUGH: {} rewrote {} programs, and --min-fired asks for {}", subject_,
                       result_.fired(), min_fired_);
  if (exit_status() == 3) {
    const bool may_be_misplaced = result_.target.has_fx_pass() && result_.target.stage.empty();
    return fmt::format(
        "NOT TESTED: {} never fired, since it changed no graph. Give it --seeds that it acts on{}", subject_,
        may_be_misplaced ? ", or the --stage that it is written for" : "");
  }
  const std::string outcome = result_.summary.count(oracle::Status::Failed) > 0
                                  ? "all still match eager or fail as is known"
                                  : "all still match eager";
  if (!is_of_a_pass())
    return fmt::format("PASSED: the new build compiled {} programs, and {}", result_.summary.checked(),
                       outcome);
  return fmt::format("PASSED: {} rewrote {} of {} programs, and {}", subject_, result_.fired(),
                     result_.summary.checked(), outcome);
}

std::string GateReport::extent() const {
  std::string text = fmt::format(
      "{} cases in {:.0f} s: {} replayed, {} varied, {} enumerated{} and {} fuzzed, with --seed {}.",
      result_.summary.cases(), result_.seconds, result_.replayed, result_.varied, result_.enumerated,
      result_.solved > 0 ? fmt::format(", {} solved for", result_.solved) : "", result_.fuzzed,
      options_.seed);
  if (result_.bound > 0)
    text += fmt::format(" That was every enumerated program of up to {} statement{}.", result_.bound,
                        result_.bound == 1 ? "" : "s");
  return is_of_a_pass() && exit_status() != 0
             ? text + fmt::format(" The pass changed the graph in {} cases.", result_.fired())
             : text;
}

std::string GateReport::evidence() const {
  // A gate that a finding has cut short has left most untried.
  const bool is_cut_short = findings_.size() >= std::max<std::size_t>(options_.most_findings, 1);
  std::string text =
      (is_cut_short ? "" : variations_text(result_) + proofs_text(result_)) + lines_text(result_);
  if (result_.built > 0 && RealCode::is_needed_for(result_.target))
    text += fmt::format("For {} of the programs that met the change, code was generated and run.\n",
                        result_.built);
  if (!result_.swept.empty())
    text += fmt::format("Checked against their schemas: {}.\n", fmt::join(result_.swept, ", "));
  for (const repro::Finding& known : result_.summary.findings_that_are(repro::Finding::Status::Known))
    text += fmt::format("Excused, as known from {}: {} of the cases.\n", known.case_file, known.count);
  return text + repro::caveats_text(result_.summary);
}

std::string GateReport::text() const {
  std::string text = fmt::format("{}.\n{}\n{}", verdict(), extent(), evidence());
  for (const GateFinding& finding : findings_) {
    text += fmt::format("\n{}\n{}{}What differs: {}\n", finding.cases, finding.graphs,
                        finding.graphs.empty() ? "" : "\n", finding.message);
    if (!is_of_a_pass()) text += fmt::format("At fault: {}\n", finding.stage);
    text += fmt::format("\nTo replay it:\n  {}\n", finding.replay);
  }
  return text;
}

Json GateReport::json() const {
  Json variations = Json::object();
  for (const auto& [kind, counts] : result_.variations)
    variations[kind] = {{"checked", counts.checked}, {"fired", counts.fired}};
  Json lines = Json::array();
  for (const oracle::WatchedLine& line : result_.watched)
    lines.push_back({{"file", line.file}, {"line", line.line}, {"reached", result_.has_reached(line)}});
  Json json = repro::report_json(result_.summary);
  json.update({{"target", result_.target.name},
               {"seed", options_.seed},
               {"pass", result_.target.pass},
               {"stage", result_.target.stage},
               {"fired", result_.fired()},
               {"interrupted", result_.was_interrupted},
               {"replayed", result_.replayed},
               {"varied", result_.varied},
               {"enumerated", result_.enumerated},
               {"fuzzed", result_.fuzzed},
               {"solved", result_.solved},
               {"proved", result_.proved},
               {"proved_for_all_sizes", result_.proved_for_all_sizes},
               {"unproved", result_.unproved},
               {"bound", result_.bound},
               {"enumerated_statements", enumerated_statements()},
               {"variations", variations},
               {"lines", lines},
               {"swept", result_.swept},
               {"built", result_.built},
               {"replay", findings_.empty() ? Json() : Json(findings_.front().replay)}});
  return json;
}

std::string GateReport::markdown() const {
  std::string text = fmt::format("## {}\n\n{}\n", markdown_text(verdict()), markdown_text(extent()));
  if (const std::string facts = evidence(); !facts.empty()) text += "\n" + fenced(facts);
  for (const GateFinding& finding : findings_) {
    text += fmt::format("\n### {}\n\n{}\n\n{}\n", markdown_text(finding.title),
                        markdown_text(finding.message), fenced(finding.cases));
    text += (finding.graphs.empty() ? "" : fenced(finding.graphs) + "\n") + "To replay it:\n\n" +
            fenced(finding.replay, "sh");
  }
  return text;
}

std::string GateReport::junit() const {
  const int status = exit_status();
  const std::string counts =
      fmt::format(R"(name="stridefuzz gate" tests="1" failures="{:d}" errors="{:d}" time="{:.1f}")",
                  status == 1, status == 3, result_.seconds);
  const std::string body =
      status == 0
          ? fmt::format("<system-out>{}</system-out>", xml_text(text()))
          : fmt::format(R"(<{0} message="{1}">{2}</{0}>)", status == 1 ? "failure" : "error",
                        xml_text(findings_.empty() ? verdict() : findings_.front().title), xml_text(text()));
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite {0}>
    <testcase classname="stridefuzz.gate" name="{1}" time="{2:.1f}">{3}</testcase>
  </testsuite>
</testsuites>
)",
                     counts, xml_text(subject_), result_.seconds, body);
}

void GateReport::write(const Path& folder, const std::string& diff) const {
  write_file(folder / kJunit, junit());
  write_file(folder / kSarif, dump(sarif_of(result_, findings_, exit_status() != 3, diff), 2) + "\n");
  write_file(folder / kSummary, markdown());
}

void GateReport::remove_from(const Path& folder) {
  // Each with what every gate has written into it.
  const std::map<std::string_view, std::string_view> signs{{kJunit, R"(name="stridefuzz gate")"},
                                                           {kSarif, R"("name": "stridefuzz")"},
                                                           {kSummary, " fuzzed, with "}};
  std::string foreign;
  for (const auto& [name, sign] : signs) {
    std::error_code ignored;  // The gate says itself if the folder cannot be written.
    const Path file = folder / name;
    if (!std::filesystem::exists(file, ignored)) continue;
    if (is_regular_file(file) && contains(read_file(file), sign)) {
      std::filesystem::remove(file, ignored);
    } else {
      foreign = file;
    }
  }
  if (!foreign.empty())
    throw InputError("{} is no gate's report, and would be overwritten. Give --out another folder", foreign);
}

}  // namespace stridefuzz::fuzzers
