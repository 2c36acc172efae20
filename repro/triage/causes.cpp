#include "repro/triage/causes.h"

#include <algorithm>
#include <fstream>

#include "support/errors.h"
#include "support/json.h"
#include "support/text.h"

namespace stridefuzz::repro {

namespace {

/// The function in "IndexError in gen_alias_from_base: ...", unless its name is a general one.
std::string_view place_in(std::string_view gist) {
  const std::vector<std::string_view> words = split(gist.substr(0, gist.find(':')), " ");
  const bool is_telling = words.size() == 3 && words[1] == "in" && !words[2].starts_with("__") &&
                          std::ranges::count(words[2], '_') > 1;
  return is_telling ? words[2] : "";
}

/// A write through a view and a write beside it are two ways to show that the view has come loose.
std::ptrdiff_t ingredients_of(const Symptom& symptom) {
  return std::ranges::count_if(symptom.traits,
                               [](const std::string& trait) { return !trait.starts_with("write through "); });
}

/// One wrong argument makes a function raise in many ways.
bool says_the_same(std::string_view a, std::string_view b) {
  return a == b || (!place_in(a).empty() && place_in(a) == place_in(b));
}

/// Both have been traced to one pass, or to one changed function.
bool are_in_one(oracle::Grain grain, const Symptom& a, const Symptom& b) {
  return a.grain == grain && a.stage == b.stage;
}

bool are_both_silent(const Symptom& a, const Symptom& b) {
  return oracle::is_silent(a.kind) && oracle::is_silent(b.kind);
}

/// A wrong alias shows as a wrong value after one more write, so one cause can show as several kinds.
/// A milder cause explains a worse failure only in its own pass.
bool can_show_as(const Symptom& cause, const Symptom& failure) {
  if (are_in_one(oracle::Grain::Pass, cause, failure) && are_both_silent(cause, failure)) return true;
  return says_the_same(cause.gist, failure.gist) && cause.kind <= failure.kind &&
         (cause.kind == failure.kind || failure.kind != oracle::Kind::Version);
}

/// Where the operators of two reduced cases have nothing in common, they meet different rules of a pass.
bool may_meet_one_rule(const Traits& a, const Traits& b) {
  const auto is_shared = [&](const std::string& trait) { return is_an_operator(trait) && b.contains(trait); };
  return std::ranges::any_of(a, is_shared) || std::ranges::none_of(a, is_an_operator) ||
         std::ranges::none_of(b, is_an_operator);
}

/// For two reduced cases of a target that cannot say where its faults lie.
bool need_one_telling_trait(const Symptom& a, const Symptom& b) {
  const auto both_need = [&](std::string_view trait) {
    return a.traits.contains(std::string(trait)) && b.traits.contains(std::string(trait));
  };
  return a.stage.empty() && b.stage.empty() && a.may_lie_with(b) &&
         (both_need(kResizeBesideAView) || both_need(kSetFromAnotherDtype) ||
          both_need("write through expand"));
}

}  // namespace

bool Symptom::may_lie_with(const Symptom& other) const {
  const auto agree = [](const std::string& a, const std::string& b) {
    return a.empty() || b.empty() || a == b;
  };
  return in_earlier_stage == other.in_earlier_stage && agree(stage, other.stage) && agree(cures, other.cures);
}

bool Pattern::may_strike(const Traits& traits) const { return std::ranges::includes(traits, symptom.traits); }

bool Pattern::explains(const Symptom& failure) const {
  if (!symptom.may_lie_with(failure)) return false;
  if (are_in_one(oracle::Grain::Function, symptom, failure)) return true;
  // Wrong sizes make whatever uses them raise, each in its own words.
  if (symptom.kind == oracle::Kind::Shape && failure.kind == oracle::Kind::Error)
    return may_strike(failure.traits);
  const bool message_is_enough = symptom.kind == oracle::Kind::Error;
  return can_show_as(symptom, failure) && (message_is_enough || may_strike(failure.traits));
}

bool Pattern::repeats(const Pattern& earlier) const {
  if (!title.empty() && title == earlier.title) return true;  // Two cases of one built-in bug.
  if (earlier.symptom.kind <= symptom.kind && need_one_telling_trait(symptom, earlier.symptom)) return true;
  // An earlier reduction may have got stuck with more than the cause needs.
  const bool is_its_core = explains(earlier.symptom) && symptom.kind == earlier.symptom.kind &&
                           ingredients_of(earlier.symptom) <= ingredients_of(symptom) + 1;
  // A built-in bug must not hide a new one in its pass.
  const bool is_its_rule =
      earlier.title.empty() && title.empty() && are_in_one(oracle::Grain::Pass, symptom, earlier.symptom) &&
      are_both_silent(symptom, earlier.symptom) && may_meet_one_rule(symptom.traits, earlier.symptom.traits);
  return (is_its_core && earlier.title.empty()) || is_its_rule || earlier.explains(symptom);
}

const std::vector<Pattern>& Causes::patterns() {
  std::ifstream file(file_);
  file.seekg(read_);
  // A line without its end is still being written.
  for (std::string line; std::getline(file, line) && !file.eof(); read_ = file.tellg())
    patterns_.push_back(Json::parse(line));
  return patterns_;
}

std::vector<std::string> Causes::stages() {
  std::set<std::string> all;
  for (const Pattern& pattern : patterns()) all.insert(pattern.symptom.stage);
  return {all.begin(), all.end()};
}

std::optional<Pattern> Causes::explanation(const Symptom& failure) {
  std::optional<Pattern> best;
  for (const Pattern& pattern : patterns()) {
    if (pattern.explains(failure) && (!best || pattern.symptom.traits.size() > best->symptom.traits.size()))
      best = pattern;
  }
  return best;
}

std::optional<Pattern> Causes::likely_explanation(Symptom failure) {
  failure.in_earlier_stage = true;
  if (std::optional<Pattern> pattern = explanation(failure)) return pattern;
  failure.in_earlier_stage = false;
  return explanation(failure);
}

void Causes::add(const Pattern& pattern) {
  const auto is_it = [&](const Pattern& other) {
    return other.cause == pattern.cause && other.explains(pattern.symptom) &&
           other.may_strike(pattern.symptom.traits);
  };
  if (std::ranges::any_of(patterns(), is_it)) return;
  std::ofstream file(file_, std::ios::app);
  if (!(file << dump(pattern) + "\n" << std::flush))
    throw EnvironmentError("cannot write {}", file_.string());
}

std::optional<Pattern> Causes::add_if_repeated(Pattern pattern) {
  const std::vector<Pattern>& all = patterns();
  const auto earlier = std::ranges::find_if(
      all, [&](const Pattern& other) { return other.cause == pattern.cause || pattern.repeats(other); });
  if (earlier == all.end()) return std::nullopt;
  pattern.cause = earlier->cause;
  pattern.known_as = earlier->known_as;
  pattern.title = earlier->title;
  pattern.upstream = earlier->upstream;
  add(pattern);
  return pattern;
}

std::optional<Pattern> Causes::claim(const Pattern& pattern) {
  const FileLock lock(file_);
  std::optional<Pattern> earlier = add_if_repeated(pattern);
  if (!earlier) add(pattern);
  return earlier;
}

}  // namespace stridefuzz::repro
