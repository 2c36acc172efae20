#include <unistd.h>

#include <algorithm>

#include "corpus/format/print.h"
#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/campaign/libfuzzer/hooks.h"
#include "fuzzers/campaign/worker.h"
#include "fuzzers/generate/spare_calls.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr int kLongestCase = 65535;

std::function<void(std::string_view)> on_input;

int drive(int argc, char** argv) {
  return LLVMFuzzerRunDriver(&argc, &argv, [](const std::uint8_t* data, std::size_t size) {
    on_input({reinterpret_cast<const char*>(data), size});
    return 0;
  });
}

std::vector<std::string> flags_for(const Worker& worker) {
  // The supervisor deals with crashes, hangs and signals. libFuzzer's seed has 32 bits, and 0 means any.
  // Its entropic schedule and its hit counts take more time than they are worth.
  std::vector<std::string> flags{"stridefuzz",
                                 fmt::format("-seed={}", worker.slot.seed % INT32_MAX + 1),
                                 fmt::format("-max_len={}", kLongestCase),
                                 "-len_control=0",
                                 "-entropic=0",
                                 "-use_counters=0",
                                 "-reload=0",
                                 "-verbosity=0",
                                 "-print_funcs=0",
                                 "-timeout=0",
                                 "-rss_limit_mb=0",
                                 "-detect_leaks=0",
                                 "-report_slow_units=1000000",
                                 "-exact_artifact_path=/dev/null"};
  for (const char* signal : {"segv", "bus", "abrt", "ill", "fpe", "int", "term", "xfsz", "usr1", "usr2"})
    flags.push_back(fmt::format("-handle_{}=0", signal));
  if (!worker.options.corpus.empty()) flags.push_back(std::filesystem::absolute(worker.options.corpus));
  return flags;
}

/// Checks other calls with what `program` has just compiled, up to the first that fails. That one then joins
/// the case which this returns.
std::optional<Case> try_spare_calls(oracle::Target& target, const Case& program, std::string_view text,
                                    oracle::Verdict& verdict) {
  // With gradients or rounding, a call costs nearly as much as another program.
  const bool is_cheap =
      !verdict.features.has(oracle::Feature::Gradients) && !verdict.features.has(oracle::Feature::Inexact);
  Random random(stable_hash(text));
  std::vector<Block> calls = spare_calls_for(random, program, is_cheap ? 3 : random.one_of({0, 1}));
  if (calls.empty()) return std::nullopt;
  const std::size_t end_of_calls = std::min(text.find("\nafter("), text.size());
  Case alone{.dynamic = program.dynamic, .fn = program.fn, .calls = {{}}, .after = program.after};
  for (Block& call : calls) {
    call.is_spare = program.calls.back().is_spare;  // No ordinary call may follow a spare one.
    if (!take_subject(std::string(text).insert(end_of_calls, print_call(call))) ||
        !target.is_compiled_for(call))
      continue;
    alone.calls[0] = std::move(call);
    const std::optional<oracle::Verdict> own = check_spare_call(target, alone, verdict.features);
    if (own && own->failed()) {
      Case longer = program;
      longer.calls.push_back(std::move(alone.calls[0]));
      verdict = oracle::check_case(target, longer);
      return longer;
    }
    if (!own || !own->agreed()) continue;
    verdict.compared.add(own->compared);
    verdict.calls += own->calls;
    verdict.features.add(oracle::Feature::SpareCalls, true);
  }
  return std::nullopt;
}

/// Passes over a case that has killed an earlier worker, and has been counted for that.
void check_in_process(oracle::Target& target, const Case& program, std::string_view text, Worker& worker) {
  oracle::Verdict verdict;
  std::optional<Case> longer;
  {
    const StepScope step(Step::Target);
    if (!take_subject(text)) return;
    worker.slot.is_checking_in_process = true;
    verdict = oracle::check_case(target, program, oracle::Excuse::AfterAFailure);
    if (verdict.agreed() && !worker.options.target.is_gate())
      longer = try_spare_calls(target, program, text, verdict);
    worker.slot.is_checking_in_process = false;
  }
  report_feedback(verdict.feedback);
  worker.record(longer ? *longer : program, verdict);
}

}  // namespace

bool has_libfuzzer() { return true; }

std::optional<int> run_as_merger(int argc, char** argv) {
  if (argc < 2 || !std::string_view(argv[1]).starts_with(kMergerFlag)) return std::nullopt;
  die_with_parent();
  const std::unique_ptr<oracle::Target> target = oracle::make_target({.name = argv[1] + kMergerFlag.size()});
  on_input = [&](std::string_view text) {
    if (const Case* program = case_in(text)) report_feedback(oracle::check_case(*target, *program).feedback);
  };
  return drive(argc, argv);
}

void run_libfuzzer(Worker& worker, const std::function<void()>& finish) {
  const std::unique_ptr<oracle::Target> target = worker.runner().target().start();
  // libFuzzer keeps only what it has run, and on the engine that costs little.
  std::span<const Case> parents = worker.options.parents;
  Policy policy = worker.policy;
  policy.profile.spare_calls = 0;  // They are made as the case is checked.
  set_mutator(std::move(policy), [&] {
    return parents.empty() ? worker.next_seed() : std::exchange(parents, parents.subspan(1)).data();
  });
  on_input = [&](std::string_view text) {
    if (worker.budget() == 0) finish();  // The driver never returns.
    if (const Case* program = case_in(text)) check_in_process(*target, *program, text, worker);
    worker.triage_while_due();
  };

  std::vector<std::string> flags = flags_for(worker);
  std::vector<char*> words;
  words.reserve(flags.size() + 1);
  for (std::string& flag : flags) words.push_back(flag.data());
  words.push_back(nullptr);
  drive(static_cast<int>(flags.size()), words.data());
  throw EnvironmentError("libFuzzer stopped by itself");
}

}  // namespace stridefuzz::fuzzers
