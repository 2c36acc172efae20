#include <unistd.h>

#include <algorithm>

#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/campaign/worker.h"
#include "fuzzers/libfuzzer/hooks.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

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
                                 fmt::format("-max_len={}", worker.slot.current.size() - 1),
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
  const std::unique_ptr<oracle::Target> target = worker.options.make_target(worker.options.target);
  // libFuzzer keeps only what it has run, and on the engine that costs little.
  std::span<const Case> parents = worker.options.parents;
  set_mutator(worker.policy, [&] {
    return parents.empty() ? worker.next_seed() : std::exchange(parents, parents.subspan(1)).data();
  });
  Slot& slot = worker.slot;
  on_input = [&](std::string_view text) {
    if (worker.budget() == 0) {
      finish();
      exit_child(0);  // The driver never returns.
    }
    const Case* program = case_in(text);
    if (program == nullptr) return;
    *std::ranges::copy(text, slot.current.begin()).out = '\0';
    slot.busy_since = now_seconds();
    const oracle::Verdict verdict = oracle::check_case(*target, *program);
    slot.busy_since = 0;
    report_feedback(verdict.feedback);
    worker.record(*program, verdict);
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
