#include "fuzzers/gate/favourites.h"

#include <regex>
#include <set>

#include "support/files.h"

namespace stridefuzz::fuzzers {

Favourites::Favourites(const oracle::TargetOptions& target) {
  if (!target.has_fx_pass()) return;
  const std::string source = read_file(target.pass.substr(0, target.pass.rfind(':')));
  // A file may hold several passes. Where the gated one names operators itself, those are the ones.
  const std::size_t start =
      std::min(source.find("\ndef " + target.pass.substr(target.pass.rfind(':') + 1) + "("), source.size());
  const std::string own = source.substr(start, source.find("\n\n\n", start + 1) - start);
  const std::regex mention(R"(aten(?:\.|::)(\w{1,100}))");
  for (const std::string* text : {&own, &source}) {
    for (std::sregex_iterator match(text->begin(), text->end(), mention), end; match != end; ++match)
      named_.push_back((*match)[1]);
    if (!named_.empty()) break;
  }
}

void Favourites::learn(const Case& program, bool pass_fired) {
  std::set<Rate*> rates{&overall_};
  for (const Statement& statement : program.fn.statements)
    rates.insert(&by_operator_[std::string(statement.name())]);
  for (Rate* rate : rates) *rate = {rate->cases + 1, rate->fired + (pass_fired ? 1 : 0)};
}

std::vector<std::string> Favourites::operators() const {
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
