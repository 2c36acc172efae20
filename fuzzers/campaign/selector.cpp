#include "fuzzers/campaign/selector.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

/// Each trait with itself too.
std::vector<std::uint64_t> pairs_of(const oracle::Traits& traits) {
  std::vector<std::uint64_t> hashes;
  std::vector<std::uint64_t> pairs;
  for (const std::string& trait : traits) {
    hashes.push_back(stable_hash(trait));
    for (const std::uint64_t other : hashes) pairs.push_back(hashes.back() * 31 + other);
  }
  return pairs;
}

bool is_called_unsupported(std::string_view trait, const oracle::Verdict& verdict) {
  if (!verdict.reason.starts_with(oracle::kUnsupported)) return false;
  const std::string_view named =
      split(std::string_view(verdict.reason).substr(oracle::kUnsupported.size()), ".").back();
  return trait.ends_with('_') ? named.starts_with(trait.substr(0, trait.size() - 1)) : named == trait;
}

}  // namespace

double Selector::promise(const oracle::Traits& traits) const {
  // The mean, since a sum would always choose the longest case, which is slow to check and to reduce.
  const std::vector<std::uint64_t> pairs = pairs_of(traits);
  double novelty = 0;
  for (const std::uint64_t pair : pairs) {
    const auto seen = pairs_checked_.find(pair);
    novelty += 1 / std::sqrt(seen == pairs_checked_.end() ? 1.0 : 1.0 + seen->second) /
               static_cast<double>(pairs.size());
  }
  double firing = has_met_the_change_ ? 0 : 1;
  for (const std::string& trait : traits) {
    const auto found = misses_.find(trait);
    const Rate rate = found == misses_.end() ? Rate() : found->second;
    firing = std::max(firing, (rate.tries - rate.wasted + 0.3) / (rate.tries + 1));
  }
  return novelty * firing * firing;
}

double Selector::usefulness(const oracle::Traits& traits, const std::vector<repro::Cause>& causes) const {
  double waste = 0;
  for (const std::string& trait : traits) {
    if (const auto rate = refusals_.find(trait); rate != refusals_.end())
      waste = std::max(waste, rate->second.wasted / (rate->second.tries + 4));
  }
  double useful = 1 - waste;
  for (std::size_t i = 0; i < causes.size(); ++i) {
    if (!std::ranges::includes(traits, causes[i].signature.traits)) continue;
    const auto found = repeats_.find(i);
    const Rate rate = found == repeats_.end() ? Rate() : found->second;
    useful *= std::pow(1 - (rate.wasted + 0.5) / (rate.tries + 1), 2);
  }
  return useful;
}

void Selector::learn(const oracle::Traits& traits, const std::vector<repro::Cause>& causes,
                     const oracle::Verdict& verdict, const std::string& cause) {
  const oracle::Status status = verdict.status;
  const auto note = [](Rate& rate, bool wasted) { rate = {rate.tries + 1, rate.wasted + (wasted ? 1 : 0)}; };
  for (const std::uint64_t pair : pairs_of(traits)) ++pairs_checked_[pair];
  has_met_the_change_ = has_met_the_change_ || verdict.meets_the_change();
  for (const std::string& trait : traits) note(misses_[trait], !verdict.meets_the_change());
  for (const std::string& trait : traits)
    note(refusals_[trait], status == oracle::Status::Refused || status == oracle::Status::Invalid);
  for (const std::string& trait : traits) {
    // The target has called this operator unsupported, which counts as many refusals.
    constexpr int kWeightOfUnsupported = 20;
    for (int i = 0; i < kWeightOfUnsupported && is_called_unsupported(trait, verdict); ++i)
      note(refusals_[trait], true);
  }
  for (std::size_t i = 0; i < causes.size(); ++i) {
    if (std::ranges::includes(traits, causes[i].signature.traits)) note(repeats_[i], causes[i].id == cause);
  }
}

}  // namespace stridefuzz::fuzzers
