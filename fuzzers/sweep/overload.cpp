#include "fuzzers/sweep/overload.h"

#include <algorithm>
#include <set>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/sweep/draft.h"
#include "oracle/client/library.h"
#include "oracle/runner/runner.h"
#include "oracle/runner/wire.h"
#include "oracle/validity/rehearsal.h"
#include "support/json.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr std::size_t kMostCrashes = 12;
constexpr double kSecondsPerCall = 5;

/// It runs in a supervised process. For one seed it always goes the same way, but round the cases that
/// crashed before.
bool has_an_empty_tensor(Draft draft) {
  return std::ranges::any_of(draft.tensors(),
                             [](const auto& one) { return std::ranges::count(one.second->sizes, 0) > 0; });
}

class Search {
 public:
  Search(std::string op, std::uint64_t seed) : op_(std::move(op)), random_(seed) {}

  /// Sends each verdict, or why there is none.
  void run(oracle::Target& target, const oracle::Link& link) {
    std::set<std::string> checked;
    const std::vector<Draft> samples = sample_calls(op_);
    const auto check = [&](const Draft& draft) {
      const Case program = draft.to_case();
      const std::string text = print_case(program);
      if (take_subject(text) && checked.insert(text).second)
        link.send({{"case", text}, {"verdict", oracle::check_case(target, program)}});
    };
    // A kernel seldom checks its arguments, so it gets guesses only if there is no sample.
    const bool has_kernels = oracle::libraries_use_triton();
    const std::size_t guesses = has_kernels && !samples.empty() ? 0 : valid_calls_wanted();
    for (std::size_t round = 0; round < samples.size() + guesses; ++round) {
      const std::optional<Draft> valid =
          round < samples.size() ? samples[round] : find_valid_call(round == 0 ? 30'000 : 300);
      if (!valid && round == 0)
        link.send({{"reason", complaints_.empty() ? "every call crashes" : complaints_.back().message}});
      // A kernel that has a fault in every call with elements is no reason to give up, but a finding.
      if (has_kernels && round == 0 && (!valid || has_an_empty_tensor(*valid))) {
        for (const Complaint& complaint : complaints_) check(complaint.draft);
      }
      if (!valid) return;
      std::ranges::for_each(variants_of(*valid), check);
      if (has_kernels) std::ranges::for_each(at_the_edges_of_blocks(*valid, round >= samples.size()), check);
    }
  }

 private:
  /// A call that eager rejects. One that gets a new message has passed a test that stopped the others.
  struct Complaint {
    std::string fingerprint;
    std::string message;
    Draft draft;
    int amended = 0;
  };

  /// A user has few operators, and wants them tried at every rank.
  std::size_t valid_calls_wanted() const { return contains(op_, "::") ? 12 : 3; }

  Draft next_draft() {
    if (complaints_.empty() || random_.chance(0.2)) return guess_call(op_, random_);
    const Complaint& chosen =
        random_.pick(complaints_, [](const Complaint& complaint) { return 1.0 / (20 + complaint.amended); });
    ++complaints_[&chosen - complaints_.data()].amended;
    return amend_call(chosen.draft, chosen.message, random_);
  }

  std::optional<Draft> find_valid_call(int most_tries) {
    constexpr int kTriesForEachMessage = 600;
    complaints_.clear();
    for (int tries = 0; tries < std::min(most_tries, kTriesForEachMessage *
                                                         std::max(static_cast<int>(complaints_.size()), 1));
         ++tries) {
      Draft draft = next_draft();
      const Case program = draft.to_case();
      if (!take_subject(print_case(program))) continue;
      const std::string message = oracle::PlainRun(program).error;
      if (message.empty()) return draft;
      const std::string fingerprint = oracle::fingerprint_of(message);
      const auto known = std::ranges::find(complaints_, fingerprint, &Complaint::fingerprint);
      if (known == complaints_.end()) {
        complaints_.push_back({fingerprint, message, std::move(draft)});
      } else if (random_.chance(0.2)) {
        *known = {fingerprint, message, std::move(draft), known->amended};
      }
    }
    // The message that was hardest to get past comes last.
    std::ranges::stable_sort(complaints_, {},
                             [](const Complaint& complaint) { return is_final(complaint.message); });
    return std::nullopt;
  }

  static bool is_final(std::string_view message) {
    return std::ranges::any_of(
        std::array{"Could not run", "not compiled", "not implemented", "parse tensor", "uantized"},
        [&](const char* sign) { return contains(message, sign); });
  }

  std::string op_;
  Random random_;
  std::vector<Complaint> complaints_;
};

void note(Swept& swept, const std::string& text, const oracle::Mismatch& mismatch) {
  const auto known = std::ranges::find(swept.failures, mismatch.check,
                                       [](const Swept::Failure& failure) { return failure.mismatch.check; });
  if (known == swept.failures.end()) return swept.failures.push_back({text, mismatch});
  if (mismatch.kind < known->mismatch.kind) *known = {text, mismatch};
}

/// Values that land in the wrong place differ from every other form too, and that is one bug.
void drop_consequences(std::vector<Swept::Failure>& failures) {
  bool is_explained = false;
  for (const std::string_view check : {"stray-write", "plain-form", "functionalize"}) {
    const auto found = std::ranges::find(
        failures, check, [](const Swept::Failure& failure) { return failure.mismatch.check; });
    if (found != failures.end() && std::exchange(is_explained, true)) failures.erase(found);
  }
}

void hear(const Json& message, Swept& swept) {
  swept.reason = message.value("reason", "");
  if (!message.contains("verdict")) return;
  const oracle::Verdict verdict = message.at("verdict");
  swept.valid_calls += verdict.status == oracle::Status::Invalid ? 0 : 1;
  if (verdict.status == oracle::Status::Invalid) swept.reason = verdict.reason;
  for (const oracle::Mismatch& mismatch : verdict.mismatches)
    note(swept, message.value("case", ""), mismatch);
}

void hear(oracle::Death death, Swept& swept) {
  swept.reason = "the calls that come closest crash or hang";
  death.mismatch.message = swept.op + ": " + death.mismatch.message;
  if (!death.subject.empty()) note(swept, death.subject, death.mismatch);
}

}  // namespace

Swept sweep_overload(const std::string& op, const oracle::TargetOptions& target, std::uint64_t seed) {
  if (oracle::reaches_outside(op))
    return {.op = op, .is_left_out = true, .reason = "it touches files or the network"};
  Swept swept{op};
  oracle::Supervised search({kSecondsPerCall, target.megabytes}, [&](const oracle::Link& link) {
    const StepScope step(Step::Target);
    Search(op, seed).run(*oracle::make_target(target), link);
  });
  for (bool is_over = false; !is_over;) {
    const oracle::Supervised::Event event = search.wait();
    if (const Json* message = std::get_if<Json>(&event)) hear(*message, swept);
    is_over = std::holds_alternative<oracle::Supervised::Finished>(event) || search.deaths() == kMostCrashes;
    if (const auto* death = std::get_if<oracle::Death>(&event)) {
      hear(*death, swept);
      if (!is_over) swept.valid_calls = 0;  // The search begins anew.
    }
  }

  // A bad call can damage the process that later ones run in, so each failure must show in a new one.
  std::erase_if(swept.failures, [&](const Swept::Failure& failure) {
    oracle::TargetOptions hasty = target;
    hasty.timeout = kSecondsPerCall;
    const oracle::Verdict again = oracle::Runner(hasty).check(parse_case(failure.text));
    return std::ranges::count(again.mismatches, failure.mismatch.check, &oracle::Mismatch::check) == 0;
  });
  drop_consequences(swept.failures);
  return swept;
}

}  // namespace stridefuzz::fuzzers
