#include "fuzzers/sweep/sweep.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <set>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/generate/random.h"
#include "oracle/checks/evidence.h"
#include "oracle/eager/schema.h"
#include "oracle/runner/runner.h"
#include "oracle/runner/wire.h"
#include "repro/translate/export.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Swept::Failure, text, mismatch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Swept, op, valid_calls, is_left_out, reason, failures)

namespace {

std::vector<Swept> sweep_in_parallel(const SweepOptions& options) {
  const auto next = make_shared_with_children<std::atomic<std::size_t>>();
  const console::Announcement announcement("sweeping");
  std::list<oracle::Supervised> workers;
  for (int job = 0; job < options.jobs; ++job) {
    workers.emplace_back(oracle::Limits(), [&](const oracle::Link& link) {
      for (std::size_t i = 0; (i = (*next)++) < options.operators.size();) {
        const std::string& op = options.operators[i];
        link.send(sweep_overload(op, options.target, Random(options.seed + stable_hash(op)).next()));
      }
    });
  }
  std::vector<Swept> all;
  const Interrupts interrupts;
  while (!workers.empty() && Interrupts::count() == 0) {
    for (auto worker = workers.begin(); worker != workers.end();) {
      const oracle::Supervised::Event event = worker->poll(0.02);
      if (const Json* swept = std::get_if<Json>(&event)) all.push_back(*swept);
      worker = std::holds_alternative<oracle::Supervised::Finished>(event) ? workers.erase(worker)
                                                                           : std::next(worker);
    }
    if (options.on_progress) options.on_progress(all.size());
  }
  std::ranges::sort(all, {}, &Swept::op);
  return all;
}

/// "fused" for `_fused_adamw_.tensor_lr`. A user's operators are kept apart by their whole names.
std::string_view first_word(std::string_view op) {
  op = op.substr(0, op.find('.'));
  if (contains(op, "::")) return op;
  op.remove_prefix(std::min(op.find_first_not_of('_'), op.size()));
  return op.substr(0, op.find_first_of("_0123456789"));
}

std::string_view headline(const oracle::Mismatch& mismatch) {
  static const std::map<std::string_view, std::string_view> headlines{
      {"hidden-write", "a write that the schema hides"},
      {"stray-write", "a write outside the written view"},
      {"declared-aliasing", "other aliasing than the schema says"},
      {"version-bump", "a write without a version bump"},
      {"plain-form", "a difference from the plain form"},
      {"layout", "a result that depends on the layout"},
      {"functionalize", "a difference under Functionalize"},
      {"meta", "a difference on Meta"},
  };
  if (mismatch.check == "kernels") return mismatch.fingerprint;
  const auto found = headlines.find(mismatch.check);
  return found != headlines.end() ? found->second : format_as(mismatch.kind);
}

using Group = std::vector<std::pair<std::string, Swept::Failure>>;

repro::Finding write_group(const std::string& key, const Group& group, const SweepOptions& options) {
  std::set<std::string_view> names;
  for (const auto& [op, failure] : group) names.insert(split(op, ".")[0]);
  const oracle::Mismatch& mismatch = group.front().second.mismatch;
  const auto noted = [](const Swept::Failure& failure) {
    Case program = parse_case(failure.text);
    program.notes.lines = {"schema: " + failure.mismatch.message};
    return program;
  };
  const Case first = noted(group.front().second);
  repro::Evidence evidence{.original = first,
                           .reduced = {first, mismatch},
                           .title = fmt::format("{} in {}", headline(mismatch), fmt::join(names, ", ")),
                           .blame = oracle::describe(options.target).locate({}),
                           // The case may crash eager, and this script needs nothing of its run.
                           .python = repro::export_repro(first, {}, options.target, mismatch),
                           .signature = {mismatch.kind, mismatch.fingerprint}};
  for (const auto& [op, failure] : group)
    evidence.more_files["overloads/" + replace_all(op, "::", ".") + ".case"] = print_case(noted(failure));
  const std::string id = fmt::format("{}-{:06x}", mismatch.kind, stable_hash(key) >> 40);
  repro::Finding finding = repro::write_finding(options.out / "findings" / id, evidence, options.target);
  finding.count = group.size();
  return finding;
}

}  // namespace

std::vector<std::string> operators_to_sweep() {
  if (!oracle::custom_operators().empty()) return oracle::custom_operators();
  std::vector<std::string> names = oracle::operator_names();
  std::erase_if(names, [](const std::string& name) {
    const oracle::Schema& schema = *oracle::find_schema(name);
    const bool views = std::ranges::any_of(
        schema.returns, [](const oracle::Schema::Slot& slot) { return !slot.alias_set.empty(); });
    return contains(name, "::") ||
           !(views || std::ranges::any_of(schema.arguments, &oracle::Schema::Slot::written));
  });
  return names;
}

Sweep run_sweep(const SweepOptions& options) {
  using oracle::Status;
  repro::prepare_out_folder(options.out);
  oracle::make_target(options.target);  // Bad options are reported once, here.
  Sweep sweep;
  std::map<std::string, Group> groups;
  for (const Swept& swept : sweep_in_parallel(options)) {
    oracle::Verdict verdict{.calls = static_cast<std::size_t>(swept.valid_calls)};
    for (const Swept::Failure& failure : swept.failures) verdict.mismatches.push_back(failure.mismatch);
    if (verdict.calls == 0 && swept.failures.empty())
      verdict = {.status = swept.is_left_out ? Status::Refused : Status::Invalid,
                 .reason = swept.reason,
                 .invalid_code = oracle::InvalidCode::Rejected};
    sweep.summary.record(oracle::decided(verdict), nullptr);
    if (swept.valid_calls == 0) sweep.unreached.push_back(swept);
    for (const Swept::Failure& failure : swept.failures) {
      const oracle::Mismatch& mismatch = failure.mismatch;
      const std::string_view relation =
          mismatch.kind == oracle::Kind::Error ? mismatch.fingerprint : first_word(swept.op);
      groups[fmt::format("{} {} {}", mismatch.check, mismatch.kind, relation)].emplace_back(swept.op,
                                                                                            failure);
    }
  }
  for (const auto& [key, group] : groups) sweep.summary.add(write_group(key, group, options));
  sweep.is_complete = sweep.summary.cases() == options.operators.size();
  return sweep;
}

}  // namespace stridefuzz::fuzzers
