#include "oracle/targets/self_description.h"

#include <algorithm>

#include "oracle/eager/schema.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Words = std::vector<std::string>;

Contract contract_of(const Words& promises) {
  Contract contract{.promised = {"values", "later-values", "dtypes", "sizes", "errors"}};
  Words known = Contract::everything().promised;
  known.insert(known.end(), {"input-writes", "dynamic-sizes"});
  for (const std::string& promise : promises) {
    if (std::ranges::count(known, promise) == 0)
      throw InputError("there is no promise '{}'; the nearest is '{}'", promise, nearest(promise, known));
    // Buffers are compared as values. The check of that name is about Python's own state.
    if (promise != "dynamic-sizes" && promise != "state")
      contract.promised.push_back(promise == "input-writes" ? "input-storages" : promise);
  }
  return contract;
}

void check_operator_name(const std::string& word) {
  static const Words operators = operator_names();
  if (std::ranges::any_of(operators, [&](const std::string& op) { return is_named(op, word); })) return;
  Words known(kFeatureNames.begin(), kFeatureNames.end());
  for (const std::string& op : operators) known.push_back(op.substr(0, op.find('.')));
  throw InputError("'{}' is no operator, dtype or feature; the nearest is '{}'", word, nearest(word, known));
}

}  // namespace

SelfDescription SelfDescription::of(const TargetOptions& options) {
  const auto text = options.self_descriptions.find(options.name);
  if (text == options.self_descriptions.end()) return {};
  const Json said = Json::parse(text->second);
  return {said.contains("promises") ? std::optional(said["promises"].get<Words>()) : std::nullopt,
          said.value("declines", Words()), said.value("operators", Words()), said.value("builds_like", ""),
          said.value("source", "")};
}

bool SelfDescription::promises_that(std::string_view promise) const {
  return promises && std::ranges::count(*promises, promise) > 0;
}

void SelfDescription::apply_to(Description& target, const TargetOptions& options) const {
  Profile& profile = target.profile;
  if (promises) {
    target.contract = adjusted(contract_of(*promises), options);
    profile.declined_features.add(Feature::Gradients, !promises_that("gradients"));
    profile.declined_features.add(Feature::Dynamic, !promises_that("dynamic-sizes"));
  }
  Words declined_operators;
  for (const std::string& word : declines) {
    if (const auto* feature = std::ranges::find(kFeatureNames, word); feature != kFeatureNames.end()) {
      profile.declined_features.bits.set(feature - kFeatureNames.begin());
    } else if (const std::optional<DType> dtype = dtype_named(word)) {
      profile.declined_dtypes.push_back(*dtype);
    } else {
      check_operator_name(declined_operators.emplace_back(word));
    }
  }
  std::ranges::for_each(operators, check_operator_name);
  if (profile.declined_features.has(Feature::Gradients)) profile.gradients = 0;
  if (profile.declined_features.has(Feature::Dynamic)) profile.dynamic = 0;
  if (profile.declined_features.has(Feature::Complex))
    profile.declined_dtypes.insert(profile.declined_dtypes.end(), {DType::Complex64, DType::Complex128});
  if (operators.empty() && declined_operators.empty()) return;
  profile.python_programs = 0;
  profile.takes_operator = [taken = operators, declined_operators](std::string_view op) {
    const auto names_it = [&](const std::string& name) { return is_named(op, name); };
    return (taken.empty() || std::ranges::any_of(taken, names_it)) &&
           std::ranges::none_of(declined_operators, names_it);
  };
}

}  // namespace stridefuzz::oracle
