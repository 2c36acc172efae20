// Fills templates/page.html from the model. The page has no script, and its policy forbids every request.

#include <fmt/args.h>

#include "corpus/format/parse.h"
#include "fuzzers/nightly/drawing.h"
#include "fuzzers/nightly/marks.h"
#include "fuzzers/nightly/report.h"
#include "oracle/eager/schema.h"
#include "oracle/printer/printer.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

using model::Finding;

constexpr const char* kStyle =
#include "fuzzers/nightly/templates/page.css.inc"
    ;
constexpr std::string_view kTemplates =
#include "fuzzers/nightly/templates/page.html.inc"
    ;

struct Field {
  template <typename Value>
  Field(const char* key, const Value& value) : name(key), markup(as_markup(value)) {}
  const char* name;
  std::string markup;
};

/// The template that follows `<!-- name -->`.
Html filled(std::string_view name, std::initializer_list<Field> fields) {
  const std::string heading = fmt::format("<!-- {} -->\n", name);
  const std::string_view rest = kTemplates.substr(kTemplates.find(heading) + heading.size());
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Field& field : fields) arguments.push_back(fmt::arg(field.name, field.markup));
  return Html::trusted(fmt::vformat(rest.substr(0, rest.find("<!-- ")), arguments));
}

/// A damaged file costs the page that part, and no more.
template <typename Draw>
Html unless_unreadable(const Path& file, const Draw& draw) {
  try {
    return exists(file) ? draw(read_file(file)) : Html();
  } catch (const std::exception& error) {
    return filled("problem", {{"text", fmt::format("{}: {}", file.filename().string(), error.what())}});
  }
}

Html badge(const std::string& status) {
  return status.empty() ? Html()
                        : filled("badge", {{"status", status}, {"text", replace_all(status, "-", " ")}});
}

Html link_to(const std::string& address) {
  return is_a_web_address(address) ? filled("link", {{"address", address}, {"text", address}})
                                   : html("{}", address);
}

std::string location_of(const Finding& finding) {
  const std::string stage = finding.stage.empty() ? "Not located" : finding.stage;
  const std::string file = finding.location.empty() ? "" : finding.location[0].file;
  return contains(stage, file) ? stage : fmt::format("{}: {}", stage, file);
}

Html decision_on(const Finding& finding) {
  const auto& [kind, text] = finding.mark;
  if (finding.is_a_duplicate())
    return filled("link", {{"address", "#" + url_text(text)}, {"text", "a duplicate of " + text}});
  return kind == "wont-fix" ? html("won't fix: {}", text) : link_to(text);
}

Html facts_of(const Finding& finding, const Path& folder) {
  Html files;
  for (const char* name : {"report.md", "repro.py", "reduced.case", "original.case", "reduced.py",
                           "original.py", "graphs.txt", "repro.cpp"}) {
    if (exists(folder / name))
      files += filled("link", {{"address", fmt::format("../findings/{}/{}", url_text(finding.id), name)},
                               {"text", name}});
  }
  Html places;
  for (const auto& [file, function] : finding.location)
    places += filled("code", {{"text", function.empty() ? file : fmt::format("{}, in {}", file, function)}});
  Html history;
  for (const auto& [run, date, status] : finding.history)
    history += filled("line", {{"badge", badge(status)}, {"text", fmt::format("{} (run {})", date, run)}});
  Html releases;
  for (const auto& [release, verdict] : finding.releases)
    releases += filled("line", {{"badge", badge(verdict)}, {"text", release}});
  const std::string tonight =
      finding.checked ? fmt::format("{} tonight", finding.count) : "not checked tonight";
  const std::string marking = fmt::format("stridefuzz mark {} --state {} {}", shell_word(finding.id),
                                          shell_word(folder.parent_path().parent_path().string()),
                                          finding.mark.kind.empty() ? "--issue URL" : "--reopen");
  Html facts;
  for (const auto& [name, fact] : {std::pair{"Files", files},
                                   {"Marked", decision_on(finding)},
                                   {"Upstream", link_to(finding.upstream)},
                                   {"Look at", places},
                                   {"Cases", html("{}, {} in all", tonight, finding.total_count)},
                                   {"History", history},
                                   {"Releases", releases},
                                   {"Replay", filled("code", {{"text", finding.replay}})},
                                   {"To mark it", filled("code", {{"text", marking}})}}) {
    if (!fact.text().empty()) facts += filled("fact", {{"name", name}, {"fact", fact}});
  }
  return facts;
}

/// A case that Python cannot say, as with an operator of a library that is not loaded, stays as it is.
std::string as_python(const Path& file, const std::string& text) try {
  if (file.extension() == ".py") return text;
  const Case program = parse_case(text);
  oracle::check_operators(program, file.native());
  return oracle::print_python(program);
} catch (const std::exception&) {
  return text;
}

class Findings {
 public:
  explicit Findings(const std::vector<Finding>& findings) : findings_(findings) {}

  /// By location, the most urgent first.
  Html part(const char* heading, bool of_known_bugs) {
    std::vector<std::tuple<std::string, Html, int>> groups;
    for (const Finding& finding : findings_) {
      if (original_of(finding) != nullptr || (finding.status == "known") != of_known_bugs) continue;
      auto group =
          std::ranges::find(groups, location_of(finding), [](const auto& one) { return std::get<0>(one); });
      if (group == groups.end()) group = groups.insert(group, {location_of(finding), Html(), 0});
      std::get<1>(*group) += card_of(finding);
      ++std::get<2>(*group);
    }
    Html body;
    for (const auto& [location, cards, count] : groups)
      body += filled("location", {{"location", location}, {"count", count}, {"cards", cards}});
    return groups.empty() ? Html() : filled("part", {{"heading", heading}, {"body", body}});
  }

  /// For the parts so far. They work by the rules that are added to `style`.
  Html filters(Html& style) const {
    Html facets;
    for (const auto& [facet, values] : choices_) {
      Html choices;
      for (const auto& [value, choice] : values) {
        choices += filled("choice",
                          {{"facet", facet}, {"id", choice.id}, {"value", value}, {"count", choice.count}});
        style += filled("rule of a choice", {{"id", choice.id}});
      }
      facets += filled("facet", {{"facet", facet}, {"choices", choices}});
    }
    return findings_.empty() ? Html() : filled("filters", {{"facets", facets}});
  }

 private:
  struct Choice {
    std::string id;
    int count = 0;
  };

  /// A duplicate stands inside its original, unless that is itself one.
  const Finding* original_of(const Finding& finding) const {
    const auto found = std::ranges::find(findings_, finding.mark.text, &Finding::id);
    return !finding.is_a_duplicate() || found == findings_.end() || found->is_a_duplicate() ? nullptr
                                                                                            : &*found;
  }

  std::string classes_of(const Finding& finding) {
    std::string classes;
    for (const auto& [facet, value] : {std::pair{"Status", finding.status},
                                       {"Target", finding.target},
                                       {"Kind", finding.kind},
                                       {"Mark", finding.mark.kind.empty() ? "none" : finding.mark.kind}}) {
      Choice& choice = choices_[facet][value];
      if (choice.count++ == 0) choice.id = fmt::format("{}-{}", facet, choices_[facet].size());
      classes += " " + choice.id;
    }
    return classes;
  }

  Html card_of(const Finding& finding) {
    constexpr int kMostOpen = 3;
    const Path file = finding.file;
    const bool is_open = finding.is_news() && ++opened_ <= kMostOpen;
    const bool is_drawn = oracle::is_silent(oracle::kind_named(finding.kind).value_or(oracle::Kind::Error));
    const auto draw = [](const std::string& text) { return draw_picture(Json::parse(text)); };
    const auto show = [&](const std::string& text) {
      return filled("program", {{"text", as_python(file, text)}});
    };
    Html duplicates;
    for (const Finding& other : findings_) {
      if (original_of(other) == &finding) duplicates += card_of(other);
    }
    return filled(
        "finding",
        {{"classes", classes_of(finding)},
         {"id", finding.id},
         {"open", is_open ? " open" : ""},
         {"badges", badge(finding.status) += badge(finding.mark.kind)},
         // An error's title ends with its message, which the body has whole.
         {"heading",
          finding.kind == "error" ? finding.title.substr(0, finding.title.find(": ")) : finding.title},
         {"builtin", finding.builtin.empty() ? Html()
                                             : filled("built-in bug", {{"title", finding.builtin},
                                                                       {"link", link_to(finding.upstream)}})},
         {"message", finding.message},
         {"picture", is_drawn ? unless_unreadable(file.parent_path() / "picture.json", draw) : Html()},
         {"program", unless_unreadable(file, show)},
         {"facts", facts_of(finding, file.parent_path())},
         {"duplicates", duplicates}});
  }

  const std::vector<Finding>& findings_;
  std::map<std::string, std::map<std::string, Choice>> choices_;  // By facet and value.
  int opened_ = 0;
};

Html chips_of(const char* heading, const model::Reach& reach) {
  Html chips;
  for (const std::string& name : reach.never_tried)
    chips += filled("chip", {{"group", "untried"}, {"name", name}, {"count", ""}});
  for (const auto& [group, counts] : {std::pair{"refused", reach.refused}, {"reached", reach.reached}}) {
    for (const auto& [name, count] : counts)
      chips += filled("chip", {{"group", group}, {"name", name}, {"count", count}});
  }
  return filled("reach", {{"heading", heading},
                          {"reached", reach.reached.size()},
                          {"refused", reach.refused.size()},
                          {"untried", reach.never_tried.size()},
                          {"chips", chips}});
}

Html section_of(const model::Target& target) {
  Html details = chips_of("Operators", target.operators) += chips_of("Features", target.features);
  for (const auto& [heading, counts] : {std::pair{"Kinds of generated code", target.generated},
                                        {"Reasons for refusing", target.refusals},
                                        {"Kinds of things left unchecked", target.unchecked}}) {
    Html items;
    for (const auto& [what, count] : counts) items += filled("count", {{"what", what}, {"count", count}});
    details += filled("counts", {{"heading", heading}, {"count", counts.size()}, {"items", items}});
  }
  if (!target.plan.empty()) details += filled("plan", {{"text", repro::plan_text(target.plan)}});
  const Html plots = draw_plot(target.progress, "coverage") += draw_plot(target.progress, "causes");
  return filled("target", {{"target", target.target}, {"plots", plots}, {"details", details}});
}

Html rows_of(const std::vector<model::Target>& targets) {
  constexpr std::array kNumbers{"seconds", "cases",   "agreed",  "screened", "failed",     "inconclusive",
                                "refused", "invalid", "pending", "corpus",   "lost_shards"};
  Html cells;
  for (const char* column : {"target", "release", "device"})
    cells += filled("heading of a column", {{"text", column}});
  for (const char* column : kNumbers)
    cells += filled("heading of a column", {{"text", replace_all(column, "_", " ")}});
  Html rows = filled("row", {{"cells", cells}});
  for (model::Target target : targets) {
    cells = {};
    for (const std::string& text : {target.target, target.release, target.device})
      cells += filled("cell", {{"text", text}});
    for (const char* column : kNumbers) cells += filled("cell", {{"text", target.numbers[column]}});
    rows += filled("row", {{"cells", cells}});
  }
  return rows;
}

}  // namespace

std::string page_of(const model::Night& night) {
  Html problems;
  for (const auto& texts : {night.errors, night.warnings}) {
    for (const std::string& text : texts) problems += filled("problem", {{"text", text}});
  }
  Findings findings(night.findings);
  Html parts = findings.part("Findings", /*of_known_bugs=*/false);
  parts += findings.part("Built-in bugs, which fail no night", /*of_known_bugs=*/true);
  Html style = Html::trusted(kStyle);
  const Html filters = findings.filters(style);
  Html lists;
  for (const auto& [heading, list] : {std::pair{"Known from --known or from a mark", night.known},
                                      {"Not seen again in a fresh process", night.flaky}}) {
    Html body;
    for (const Finding& one : list)
      body += filled("sighting", {{"title", one.title}, {"link", link_to(one.upstream)}, {"file", one.file}});
    if (!list.empty()) lists += filled("part", {{"heading", heading}, {"body", body}});
  }
  Html targets;
  for (const model::Target& target : night.targets) targets += section_of(target);
  const model::Run& run = night.run;
  return filled("page", {{"headline", night.headline()},
                         {"style", style},
                         {"run", run.id},
                         {"version", run.stridefuzz},
                         {"started", run.started},
                         {"seed", run.seed},
                         {"cases", night.cases},
                         {"seconds", run.seconds},
                         {"interrupted", run.interrupted ? " It was interrupted." : ""},
                         {"problems", problems},
                         {"filters", filters},
                         {"findings", parts},
                         {"lists", lists},
                         {"rows", rows_of(night.targets)},
                         {"targets", targets}})
      .text();
}

}  // namespace stridefuzz::fuzzers
