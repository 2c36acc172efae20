#include "fuzzers/watch/records.h"

#include <algorithm>

#include "oracle/checks/evidence.h"

namespace stridefuzz::fuzzers {
namespace {

WatchedFailure failure_from(const Json& json) {
  WatchedFailure failure{.mismatch = {oracle::kind_named(json.at("kind").get<std::string>()).value(),
                                      json.at("check"), json.at("message")},
                         .target = json.at("target"),
                         .test = json.at("test")};
  if (!json.at("divergence").is_null()) failure.divergence = json.at("divergence");
  for (const auto& [key, value] : json.at("options").items())
    failure.options.push_back(fmt::format("{}={}", key, dump(value)));
  return failure;
}

void add_tally(const Json& tally, std::optional<int> rank, std::vector<Region>& regions) {
  const Region key{tally.at("name"), tally.at("place"), tally.at("is_a_graph"), rank};
  const auto identity = [](const Region& one) {
    return std::tie(one.rank, one.place, one.name, one.is_a_graph);
  };
  const auto found = std::ranges::find(regions, identity(key), identity);
  Region& region = found != regions.end() ? *found : regions.emplace_back(key);
  const auto count = [&](const char* name) { return tally.at(name).get<std::uint64_t>(); };
  region.compilations += count("compilations");
  region.calls += count("calls");
  region.checked += count("checked");
  region.with_gradients += count("with_gradients");
  region.compared.add({count("tensors"), count("elements")});
  for (const auto& [reason, subjects] : tally.at("unchecked").items()) {
    for (const auto& [subject, calls] : subjects.items())
      region.unchecked[{reason, subject}] += calls.get<std::uint64_t>();
  }
  for (const Json& failure : tally.at("findings")) region.failures.push_back(failure_from(failure));
}

}  // namespace

oracle::Verdict Region::verdict(const std::vector<std::string>& accepted) const {
  oracle::Verdict records{.calls = checked, .compared = compared};
  for (const WatchedFailure& failure : failures) records.mismatches.push_back(failure.mismatch);
  for (const auto& [what, count] : unchecked)
    omit({what.second, oracle::reason_named(what.first).value(), 1, /*is_harmless=*/!is_a_graph}, accepted,
         records);
  return decided(std::move(records));
}

Records read_records(const Path& folder) {
  Records records;
  for (const Path& file : entries_of(folder)) {
    if (file.extension() == ".error") records.errors.push_back(read_file(file));
    if (file.extension() != ".json") continue;
    const Json ledger = Json::parse(read_file(file));
    const Json& rank = ledger.at("rank");
    records.release = ledger.at("release");
    for (const Json& tally : ledger.at("regions"))
      add_tally(tally, rank.is_null() ? std::nullopt : std::optional(rank.get<int>()), records.regions);
    for (const Json& graph : ledger.at("graphs"))
      records.graphs.push_back(
          {graph.at("file").get<std::string>(), ledger.at("python"), graph.at("name"), graph.at("place")});
  }
  std::ranges::stable_sort(records.regions, {}, &Region::rank);
  return records;
}

}  // namespace stridefuzz::fuzzers
