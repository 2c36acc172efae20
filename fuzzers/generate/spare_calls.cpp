#include "fuzzers/generate/spare_calls.h"

#include <algorithm>
#include <cmath>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "corpus/format/print.h"
#include "fuzzers/generate/special_values.h"
#include "fuzzers/generate/surroundings.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

bool takes_spare_calls(const Case& program) {
  return !program.warm_cache && std::ranges::none_of(program.calls, keeps_state);
}

bool has_guards_on_values(const oracle::Features& features) {
  using enum oracle::Feature;
  return features.has(SizesFromData) || features.has(Cond) || features.has(WhileLoop) ||
         features.has(NumberArgument);
}

/// Every case gets one, and the small ones, whose calls cost next to nothing, get most. It goes by the work
/// and not by the clock, so that one seed gives the same calls.
int tries_for(const Case& program, const oracle::Verdict& verdict) {
  using enum oracle::Feature;
  constexpr double kCostAtOneTry = 21;
  constexpr double kSteepness = 9;
  constexpr double kMostTries = 400;
  double cost = verdict.work + static_cast<double>(program.fn.parameters + program.fn.returns.size());
  cost += 4 * static_cast<double>(program.fn.helpers.size());
  if (verdict.features.has(Gradients) || verdict.features.has(Inexact)) cost *= 3;
  if (has_guards_on_values(verdict.features)) cost *= 1.5;
  return static_cast<int>(
      std::min(std::ceil(std::pow(kCostAtOneTry / std::max(cost, 1.0), kSteepness)), kMostTries));
}

}  // namespace

void add_spare_calls(Random& random, Case& program) {
  constexpr int kTries = 4;
  if (!takes_spare_calls(program)) return;
  const std::vector<Block> own = program.calls;
  Case alone = program;
  for (int tries = 0; tries < kTries; ++tries) {
    const Block& model = random.pick(own);
    InputKinds kinds = input_kinds_of(model);
    if (kinds.empty()) return;
    if (program.dynamic && random.chance(0.5)) kinds = with_other_sizes(random, std::move(kinds));
    alone.calls = {random.chance(0.6) ? nearby_call(random, model) : make_call(random.next(), kinds, 0.7)};
    give_plain_names(alone);
    if (std::ranges::count(own, alone.calls[0]) > 0 || !is_valid(alone)) continue;
    program.calls.push_back(alone.calls[0]);
    program.calls.back().is_spare = true;
  }
}

SpareCalls::SpareCalls(std::uint64_t seed, const Case& program, const oracle::Verdict& verdict)
    : random_(seed),
      is_dynamic_(program.dynamic),
      has_guards_on_values_(has_guards_on_values(verdict.features)),
      tries_left_(takes_spare_calls(program) ? tries_for(program, verdict) : 0),
      models_(program.calls) {
  for (Block& call : models_) {
    call.is_spare = program.calls.back().is_spare;  // No ordinary call may follow a spare one.
    seen_.insert(TextHash()(print_call(call)));
  }
}

SpareCalls::Call SpareCalls::propose() {
  Block call = random_.pick(models_);
  if (call.statements.empty()) return {call};
  if (!random_.chance(is_dynamic_ ? 0.2 : 0.05)) {
    const bool is_nudged = random_.chance(0.5);
    (is_nudged ? nudge : random_.chance(0.3) ? give_special_values : give_other_values)(random_, call);
    return {.block = std::move(call), .may_fail_a_guard = is_nudged || has_guards_on_values_};
  }
  if (!kinds_) kinds_ = input_kinds_of(models_[0]);
  if (kinds_->empty()) return {call};
  const bool is_resized = is_dynamic_ && random_.chance(0.7);
  Block other = make_call(random_.next(), is_resized ? with_other_sizes(random_, *kinds_) : *kinds_);
  for (std::size_t i = 0; i < other.names.size(); ++i) other.names[i] = fmt::format("x{}", i);
  other.is_spare = call.is_spare;
  return {std::move(other)};
}

std::optional<SpareCalls::Call> SpareCalls::next() {
  while (tries_left_ > 0) {
    --tries_left_;
    Call call = propose();
    call.text = print_call(call.block);
    if (seen_.insert(TextHash()(call.text)).second) return call;
  }
  return std::nullopt;
}

}  // namespace stridefuzz::fuzzers
