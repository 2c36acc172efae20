#include "fuzzers/sweep/overload.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/sweep/draft.h"
#include "oracle/reference/rehearsal.h"
#include "oracle/targets/sandbox.h"
#include "oracle/targets/wire.h"
#include "support/json.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr int kValidCalls = 3;
constexpr int kMostCrashes = 12;
constexpr double kSecondsPerCall = 5;

/// The case that is running, where the parent finds it after a crash.
struct Running {
  std::atomic<double> since;
  std::array<char, 1 << 17> text;
};

/// The child's side. For one seed it always goes the same way, but round the cases that crashed before.
class Search {
 public:
  Search(std::string op, std::uint64_t seed, Running& running, const std::set<std::string>& crashed)
      : op_(std::move(op)), random_(seed), running_(running), crashed_(crashed) {}

  /// Sends each verdict, or why there is none.
  void run(oracle::Target& target, Channel& channel) {
    std::set<std::string> checked;
    for (int round = 0; round < kValidCalls; ++round) {
      const std::optional<Draft> valid = find_valid_call(round == 0 ? 30'000 : 300);
      if (!valid && round == 0)
        channel.send(
            dump(Json{{"reason", complaints_.empty() ? "every call crashes" : complaints_.back().message}}));
      if (!valid) return;
      for (const Draft& variant : variants_of(*valid)) {
        const Case program = variant.to_case();
        if (!begin(program) || !checked.emplace(running_.text.data()).second) continue;
        channel.send(dump(Json{{"case", running_.text.data()},
                               {"verdict", oracle::encode(oracle::check_case(target, program))}}));
      }
    }
  }

 private:
  /// A call that eager rejects. One that gets a new message has passed a test that stopped the others.
  struct Complaint {
    std::string gist;
    std::string message;
    Draft draft;
    int amended = 0;
  };

  bool begin(const Case& program) {
    const std::string text = print_case(program);
    if (text.size() >= running_.text.size() || crashed_.contains(text)) return false;
    *std::ranges::copy(text, running_.text.begin()).out = '\0';
    running_.since = now_seconds();
    return true;
  }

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
      if (!begin(program)) continue;
      const std::string message = oracle::PlainRun(program).error;
      if (message.empty()) return draft;
      const std::string gist = oracle::gist_of(message);
      const auto known = std::ranges::find(complaints_, gist, &Complaint::gist);
      if (known == complaints_.end()) {
        complaints_.push_back({gist, message, std::move(draft)});
      } else if (random_.chance(0.2)) {
        *known = {gist, message, std::move(draft), known->amended};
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
  Running& running_;
  const std::set<std::string>& crashed_;
  std::vector<Complaint> complaints_;
};

void note(Swept& swept, const std::string& text, const oracle::Mismatch& mismatch) {
  const auto is_known = [&](const Swept::Failure& failure) {
    return failure.mismatch.check == mismatch.check;
  };
  if (std::ranges::none_of(swept.failures, is_known)) swept.failures.push_back({text, mismatch});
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

/// Reads the child's messages until it ends or hangs.
void listen(Child& child, const Running& running, Swept& swept) {
  swept.valid_calls = 0;
  while (!child.channel().closed() && now_seconds() - running.since < kSecondsPerCall) {
    const std::optional<std::string> line = child.channel().receive(1);
    if (!line) continue;
    const Json message = Json::parse(*line);
    swept.reason = message.value("reason", "");
    if (!message.contains("verdict")) continue;
    const oracle::Verdict verdict = oracle::decode_verdict(message.value("verdict", ""));
    swept.valid_calls += verdict.status == oracle::Status::Invalid ? 0 : 1;
    if (verdict.status == oracle::Status::Invalid) swept.reason = verdict.reason;
    for (const oracle::Mismatch& mismatch : verdict.mismatches)
      note(swept, message.value("case", ""), mismatch);
  }
}

}  // namespace

Swept sweep_overload(const std::string& op, const oracle::TargetOptions& target, std::uint64_t seed) {
  if (oracle::reaches_outside(op))
    return {.op = op, .is_left_out = true, .reason = "it touches files or the network"};
  Swept swept{op};
  const std::shared_ptr<Running> running = make_shared_with_children<Running>();
  for (std::set<std::string> crashed; crashed.size() < kMostCrashes;) {
    running->since = now_seconds();
    Child child([&](Channel& channel) {
      Search(op, seed, *running, crashed).run(*oracle::make_target(target), channel);
      return 0;
    });
    listen(child, *running, swept);
    if (child.channel().closed() && child.finish(10) == 0) break;
    oracle::Mismatch death = oracle::post_mortem(child, kSecondsPerCall);
    death.message = op + ": " + death.message;
    swept.reason = "the calls that come closest crash or hang";
    // A case that comes twice has been harmed by an earlier one, so the search takes another way.
    if (!crashed.emplace(running->text.data()).second) crashed.insert(std::to_string(++seed));
    note(swept, running->text.data(), death);
  }

  // A bad call can damage the process that later ones run in, so each failure must show in a new one.
  std::erase_if(swept.failures, [&](const Swept::Failure& failure) {
    oracle::TargetOptions hasty = target;
    hasty.timeout = kSecondsPerCall;
    const oracle::Verdict again = oracle::Sandbox(hasty).check(parse_case(failure.text));
    return std::ranges::count(again.mismatches, failure.mismatch.check, &oracle::Mismatch::check) == 0;
  });
  drop_consequences(swept.failures);
  return swept;
}

}  // namespace stridefuzz::fuzzers
