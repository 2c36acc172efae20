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

/// What the rules read of a signature.
struct Facts {
  const Signature& signature;
  Kind kind = symptom_of(signature);
  std::string place = without_numbers(signature.place);
  Traits traits = normalised(signature);
  Traits hazards = among(traits, {set_of(kHazards)});
  Traits constructs = among(traits, {set_of(kConstructs)});
  Traits changes = among(traits, {set_of(kChangesBetweenCalls)});
  Traits surroundings = having({constructs, {"aliased-inputs", "a relayout"}});
  Traits effects = having({{"a write", "gradients"}});

  Traits having(std::initializer_list<Traits> lists) const { return among(traits, lists); }
  bool is_in_a_pass() const { return signature.granularity == oracle::Granularity::Pass; }
  bool is_in_dynamo() const { return place == oracle::kDynamo; }
  bool is_of_objects() const {
    return kind == Kind::ViewNess || kind == Kind::RequiresGrad || kind == Kind::Version;
  }

  /// Where a tensor lies decides its values, and not which object it is or what autograd knows of it.
  Traits needed() const {
    return without(without(traits, set_of(kIncidental)),
                   is_of_objects() ? Traits{"dynamic", "strided-input"} : Traits());
  }

  Traits operators() const {
    Traits found = without(traits, constructs);
    std::erase_if(found, std::not_fn(oracle::is_an_operator));
    return found;
  }
};

using Keys = std::vector<std::string>;

std::string key(std::string_view rule, const auto&... parts) {
  return fmt::format("{} {}", rule, std::tie(parts...));
}

Keys by_builtin_bug(const Facts& facts) {
  if (facts.signature.builtin.empty()) return {};
  return {key("built-in", facts.signature.builtin)};
}

Keys by_message(const Facts& facts) {
  if (facts.kind != Kind::Error && (facts.kind != Kind::Crash || facts.hazards.empty())) return {};
  return {key("message", without_assertion(facts.signature.fingerprint), facts.signature.is_early,
              facts.having({facts.constructs, facts.hazards}))};
}

Keys by_sentence(const Facts& facts) {
  const std::string sentence = sentence_in(facts.signature.fingerprint);
  if (sentence.empty() || !facts.signature.is_located) return {};
  return {key("sentence", sentence, facts.signature.is_early, facts.constructs)};
}

Keys by_later_call(const Facts& facts) {
  if (facts.changes.empty()) return {};
  return {key("later call", facts.signature.is_early,
              facts.having({facts.changes, facts.constructs, facts.hazards, {"a write"}}))};
}

Keys by_hazard(const Facts& facts) {
  if (facts.hazards.empty() || !facts.changes.empty()) return {};
  const bool has_another_source = !facts.having({{"set_ from another dtype", "set_ by layout"}}).empty();
  const std::string beside = has_another_source              ? ""
                             : facts.traits.contains("set_") ? "a view"
                                                             : "aliased-inputs";
  const Traits ingredients = facts.having({facts.hazards, facts.constructs, {beside}});
  Keys keys{key("hazard", facts.place, facts.having({ingredients, {"a write"}}))};
  if (facts.kind == Kind::Aliasing || facts.kind == Kind::ViewNess)
    keys.push_back(key("sharing", facts.place, ingredients));
  return keys;
}

Keys by_workaround(const Facts& facts) {
  if (facts.signature.workarounds.empty() || !facts.changes.empty() || !facts.hazards.empty()) return {};
  return {key("cure", facts.place, facts.signature.workarounds.back(),
              facts.having({facts.surroundings, {"a write", "steps-after-call"}}),
              facts.signature.is_early ? Traits() : facts.operators())};
}

/// Two rare things seldom meet in more than one piece of code, whatever the symptom.
Keys by_meeting(const Facts& facts) {
  const Traits rare = facts.having({facts.surroundings, {"no-grad"}});
  if (rare.size() < 2 || !facts.signature.is_located) return {};
  return {key("meeting", facts.place, rare, facts.effects, without(facts.hazards, {"resize_"}))};
}

/// A program's own names are arbitrary, but without others they are all that tells it.
Keys by_python_names(const Facts& facts) {
  Traits anonymous = facts.needed();
  std::erase_if(anonymous, [](const std::string& trait) { return trait.starts_with(oracle::kOwnName); });
  const bool names_a_library =
      std::ranges::any_of(anonymous, [](const std::string& trait) { return trait.starts_with('.'); });
  if (!names_a_library || !facts.signature.is_located) return {};
  const std::string& fingerprint = facts.signature.fingerprint;
  return {key("python", facts.place, facts.kind, fingerprint.substr(fingerprint.find(':') + 1), anonymous)};
}

/// A rewrite that mishandles a NaN does so in each of its forms.
Keys by_special_value(const Facts& facts) {
  if (!facts.is_in_a_pass() || !facts.traits.contains("a special value")) return {};
  return {key("special", facts.place, facts.kind)};
}

/// A pass has one rule for an operator, and few ways to lose a relation by it.
Keys by_operator(const Facts& facts) {
  const bool loses_a_relation = (facts.is_in_a_pass() && facts.kind > Kind::Gradients) ||
                                (facts.signature.is_located && facts.kind == Kind::Aliasing);
  const Traits beside =
      facts.signature.is_early ? facts.having({facts.surroundings, facts.effects}) : Traits();
  Keys keys;
  for (const std::string& op : loses_a_relation ? facts.operators() : Traits())
    keys.push_back(key("operator", facts.place, facts.kind, facts.signature.fingerprint, op, beside));
  return keys;
}

Keys by_surroundings(const Facts& facts) {
  if (facts.surroundings.empty() || !facts.hazards.empty()) return {};
  const Traits incidental{"a view", facts.is_in_dynamo() && facts.is_of_objects() ? "a write" : ""};
  return {key("surroundings", facts.place, facts.kind, facts.signature.fingerprint,
              facts.signature.workarounds, without(without(facts.needed(), facts.operators()), incidental))};
}

Keys by_traits(const Facts& facts) {
  return {key("traits", facts.place, facts.kind, facts.signature.fingerprint, facts.needed())};
}

/// In Dynamo a graph break at one call also mends what is wrong with its neighbours, so a name must be
/// shared.
Keys by_culprit(const Facts& facts) {
  if (facts.signature.culprit.empty()) return {};
  const Traits keywords{"for", "if", "in", "is", "not", "try", "while", "with"};
  Keys keys;
  for (const std::string& shared : facts.is_in_dynamo() ? without(facts.operators(), keywords) : Traits{""})
    keys.push_back(key("culprit", without_numbers(facts.signature.culprit), facts.kind,
                       facts.signature.fingerprint, facts.traits.contains("a special value"), shared));
  return keys;
}

struct Rule {
  Keys (*keys_of)(const Facts&);
  bool takes_errors = true;  // Errors with different messages have different causes, unless much else agrees.
};

/// The most telling first. A finding's id is a hash of its first key, so the keys keep their spelling.
constexpr auto kRules = std::to_array<Rule>({
    {by_builtin_bug},
    {by_message},
    {by_sentence},
    {by_later_call},
    {by_hazard},
    {by_workaround},
    {by_meeting},
    {by_python_names},
    {.keys_of = by_special_value, .takes_errors = false},
    {.keys_of = by_operator, .takes_errors = false},
    {.keys_of = by_surroundings, .takes_errors = false},
    {.keys_of = by_traits, .takes_errors = false},
    {.keys_of = by_culprit, .takes_errors = false},
});

}  // namespace

std::vector<std::string> keys_of(const Signature& signature) {
  // One changed function is one cause, however it shows.
  if (signature.granularity == oracle::Granularity::Function) return {"function " + signature.place};
  const Facts facts{signature};
  Keys keys;
  for (const Rule& rule : kRules) {
    if (rule.takes_errors || facts.kind != Kind::Error)
      std::ranges::move(rule.keys_of(facts), std::back_inserter(keys));
  }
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
