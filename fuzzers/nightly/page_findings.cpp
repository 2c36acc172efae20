#include "fuzzers/nightly/page_findings.h"

#include <algorithm>

#include "fuzzers/nightly/drawing.h"
#include "fuzzers/nightly/marks.h"
#include "fuzzers/nightly/report.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

/// A damaged file costs the page that part, and no more.
template <typename Draw>
Html unless_unreadable(const Path& file, const Draw& draw) {
  try {
    return exists(file) ? draw(read_file(file)) : Html();
  } catch (const std::exception& error) {
    return html(R"(<p class="raises">{}: {}</p>)", file.filename().string(), error.what());
  }
}

Html badge(const Json& status) {
  return html(R"(<span class="badge {}">{}</span>)", status,
              replace_all(status.get<std::string>(), "-", " "));
}

Html link_to(const std::string& address) {
  return is_a_web_address(address) ? html(R"(<a href="{0}" rel="noreferrer">{0}</a>)", address)
                                   : html("{}", address);
}

Json mark_of(const Json& finding) { return finding.value("mark", Json()); }

std::string text_in(const Json& finding, const char* key) {
  return finding.value(key, Json()).is_string() ? finding.value(key, "") : "";
}

std::string place_text(const Json& place) {
  return place.value("file", "") +
         (place.value("function", "").empty() ? "" : ", in " + place.value("function", ""));
}

std::string location_of(const Json& finding) {
  const std::string stage = text_in(finding, "stage").empty() ? "Not located" : text_in(finding, "stage");
  const Json places = finding.value("location", Json::array());
  const std::string file = places.empty() ? "" : places[0].value("file", "");
  return contains(stage, file) ? stage : fmt::format("{}: {}", stage, file);
}

Html files_of(const Json& finding, const Path& folder) {
  Html links;
  for (const char* name : {"report.md", "repro.py", "reduced.case", "original.case", "reduced.py",
                           "original.py", "graphs.txt", "repro.cpp"}) {
    if (exists(folder / name))
      links += html(R"(<a href="../findings/{}/{}">{}</a> )", url_text(finding.value("id", "")), name, name);
  }
  return links;
}

Html decision_on(const Json& finding) {
  const Json mark = mark_of(finding);
  const std::string text = mark.value("text", "");
  if (mark.at("kind") == format_as(Mark::Kind::Duplicate))
    return html(R"(a duplicate of <a href="#{}">{}</a>)", url_text(text), text);
  return mark.at("kind") == format_as(Mark::Kind::Issue) ? link_to(text) : html("won't fix: {}", text);
}

Html facts_of(const Json& finding, const Path& folder) {
  Html facts;
  const auto add = [&](const char* name, const Html& fact) {
    if (!fact.text().empty()) facts += html("<dt>{}</dt><dd>{}</dd>", name, fact);
  };
  Html places;
  for (const Json& place : finding.value("location", Json::array()))
    places += html("<div><code>{}</code></div>", place_text(place));
  Html history;
  for (const Json& change : finding.at("history"))
    history +=
        html("<div>{} {} (run {})</div>", badge(change.at("status")), change.at("date"), change.at("run"));
  Html releases;
  for (const auto& [release, verdict] : finding.at("releases").items())
    releases += html("<div>{} {}</div>", badge(verdict), release);
  const std::string tonight = finding.value("checked", false)
                                  ? fmt::format("{} tonight", finding.value("count", 0))
                                  : "not checked tonight";
  const bool is_marked = !mark_of(finding).is_null();

  add("Files", files_of(finding, folder));
  add("Marked", is_marked ? decision_on(finding) : Html());
  add("Upstream", link_to(text_in(finding, "upstream")));
  add("Look at", places);
  add("Cases", html("{}, {} in all", tonight, finding.at("total_count")));
  add("History", history);
  add("Releases", releases);
  add("Replay", html("<code>{}</code>", finding.at("replay")));
  add("To mark it",
      html("<code>stridefuzz mark {} --state {} {}</code>", shell_word(finding.value("id", "")),
           shell_word(folder.parent_path().parent_path().string()), is_marked ? "--reopen" : "--issue URL"));
  return html("<dl>{}</dl>", facts);
}

/// Without its notes, which repeat the title.
Html statements_of(const std::string& text) {
  const std::size_t start = text.find("\n\n");
  return html("<pre>{}</pre>", start == std::string::npos ? text : text.substr(start + 2));
}

/// An error's title ends with its message, which the body has whole.
std::string heading_of(const Json& finding) {
  const std::string title = finding.value("title", "");
  return finding.at("kind") == "error" ? title.substr(0, title.find(": ")) : title;
}

class Filters {
 public:
  /// The classes by which the filters know it.
  std::string classes_of(const Json& finding) {
    const Json mark = mark_of(finding);
    const std::array<std::string, kFacets.size()> values{
        finding.at("status"), finding.at("target"), finding.at("kind"),
        mark.is_null() ? "none" : mark.at("kind").get<std::string>()};
    std::string classes;
    for (std::size_t facet = 0; facet < values.size(); ++facet) {
      std::vector<Choice>& choices = choices_[facet];
      auto choice = std::ranges::find(choices, values[facet], &Choice::value);
      if (choice == choices.end())
        choice = choices.insert(choice, {values[facet], fmt::format("f{}-{}", facet, choices.size())});
      ++choice->count;
      classes += " " + choice->name;
    }
    return classes;
  }

  FindingsPart part() const {
    FindingsPart part;
    for (std::size_t facet = 0; facet < kFacets.size(); ++facet) {
      Html buttons = html(R"(<label><input type="radio" name="{}" checked> all</label>)", kFacets[facet]);
      for (const auto& [value, name, count] : choices_[facet]) {
        buttons += html(R"(<label><input type="radio" name="{}" id="{}"> {} <small>{}</small></label>)",
                        kFacets[facet], name, value, count);
        part.style += fmt::format(
            "body:has(#{0}:checked) :is(.finding:not(.{0}), .location):not(:has(.{0})) {{ display: none; "
            "}}\n",
            name);
      }
      part.body += html("<fieldset><legend>{}</legend>{}</fieldset>", kFacets[facet], buttons);
    }
    return part;
  }

 private:
  static constexpr std::array kFacets{"Status", "Target", "Kind", "Mark"};
  struct Choice {
    std::string value;
    std::string name;
    int count = 0;
  };
  std::array<std::vector<Choice>, kFacets.size()> choices_;
};

class Cards {
 public:
  explicit Cards(const Json& findings) : findings_(findings) {}

  /// A duplicate stands inside its original, unless that is itself one.
  const Json* original_of(const Json& finding) const {
    const auto is_a_duplicate = [](const Json& one) {
      return !mark_of(one).is_null() && mark_of(one).at("kind") == format_as(Mark::Kind::Duplicate);
    };
    if (!is_a_duplicate(finding)) return nullptr;
    const auto found = std::ranges::find(findings_, mark_of(finding).at("text"),
                                         [](const Json& one) { return one.at("id"); });
    return found == findings_.end() || is_a_duplicate(*found) ? nullptr : &*found;
  }

  Html card_of(const Json& finding) {
    constexpr int kMostOpen = 3;
    const Path folder = Path(finding.value("case", "")).parent_path();
    const bool is_open = is_news(finding) && ++opened_ <= kMostOpen;
    const Html picture = unless_unreadable(
        folder / "picture.json", [](const std::string& text) { return draw_picture(Json::parse(text)); });
    const std::string classes = filters.classes_of(finding);
    Html duplicates;
    for (const Json& other : findings_) {
      if (original_of(other) == &finding) duplicates += card_of(other);
    }
    return html(
        R"(<details class="finding{}" id="{}"{}><summary>{} {} {} <span class="kind">{}</span></summary><p>{}</p>{})"
        R"(<div class="columns">{}{}</div>{}</details>)"
        "\n",
        classes, finding.at("id"), is_open ? " open" : "", badge(finding.at("status")),
        mark_of(finding).is_null() ? Html() : badge(mark_of(finding).at("kind")), heading_of(finding),
        finding.at("id"), finding.at("message"), oracle::is_silent(kind_of(finding)) ? picture : Html(),
        unless_unreadable(folder / "reduced.case", statements_of), facts_of(finding, folder), duplicates);
  }

  Filters filters;

 private:
  const Json& findings_;
  int opened_ = 0;
};

}  // namespace

FindingsPart findings_part_of(const Json& night) {
  struct Group {
    std::string location;
    Html cards;
    int count = 0;
  };
  std::vector<Group> groups;
  Cards cards(night.at("findings"));
  for (const Json& finding : night.at("findings")) {
    if (cards.original_of(finding) != nullptr) continue;
    auto group = std::ranges::find(groups, location_of(finding), &Group::location);
    if (group == groups.end()) group = groups.insert(group, {location_of(finding)});
    group->cards += cards.card_of(finding);
    ++group->count;
  }
  if (groups.empty()) return {};
  FindingsPart part = cards.filters.part();
  part.body = html(
      "<h2>Findings</h2>{}<p>In a drawing, a grey strip is a storage. Below it, each tensor has its elements "
      "under the "
      R"(cells that hold them. <b class="differs">Red</b> marks what differs.</p>)",
      part.body);
  for (const auto& [location, markup, count] : groups)
    part.body += html(R"(<section class="location"><h3>{} <small>{}</small></h3>{}</section>)", location,
                      count, markup);
  return part;
}

}  // namespace stridefuzz::fuzzers
