#include "fuzzers/nightly/drawing.h"
#include "fuzzers/nightly/page_findings.h"
#include "fuzzers/nightly/report.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr const char* kStyle =
#include "fuzzers/nightly/page.css.inc"
    ;

Html chips_of(const char* heading, const Json& reach) {
  Html chips;
  for (const Json& name : reach.at("never_tried"))
    chips += html(R"(<span class="chip untried">{}</span> )", name);
  for (const char* group : {"refused", "reached"}) {
    for (const auto& [name, count] : reach.at(group).items())
      chips += html(R"(<span class="chip {}">{} <small>{}</small></span> )", group, name, count);
  }
  return html(
      R"(<details><summary>{} tonight: <span class="chip reached">{} reached</span> <span class="chip refused">{} only refused</span> )"
      R"(<span class="chip untried">{} never tried</span></summary><p>{}</p></details>)",
      heading, reach.at("reached").size(), reach.at("refused").size(), reach.at("never_tried").size(), chips);
}

Html list_of(const char* heading, const Json& counts) {
  Html items;
  for (const auto& [what, count] : counts.items()) items += html("<li>{}: {}</li>", what, count);
  return html("<details><summary>{}: {}</summary><ul>{}</ul></details>", heading, counts.size(), items);
}

Html section_of_target(const Json& target) {
  return html(R"(<section><h3>{}</h3><div class="sides">{}{}</div>{}{}{}{}{}</section>)"
              "\n",
              target.at("target"), draw_plot(target.at("progress"), "coverage"),
              draw_plot(target.at("progress"), "causes"), chips_of("Operators", target.at("operators")),
              chips_of("Features", target.at("features")),
              list_of("Kinds of generated code", target.value("generated", Json::object())),
              list_of("Reasons for refusing", target.at("refusals")),
              list_of("Kinds of things left unchecked", target.at("unchecked")));
}

Html table_of(const Json& targets) {
  constexpr std::array kColumns{"target",  "release",  "device", "seconds",      "cases",
                                "agreed",  "screened", "failed", "inconclusive", "refused",
                                "invalid", "pending",  "corpus", "lost_shards"};
  Html rows = html("<tr>");
  for (const char* column : kColumns) rows += html("<th>{}</th>", replace_all(column, "_", " "));
  for (const Json& target : targets) {
    rows += html("</tr><tr>");
    for (const char* column : kColumns) rows += html("<td>{}</td>", target.value(column, Json(0)));
  }
  return html(R"(<div class="wide"><table>{}</tr></table></div>)", rows);
}

}  // namespace

std::string page_of(const Json& night) {
  const Json& run = night.at("run");
  Html body = html(
      "<h1>{}</h1><p>Run {} of stridefuzz {} began at {} UTC with seed {}, and checked {} cases in {} "
      "seconds.{}</p>\n",
      headline_of(night), run.at("id"), run.at("stridefuzz"), run.at("started"), run.at("seed"),
      night.at("cases"), run.value("seconds", 0),
      run.value("interrupted", false) ? " It was interrupted." : "");
  for (const char* list : {"errors", "warnings"}) {
    for (const Json& text : night.at(list)) body += html(R"(<p class="raises">{}</p>)", text);
  }
  const FindingsPart findings = findings_part_of(night);
  body += findings.body;
  for (const auto& [list, heading] : {std::pair{"known", "Known from --known or from a mark"},
                                      {"flaky", "Not seen again in a fresh process"}}) {
    if (!night.at(list).empty()) body += html("<h2>{}</h2>", heading);
    for (const Json& finding : night.at(list))
      body += html("<p>{}<br><code>{}</code></p>", finding.at("title"), finding.at("case"));
  }
  body += html("<h2>Targets</h2>{}", table_of(night.at("targets")));
  for (const Json& target : night.at("targets")) body += section_of_target(target);

  // The policy forbids scripts and every request, should any text ever get past the escaping.
  const Html head = html(
      R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width">)"
      R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">)"
      "<title>stridefuzz: {}</title>",
      headline_of(night));
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head>{}<style>{}{}</style></head>\n<body>{}</body></html>\n",
      head.text(), kStyle, findings.style, body.text());
}

}  // namespace stridefuzz::fuzzers
