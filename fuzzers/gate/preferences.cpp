#include "fuzzers/gate/preferences.h"

#include <set>

namespace stridefuzz::fuzzers {

void Preferences::learn(const Case& program, bool pass_fired) {
  std::set<Rate*> rates{&overall_};
  for (const Statement& statement : program.fn.statements)
    rates.insert(&by_operator_[std::string(statement.name())]);
  for (Rate* rate : rates) *rate = {rate->cases + 1, rate->fired + (pass_fired ? 1 : 0)};
}

std::vector<std::string> Preferences::operators() const {
  std::set<std::string> names(named_.begin(), named_.end());
  // A pass that fires on most cases needs no help, and one case is no evidence.
  const double threshold = 3 * overall_.fired / std::max(overall_.cases, 1.0);
  for (const auto& [name, rate] : by_operator_) {
    if (rate.fired >= 3 && rate.fired / rate.cases > std::max(threshold, named_.empty() ? 0 : 0.9))
      names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace stridefuzz::fuzzers
