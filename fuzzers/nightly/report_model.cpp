#include "fuzzers/nightly/report_model.h"

#include <fmt/ranges.h>

#include "fuzzers/nightly/history.h"
#include "support/text.h"

namespace stridefuzz::fuzzers::model {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Run, id, started, stridefuzz, seed, seconds, interrupted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Change, run, date, status)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Decision, kind, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Finding, id, status, target, kind, title, message, stage,
                                                location, builtin, upstream, file, replay, checked, count,
                                                total_count, history, releases, mark)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Reach, reached, refused, never_tried)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Target, target, release, device, numbers, generated, refusals,
                                                unchecked, operators, features, progress, plan)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Night, run, cases, pending, unreadable, findings, known,
                                                flaky, targets, errors, warnings)

Night night_in(const Json& report) {
  Json json = report;
  for (const char* list : {"findings", "known", "flaky"}) {
    for (Json& finding : json.at(list)) {
      Json present{{"file", finding.at("case")}};
      for (const auto& [key, value] : finding.items()) {
        if (!value.is_null()) present[key] = value;
      }
      finding = present;
    }
  }
  for (Json& target : json.at("targets")) {
    Counts numbers;
    for (const auto& [key, value] : target.items()) {
      if (value.is_number()) numbers[key] = value;
    }
    target["numbers"] = numbers;
  }
  return json;
}

std::string Night::headline() const {
  const auto is_set_aside = [](const Finding& one) {
    return !one.mark.kind.empty() && !one.is_news() && one.status != "fixed";
  };
  std::vector<std::string> parts;
  const auto add = [&](std::uint64_t count, std::string_view what) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, replace_all(what, "-", " ")));
  };
  if (!has_news()) parts.emplace_back(pending > 0 ? "nothing new so far" : "nothing new");
  for (const std::string_view status : kFindingStatusNames)
    add(std::ranges::count_if(findings,
                              [&](const Finding& one) { return one.status == status && !is_set_aside(one); }),
        status);
  add(std::ranges::count_if(findings, is_set_aside), "marked");
  add(pending, "pending");
  add(unreadable, "unreadable");
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace stridefuzz::fuzzers::model
