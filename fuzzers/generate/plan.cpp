#include "fuzzers/generate/plan.h"

#include <algorithm>
#include <cmath>

#include "corpus/format/print.h"
#include "fuzzers/generate/arithmetic.h"
#include "fuzzers/generate/generate.h"
#include "fuzzers/generate/gpu_kernels.h"
#include "fuzzers/generate/plain_calls.h"
#include "fuzzers/generate/special_values.h"
#include "fuzzers/generate/surroundings.h"
#include "oracle/observe/observation.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

/// SQLite's integers have a sign.
std::uint64_t hash_of(std::string_view text) { return stable_hash(text) >> 2; }

double weight_of(const oracle::HarvestedCall& call) {
  const std::vector<Statement>& literals = call.program.calls[0].statements;
  const bool is_trivial = !literals.empty() && literals[0].arguments[2].items.size() < 2;
  return (call.falls_back ? 0.1 : 1) * (is_trivial ? 0.25 : 1);
}

}  // namespace

const Plan::Item& Plan::Deck::deal(Random& random, const Covered& covered) {
  while (left_.empty()) {
    std::vector<double> turns;
    for (std::size_t i = 0; i < items.size(); ++i) {
      turns.push_back(-std::log(random.fraction()) / items[i].weight);
      if (!is_first_round_ || !covered.contains(items[i].hash)) left_.push_back(i);
    }
    const auto turn_of = [&](std::size_t i) { return turns[i]; };
    std::ranges::sort(left_, {}, turn_of);
    std::map<std::string_view, int> dealt;
    for (const std::size_t i : left_) {
      if (!items[i].group.empty()) turns[i] = (dealt[items[i].group]++ + random.fraction()) / items[i].weight;
    }
    std::ranges::sort(left_, std::greater(), turn_of);
    is_first_round_ = false;
  }
  const Item& item = items[left_.back()];
  left_.pop_back();
  return item;
}

Plan::Plan(const Policy& policy, const Covered& covered) : policy_(policy), covered_(covered) {
  if (policy.profile.pairs > 0) ingredients_ = ingredients_for(policy);
  for (std::size_t second = 0; second < ingredients_.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      const auto &a = ingredients_[first], &b = ingredients_[second];
      pairs_.items.push_back({hash_of(a.name + ", " + b.name), a.weight * b.weight, first, second});
    }
  }
  for (std::size_t place = 0; policy.harvested && place < policy.harvested->size(); ++place) {
    const oracle::HarvestedCall& call = (*policy.harvested)[place];
    std::string_view group = split(call.name, ".")[0];
    if (group.ends_with('_')) group.remove_suffix(1);
    (call.is_rejected ? rejected_ : calls_)
        .items.push_back({hash_of_call(place), weight_of(call), place, 0, group});
  }
}

std::uint64_t Plan::hash_of_call(std::size_t place) const {
  const Case& program = (*policy_.harvested)[place].program;
  std::string text = print_case({.fn = program.fn});
  for (const Statement& literal : program.calls[0].statements) text += print_expr(literal.arguments[1], {});
  return hash_of(text);
}

Case Plan::finished(Random& random, std::vector<Case> parts) const {
  for (Case& part : parts) add_special_calls(random, part, policy_.profile.special_calls);
  Case whole = packed(parts);
  if (policy_.filter.dynamic == "auto") whole.symbols = Symbols::Automatic;
  if (policy_.profile.takes_vector_widths) choose_code_options(random, whole);
  if (policy_.profile.is_for_a_gpu) add_gpu_surroundings(random, whole);
  return whole;
}

PlannedCase Plan::next_calls(Random& random, bool dynamic) {
  constexpr std::size_t kMostTries = 50;
  PlannedCase planned{.needs_code = true};
  std::vector<Case> parts;
  while (std::ssize(parts) < policy_.profile.packed && planned.covers.size() < kMostTries) {
    const Item& item = calls_.deal(random, covered_);
    const oracle::HarvestedCall& call = (*policy_.harvested)[item.first];
    planned.covers.push_back(item.hash);
    if (parts.empty() && random.chance(0.15)) {
      planned.program = generate_case(random, policy_, &call);
      return planned;
    }
    CallChanges changes = any_changes_to(random, policy_, call);
    changes.dynamic = dynamic;
    if (std::optional<Case> part = plain_case_of(random, policy_, call, changes))
      parts.push_back(std::move(*part));
  }
  planned.program = parts.empty() ? generate_case(random, policy_) : finished(random, parts);
  planned.parts = std::move(parts);
  return planned;
}

std::optional<PlannedCase> Plan::next(Random& random) {
  const oracle::Profile& profile = policy_.profile;
  // Symbolic sizes take three times as long to compile, and most of these cases are not about them.
  const bool dynamic = random.chance(profile.dynamic == 1 ? 1 : profile.dynamic / 2);
  PlannedCase planned;
  const auto unless_declined = [&](const std::function<PlannedCase()>& write) {
    planned.program = or_a_new_case(random, policy_, [&] { return (planned = write()).program; });
    return planned;
  };
  if (!calls_.items.empty() && random.chance(profile.harvested))
    return unless_declined([&] { return next_calls(random, dynamic); });
  if (random.chance(profile.arithmetic)) {
    return unless_declined([&] {
      std::vector<Case> parts;
      for (int tries = 0; std::ssize(parts) < profile.packed && tries < 2 * profile.packed; ++tries) {
        Case part = arithmetic_case(random, policy_, dynamic);
        if (!part.fn.statements.empty() && oracle::observe_reference(part).invalid.empty())
          parts.push_back(std::move(part));
      }
      return PlannedCase{
          parts.empty() ? generate_case(random, policy_) : finished(random, parts), {}, true, parts};
    });
  }
  // A pair that cannot meet is dealt with too.
  for (int tries = pairs_.items.empty() || !random.chance(profile.pairs) ? 0 : 20; tries > 0; --tries) {
    const Item& item = pairs_.deal(random, covered_);
    planned.covers.push_back(item.hash);
    std::optional<Case> program =
        case_with(random, policy_, ingredients_, ingredients_[item.first], ingredients_[item.second]);
    if (program) return PlannedCase{std::move(*program), planned.covers};
  }
  return std::nullopt;
}

std::optional<PlannedCase> Plan::next_rejected(Random& random) {
  if (rejected_.items.empty()) return std::nullopt;
  const Item& item = rejected_.deal(random, covered_);
  return PlannedCase{(*policy_.harvested)[item.first].program, {item.hash}, true};
}

std::vector<Case> Plan::all_forms_of(Random& random, std::size_t place) const {
  const oracle::HarvestedCall& call = (*policy_.harvested)[place];
  std::vector<CallChanges> forms{{.has_gradients = call.is_differentiable && policy_.profile.gradients > 0},
                                 {.vectorizes = true, .is_a_near_miss = true}};
  for (const DType dtype : call.dtypes) forms.push_back({.dtype = dtype, .vectorizes = true});
  std::vector<Case> cases;
  std::vector<Case> parts;
  for (CallChanges& changes : forms) {
    changes.dynamic = policy_.profile.dynamic == 1;
    if (std::optional<Case> part = plain_case_of(random, policy_, call, changes))
      parts.push_back(std::move(*part));
    if (std::ssize(parts) == policy_.profile.packed || (&changes == &forms.back() && !parts.empty()))
      cases.push_back(finished(random, std::exchange(parts, {})));
  }
  return cases;
}

std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> Plan::progress(const Covered& covered) const {
  std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> counts;
  for (const auto& [kind, deck] : {std::pair{"pairs of ingredients", &pairs_},
                                   {"harvested calls", &calls_},
                                   {"harvested calls", &rejected_}}) {
    for (const Item& item : deck->items) {
      counts[kind].first += covered.contains(item.hash) ? 1 : 0;
      ++counts[kind].second;
    }
  }
  return counts;
}

}  // namespace stridefuzz::fuzzers
