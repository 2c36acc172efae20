#pragma once

#include <map>
#include <unordered_map>

#include "repro/triage/causes.h"

namespace stridefuzz::fuzzers {

/// Says from a case's traits how much a slow target's time on it is likely to be worth.
class Selector {
 public:
  /// From 0 to 1. The traits of known causes and of refusals lower it, each by how often they have in fact
  /// wasted a check.
  double usefulness(const oracle::Traits& traits, const std::vector<repro::Cause>& causes) const;
  /// Higher for rare pairs of traits, and for traits with which a gate has met its change.
  double promise(const oracle::Traits& traits) const;
  bool has_met_the_change() const { return has_met_the_change_; }

  /// `cause` is that of a failed case.
  void learn(const oracle::Traits& traits, const std::vector<repro::Cause>& causes,
             const oracle::Verdict& verdict, const std::string& cause);

 private:
  struct Rate {
    double tries = 0;
    double wasted = 0;
  };

  std::unordered_map<std::uint64_t, int> pairs_checked_;
  std::map<std::string, Rate> refusals_;  // By trait.
  std::map<std::string, Rate> misses_;    // By trait: checks in which a gated pass changed nothing.
  bool has_met_the_change_ = false;
  std::map<std::size_t, Rate> repeats_;  // By cause: checks that only met it again.
};

}  // namespace stridefuzz::fuzzers
