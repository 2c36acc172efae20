#include "repro/triage/keys.h"

#include <fmt/ranges.h>

#include <regex>
#include <span>

namespace stridefuzz::repro {
namespace {

using oracle::Kind;
using oracle::Traits;

using Names = std::span<const std::string_view>;

constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"write through expand", "an overlapping view"},
    {"self-overlapping-input", "an overlapping view"},
    {"overlapping-write", "an overlapping view"},
    {"a resize", "resize_"},
    {"as_strided_", "resize_"},
    {"set_data", "set_"},
    {"while-loop", "cond"},
    {"offset-input", "strided-input"},
    {"under-no-grad", "no-grad"},
    {"marked-dynamic", "dynamic"},
});
/// A compiler that gets one of these wrong does so beside any view, operator or layout.
constexpr auto kHazards = std::to_array<std::string_view>(
    {"an overlapping view", "as_strided", "as_strided_scatter", "detach_", "lift_fresh", "resize_",
     "resize_storage", "set_", "set_ by layout", "set_ from another dtype", "set_ to nothing", "unfold",
     "unsafe_split", "_fused_adam_", "_unsafe_view"});
constexpr auto kConstructs = std::to_array<std::string_view>(
    {"autograd-function", "checkpoint", "cond", "custom-op", "hook", "nested-compile-region", "scan",
     "subclass", "triton-kernel", "warm-cache"});
constexpr auto kChangesBetweenCalls = std::to_array<std::string_view>(
    {"an input moves", "inputs come apart", "inputs come together", "one input becomes two"});
/// A reduction often gets stuck with these, although the failure does not need them.
constexpr auto kIncidental =
    std::to_array<std::string_view>({"a computation", "buffer", "complex", "global", "half-precision",
                                     "parameter", "size-one-input", "sizes-as-numbers"});

Traits set_of(Names names) { return {names.begin(), names.end()}; }

Traits normalised(Traits traits) {
  // The graph after the break gets the view and its base as inputs.
  if (traits.contains("a view") && traits.erase("graph-break") > 0) {
    traits.erase("a view");
    traits.insert("aliased-inputs");
  }
  if (traits.contains("inputs come apart") || traits.contains("inputs come together"))
    traits.erase("an input moves");
  Traits plain;
  for (const std::string& trait : traits) {
    const auto* synonym = std::ranges::find(kSynonyms, trait, [](const auto& pair) { return pair.first; });
    const std::string name(synonym == kSynonyms.end() ? trait : synonym->second);
    if (!name.starts_with("write through ")) plain.insert(name);
  }
  if (plain.contains("set_ by layout")) plain.erase("set_ from another dtype");  // A storage has no dtype.
  // Beside these, the other hazards are only ways to make a view.
  for (const std::string_view first : {"set_", "resize_", "an overlapping view", "_fused_adam_"}) {
    if (!plain.contains(std::string(first))) continue;
    std::erase_if(plain, [&](const std::string& trait) {
      return std::ranges::count(kHazards, trait) > 0 && !trait.starts_with(first);
    });
  }
  return plain;
}

Traits among(const Traits& traits, std::initializer_list<Traits> lists) {
  Traits found;
  for (const Traits& list : lists)
    std::ranges::set_intersection(traits, list, std::inserter(found, found.end()));
  return found;
}

Traits without(Traits traits, const Traits& others) {
  std::erase_if(traits, [&](const std::string& trait) { return others.contains(trait); });
  return traits;
}

}  // namespace

std::vector<std::string> keys_of(const Signature& signature) {
  const auto& [kind, gist, given, whole_place, grain, is_located, is_early, cures, builtin] = signature;
  // One changed function is one cause, however it shows.
  if (grain == oracle::Grain::Function) return {"function " + whole_place};
  static const std::regex number(R"(\d+)");
  const std::string place =
      std::regex_replace(whole_place, number, "");  // One pattern comes in numbered forms.
  const Traits hazards = set_of(kHazards);
  const Traits constructs = set_of(kConstructs);
  const Traits changes = set_of(kChangesBetweenCalls);
  const Traits traits = normalised(given);
  // Where a tensor lies decides its values, and not which object it is or what autograd knows of it.
  const bool is_of_objects = kind == Kind::ViewNess || kind == Kind::RequiresGrad || kind == Kind::Version;
  const Traits needed = without(without(traits, set_of(kIncidental)),
                                is_of_objects ? Traits{"dynamic", "strided-input"} : Traits());
  Traits operators;
  std::ranges::copy_if(without(traits, constructs), std::inserter(operators, operators.end()),
                       oracle::is_an_operator);
  const bool has_a_hazard = !among(traits, {hazards}).empty();

  std::vector<std::string> keys;
  const auto add = [&](std::string_view rule, const auto&... parts) {
    keys.push_back(fmt::format("{} {}", rule, std::tie(parts...)));
  };
  if (!builtin.empty()) add("built-in", builtin);
  if (kind == Kind::Error || (kind == Kind::Crash && has_a_hazard))
    add("message", gist, is_early, among(traits, {constructs, hazards}));
  if (!among(traits, {changes}).empty()) {
    add("later call", is_early, among(traits, {changes, constructs, hazards, {"a write"}}));
  } else if (has_a_hazard) {
    const std::string beside = traits.contains("set_ from another dtype") || traits.contains("set_ by layout")
                                   ? ""
                               : traits.contains("set_") ? "a view"
                                                         : "aliased-inputs";
    add("hazard", place, among(traits, {hazards, constructs, {"a write", beside}}));
  } else if (!cures.empty()) {
    add("cure", place, cures.back(),
        among(traits, {constructs, {"a relayout", "a write", "aliased-inputs", "steps-after-call"}}),
        is_early ? Traits() : operators);
  }
  if (kind == Kind::Error) return keys;
  // A pass has one rule for an operator, and few ways to lose a relation by it.
  if ((grain == oracle::Grain::Pass && kind > Kind::Gradients) ||
      (is_located && !is_early && kind == Kind::Aliasing)) {
    for (const std::string& op : operators) add("operator", place, kind, gist, op);
  }
  if (!among(traits, {constructs, {"aliased-inputs", "a relayout"}}).empty() && !has_a_hazard)
    add("surroundings", place, kind, gist, cures, without(without(needed, operators), {"a view"}));
  add("traits", place, kind, gist, needed);
  return keys;
}

std::optional<std::tuple<bool, int, std::size_t>> distance_to(const Signature& cause,
                                                              const Signature& failure) {
  if (failure.kind < cause.kind || (cause.kind == Kind::Crash) != (failure.kind == Kind::Crash))
    return std::nullopt;
  const std::vector<std::string> keys = keys_of(cause);
  const auto met = std::ranges::count_if(
      keys_of(failure), [&](const std::string& key) { return std::ranges::count(keys, key) > 0; });
  if (met == 0) return std::nullopt;
  const std::size_t differences =
      without(cause.traits, failure.traits).size() + without(failure.traits, cause.traits).size();
  return std::tuple(cause.kind != failure.kind, -static_cast<int>(met), differences);
}

bool resembles(const Signature& cause, const Signature& failure) {
  const bool is_placed_alike = failure.place.empty() || failure.place == cause.place;
  return is_placed_alike && cause.kind <= failure.kind && cause.gist == failure.gist &&
         (cause.kind == Kind::Error || std::ranges::includes(failure.traits, cause.traits));
}

}  // namespace stridefuzz::repro
