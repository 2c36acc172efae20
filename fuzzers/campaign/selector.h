#pragma once

#include <map>
#include <unordered_map>

#include "repro/triage/causes.h"

namespace stridefuzz::fuzzers {

/// Says how much a slow target's time on a case is likely to be worth. New combinations of traits
/// count for it. The traits of known causes and of refusals count against it, each by how often
/// they have in fact wasted a check.
class Selector {
 public:
  double worth(const repro::Traits& traits, const std::vector<repro::Pattern>& patterns) const;
  /// `cause` is that of a failed case.
  void learn(const repro::Traits& traits, const std::vector<repro::Pattern>& patterns,
             const oracle::Verdict& verdict, const std::string& cause);

 private:
  struct Rate {
    double tries = 0;
    double wasted = 0;
  };

  std::unordered_map<std::uint64_t, int> pairs_checked_;
  std::map<std::string, Rate> refusals_;  // By trait.
  std::map<std::string, Rate> misses_;    // By trait: checks in which a gated pass changed nothing.
  bool pass_has_fired_ = false;
  std::map<std::size_t, Rate> repeats_;  // By pattern: checks that only met its cause again.
};

}  // namespace stridefuzz::fuzzers
