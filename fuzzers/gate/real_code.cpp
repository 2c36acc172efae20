#include "fuzzers/gate/real_code.h"

#include "repro/triage/triage.h"
#include "support/console.h"

namespace stridefuzz::fuzzers {

using oracle::Status;

RealCode::RealCode(const CampaignOptions& options, GateResult& result) : options_(options), result_(result) {}

bool RealCode::is_needed_for(const oracle::TargetOptions& target) {
  const oracle::Description description = oracle::describe(target);
  return description.with_real_code || (description.screen && description.screen->share > 0);
}

void RealCode::offer(const std::string& kind, const Case& program) {
  constexpr std::size_t kMostTries = 3;
  if (!checked_kinds_.contains(kind) && waiting_[kind].size() < kMostTries) waiting_[kind].push_back(program);
}

bool RealCode::record(const Case& program, const oracle::Verdict& verdict) {
  if (verdict.status != Status::Agreed && !verdict.failed()) return false;
  repro::Summary& summary = result_.summary;
  ++result_.built;
  for (const std::string& code : verdict.generated) ++summary.generated[code];
  if (const auto screened = summary.unchecked.find(oracle::kOnlyScreened);
      screened != summary.unchecked.end() && --screened->second == 0)
    summary.unchecked.erase(screened);
  if (!verdict.failed()) return true;
  --summary.statuses[static_cast<int>(Status::Agreed)];
  ++summary.statuses[static_cast<int>(Status::Failed)];
  summary.add(triage_for_the_gate(options_, target_, {program, verdict.worst()}, {}));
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
