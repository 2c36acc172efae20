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
    {"a NaN", "a special value"},
    {"an infinity", "a special value"},
    {"an extreme number", "a special value"},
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

/// One pattern comes in numbered forms, and one operator for each rank.
std::string without_numbers(const std::string& name) {
  static const std::regex number(R"(\d+(?=d\b|d_)|_\d+)");
  return std::regex_replace(name, number, "");
}

/// Values that go wrong only in the caller's later steps show that memory is wrongly shared.
Kind symptom_of(const Signature& signature) {
  return signature.kind == Kind::Values && signature.traits.contains("steps-after-call") ? Kind::Aliasing
                                                                                         : signature.kind;
}

Traits normalised(const Signature& signature) {
  Traits traits = signature.traits;
  if (symptom_of(signature) != signature.kind) traits.erase("steps-after-call");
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
    const std::string name(synonym == kSynonyms.end() ? without_numbers(trait) : synonym->second);
    if (!name.starts_with("write through ")) plain.insert(name);
  }
  if (plain.contains("set_ by layout")) plain.erase("set_ from another dtype");  // A storage has no dtype.
  // What goes wrong with a view that is taken before a set_ does so whatever the source.
  if (plain.contains("a view")) plain.erase("set_ to nothing");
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

/// The function that asserts tells an error, whichever of its assertions fails.
std::string without_assertion(const std::string& fingerprint) {
  static const std::regex assertion(R"((AssertionError in \w{8,}): .*)");
  return std::regex_replace(fingerprint, assertion, "$1");
}

/// The twelve words in a row with which a message explains itself, or "". Most only quote sizes.
std::string sentence_in(const std::string& fingerprint) {
  static const std::regex words(R"(( [a-z]+){12})");
  std::smatch found;
  return std::regex_search(fingerprint, found, words) ? found.str() : "";
}

}  // namespace

std::vector<std::string> keys_of(const Signature& signature) {
  const auto& [_, fingerprint, given, whole_place, granularity, is_located, is_early, workarounds, builtin,
               culprit] = signature;
  // One changed function is one cause, however it shows.
  if (granularity == oracle::Granularity::Function) return {"function " + whole_place};
  const Kind kind = symptom_of(signature);
  const std::string place = without_numbers(whole_place);
  const Traits hazards = set_of(kHazards);
  const Traits constructs = set_of(kConstructs);
  const Traits changes = set_of(kChangesBetweenCalls);
  const Traits traits = normalised(signature);
  // Where a tensor lies decides its values, and not which object it is or what autograd knows of it.
  const bool is_of_objects = kind == Kind::ViewNess || kind == Kind::RequiresGrad || kind == Kind::Version;
  const Traits needed = without(without(traits, set_of(kIncidental)),
                                is_of_objects ? Traits{"dynamic", "strided-input"} : Traits());
  Traits operators;
  std::ranges::copy_if(without(traits, constructs), std::inserter(operators, operators.end()),
                       oracle::is_an_operator);
  const Traits surroundings = among(traits, {constructs, {"aliased-inputs", "a relayout"}});
  const bool has_a_hazard = !among(traits, {hazards}).empty();

  std::vector<std::string> keys;
  const auto add = [&](std::string_view rule, const auto&... parts) {
    keys.push_back(fmt::format("{} {}", rule, std::tie(parts...)));
  };
  if (!builtin.empty()) add("built-in", builtin);
  if (kind == Kind::Error || (kind == Kind::Crash && has_a_hazard))
    add("message", without_assertion(fingerprint), is_early, among(traits, {constructs, hazards}));
  if (!sentence_in(fingerprint).empty() && is_located)
    add("sentence", sentence_in(fingerprint), is_early, among(traits, {constructs}));
  if (!among(traits, {changes}).empty()) {
    add("later call", is_early, among(traits, {changes, constructs, hazards, {"a write"}}));
  } else if (has_a_hazard) {
    const bool has_another_source = !among(traits, {{"set_ from another dtype", "set_ by layout"}}).empty();
    const std::string beside = has_another_source        ? ""
                               : traits.contains("set_") ? "a view"
                                                         : "aliased-inputs";
    const bool is_of_sharing = kind == Kind::Aliasing || kind == Kind::ViewNess;
    add("hazard", place, among(traits, {hazards, constructs, {"a write", beside}}));
    if (is_of_sharing) add("sharing", place, among(traits, {hazards, constructs, {beside}}));
  } else if (!workarounds.empty()) {
    add("cure", place, workarounds.back(),
        among(traits, {constructs, {"a relayout", "a write", "aliased-inputs", "steps-after-call"}}),
        is_early ? Traits() : operators);
  }
  // Two rare things seldom meet in more than one piece of code, whatever the symptom.
  const Traits rare = among(traits, {surroundings, {"no-grad"}});
  const Traits effects = among(traits, {{"a write", "gradients"}});
  if (rare.size() > 1 && is_located)
    add("meeting", place, rare, effects, without(among(traits, {hazards}), {"resize_"}));
  // A program's own names are arbitrary, but without others they are all that tells it.
  Traits anonymous = needed;
  std::erase_if(anonymous, [](const std::string& trait) { return trait.starts_with(oracle::kOwnName); });
  const bool names_a_library =
      std::ranges::any_of(anonymous, [](const std::string& trait) { return trait.starts_with('.'); });
  if (names_a_library && is_located)
    add("python", place, kind, fingerprint.substr(fingerprint.find(':') + 1), anonymous);
  if (kind == Kind::Error) return keys;
  // A rewrite that mishandles a NaN does so in each of its forms.
  if (granularity == oracle::Granularity::Pass && traits.contains("a special value"))
    add("special", place, kind);
  // A pass has one rule for an operator, and few ways to lose a relation by it.
  if ((granularity == oracle::Granularity::Pass && kind > Kind::Gradients) ||
      (is_located && kind == Kind::Aliasing)) {
    for (const std::string& op : operators)
      add("operator", place, kind, fingerprint, op,
          is_early ? among(traits, {surroundings, effects}) : Traits());
  }
  if (!surroundings.empty() && !has_a_hazard) {
    add("surroundings", place, kind, fingerprint, workarounds,
        without(without(needed, operators), {"a view", place == "Dynamo" && is_of_objects ? "a write" : ""}));
  }
  add("traits", place, kind, fingerprint, needed);
  if (culprit.empty()) return keys;
  // In Dynamo a graph break at one call also cures what is wrong with its neighbours.
  const Traits keywords{"for", "if", "in", "is", "not", "try", "while", "with"};
  for (const std::string& shared : place == "Dynamo" ? without(operators, keywords) : Traits{""})
    add("culprit", without_numbers(culprit), kind, fingerprint, traits.contains("a special value"), shared);
  return keys;
}

std::optional<std::tuple<bool, int, std::size_t>> distance_to(const Signature& cause,
                                                              const Signature& failure) {
  if (symptom_of(failure) < symptom_of(cause) || (cause.kind == Kind::Crash) != (failure.kind == Kind::Crash))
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
  return is_placed_alike && cause.kind <= failure.kind && cause.fingerprint == failure.fingerprint &&
         (cause.kind == Kind::Error || std::ranges::includes(failure.traits, cause.traits));
}

}  // namespace stridefuzz::repro
