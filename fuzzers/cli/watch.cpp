#include "fuzzers/watch/watch.h"

#include "fuzzers/cli/commands.h"
#include "oracle/checks/evidence.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::cli {
namespace {

std::string heading_of(const fuzzers::Region& region) {
  return fmt::format("{}{} at {}, {}", region.rank ? fmt::format("rank {}: ", *region.rank) : "", region.name,
                     region.place, region.is_a_graph ? counted(region.compilations, "graph") : "as a whole");
}

std::string regions_text(const fuzzers::Watched& watched, const Flags& flags) {
  constexpr std::size_t kMostThatAgree = 20;
  std::string text;
  std::size_t agreeing = 0;
  for (const fuzzers::Region& region : watched.records.regions) {
    const bool is_plain = region.failures.empty() && (region.unchecked.empty() || !region.is_a_graph);
    if (is_plain && ++agreeing > kMostThatAgree && !flags.verbose) continue;
    text += fmt::format(
        "{}: {}, {} checked{}{}\n", heading_of(region), counted(region.calls, "call"), region.checked,
        region.with_gradients > 0 ? fmt::format(", {} with gradients", region.with_gradients) : "",
        region.failures.empty() ? "" : ". It DIFFERS from eager");
    for (const auto& [what, calls] : region.unchecked)
      text += fmt::format("  not checked in {}: {} ({})\n", counted(calls, "call"), what.second, what.first);
  }
  if (agreeing > kMostThatAgree && !flags.verbose)
    text += fmt::format("and {} more without a difference\n", agreeing - kMostThatAgree);
  for (const auto& [graph, verdict] : watched.on_the_target) {
    const std::string explanation = verdict.failed() ? "" : oracle::explanation_of(verdict);
    text += fmt::format("{} at {}, on {}: {}{}\n", graph.name, graph.place, flags.target().name,
                        verdict.status, explanation.empty() ? "" : ": " + explanation);
  }
  return text;
}

Json to_json(const fuzzers::Region& region, const Flags& flags) {
  Json unchecked = Json::array();
  for (const auto& [what, calls] : region.unchecked)
    unchecked.push_back({{"reason", what.first}, {"subject", what.second}, {"calls", calls}});
  return {{"name", region.name},
          {"place", region.place},
          {"level", region.is_a_graph ? "graph" : "function"},
          {"rank", region.rank ? Json(*region.rank) : Json()},
          {"status", format_as(region.verdict(flags.target().accepted).status)},
          {"compilations", region.compilations},
          {"calls", region.calls},
          {"checked", region.checked},
          {"with_gradients", region.with_gradients},
          {"unchecked", unchecked}};
}

}  // namespace

int watch(const Flags& flags) {
  if (flags.command.empty())
    throw InputError("name the command after --, as in: stridefuzz watch -- python train.py");
  oracle::describe(flags.names_target ? flags.target() : flags.target().named("torch:eager"));
  const Path& out = flags.campaign.out;
  const fuzzers::Watched watched =
      fuzzers::watch({flags.command, flags.target(), flags.names_target, out, flags.output});
  const repro::Summary& summary = watched.summary;
  const std::vector<fuzzers::Region>& regions = watched.records.regions;

  Json json = repro::report_json(summary);
  json.update(
      {{"command_status", watched.status}, {"errors", watched.records.errors}, {"regions", Json::array()}});
  for (const fuzzers::Region& region : regions) json["regions"].push_back(to_json(region, flags));
  write_file(out / "report.json", dump(json, 2) + "\n");

  for (const std::string& error : watched.records.errors)
    fmt::print(stderr, "stridefuzz: a Python could not be watched: {}\n", error);
  const bool has_compiled = std::ranges::any_of(regions, &fuzzers::Region::is_a_graph);
  fmt::print(stderr, "\nstridefuzz watch:\n{}{}", regions_text(watched, flags),
             summary.cases() > 0 ? repro::closing_text(summary, out, "", flags.verbose) : "");
  if (!has_compiled) fmt::print(stderr, "Nothing was compiled, so nothing was checked.\n");
  if (watched.status != 0) {
    fmt::print(stderr, "The command ended with status {}.\n", watched.status);
    return watched.status;
  }
  if (summary.has_news()) return 1;
  if (!watched.records.errors.empty()) return 3;
  return has_compiled && summary.agreed() == summary.cases() ? 0 : kInconclusive;
}

}  // namespace stridefuzz::cli
