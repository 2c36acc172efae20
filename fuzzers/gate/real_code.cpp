#include "fuzzers/gate/real_code.h"

#include "repro/triage/triage.h"
#include "support/console.h"

namespace stridefuzz::fuzzers {

RealCode::RealCode(const CampaignOptions& options, GateResult& result) : options_(options), result_(result) {}

bool RealCode::is_needed_for(const oracle::TargetOptions& target) {
  const oracle::Description description = oracle::describe(target);
  return description.with_real_code || (description.screen && description.screen->share > 0);
}

bool RealCode::offer(const std::string& kind, const Case& program) {
  constexpr std::size_t kMostTries = 3;
  if (checked_kinds_.contains(kind) || waiting_[kind].size() == kMostTries) return false;
  waiting_[kind].push_back(program);
  return true;
}

bool RealCode::record(const Case& program, const oracle::Verdict& verdict) {
  if (!verdict.agreed() && !verdict.failed()) return false;
  ++result_.built;
  result_.summary.revise(/*was_screened=*/target_.name == result_.target.name, verdict);
  if (verdict.failed())
    result_.summary.add(triage_for_the_gate(options_, target_, {program, verdict.worst()}, {}));
  return true;
}

void RealCode::check_samples() {
  const auto has_enough = [&] { return result_.findings().size() >= options_.most_findings; };
  if (waiting_.empty() || has_enough() || !is_needed_for(result_.target)) return;
  const console::Announcement announcement("building real code");
  target_ = oracle::describe(result_.target).with_real_code.value_or(result_.target);
  oracle::Runner runner(target_, [] { return Interrupts::count() > 0; });
  while (!waiting_.empty() && !has_enough()) {
    std::vector<std::string> kinds;
    std::vector<Case> batch;
    for (auto& [kind, cases] : waiting_) {
      if (batch.size() == runner.target().batch_size) break;
      kinds.push_back(kind);
      batch.push_back(std::move(cases.front()));
      cases.erase(cases.begin());
    }
    const std::vector<oracle::Verdict> verdicts = runner.check(batch);
    for (std::size_t i = 0; i < batch.size() && !has_enough(); ++i) {
      if (record(batch[i], verdicts[i])) checked_kinds_.insert(kinds[i]);
    }
    std::erase_if(waiting_,
                  [&](const auto& one) { return one.second.empty() || checked_kinds_.contains(one.first); });
  }
}

}  // namespace stridefuzz::fuzzers
