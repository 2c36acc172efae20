#include "fuzzers/nightly/shard.h"

#include <fcntl.h>
#include <unistd.h>
#include <cstdlib>
#include <set>
#include "corpus/format/parse.h"
#include "fuzzers/campaign/campaign.h"
#include "oracle/client/library.h"
#include "oracle/runner/runner.h"
#include "repro/translate/project_corpus.h"
#include "repro/triage/triage.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

/// Replays on one target, with one set of flags.
class Replayer {
 public:
  explicit Replayer(const oracle::TargetOptions& target)
      : runner(target), causes_(scratch_.path() / "causes"), triage_(runner, causes_) {}

  ShardResult::Replayed replay(const Shard::Replay& wanted, repro::Summary& summary) {
    std::vector<Case> cases;
    for (const std::string& one : wanted.earlier) cases.push_back(parse_case(one));
    const Case& program = cases.emplace_back(parse_case(wanted.text));
    oracle::Verdict verdict = runner.check(program);
    if (!wanted.earlier.empty() || wanted.failed_before == (verdict.failed() ? 0 : 1))
      verdict = oracle::Runner(wanted.target).check(cases).back();
    summary.record(verdict, &program.fn);
    ShardResult::Replayed replayed{verdict.status, verdict.agreed()};
    if (!verdict.failed()) return replayed;
    replayed.symptom = triage_.symptom({program, verdict.worst()});
    if (const auto match =
            wanted.wants_builtin_title ? triage_.builtin_bug_with(replayed.symptom) : std::nullopt)
      replayed.builtin_title = match->bug->title;
    return replayed;
  }

  oracle::Runner runner;

 private:
  TemporaryFolder scratch_;
  repro::Causes causes_;
  repro::Triage triage_;
};

void replay(const Shard& shard, ShardResult& result) {
  const console::Announcement announcement("replaying earlier findings");
  Replayer tonights(shard.target);
  result.about = tonights.runner.about();
  for (const Shard::Replay& wanted : shard.replays) {
    if (Interrupts::count() > 0) return;
    try {
      result.replayed.push_back(wanted.target.flags() == shard.target.flags()
                                    ? tonights.replay(wanted, result.summary)
                                    : Replayer(wanted.target).replay(wanted, result.summary));
    } catch (const InputError& error) {  // As for an option that this PyTorch no longer has.
      console::explain("A finding is not replayed: {}", error.what());
      result.replayed.emplace_back();
    }
  }
}

void fuzz(const Shard& shard, const ShardListener& listener, ShardResult& result) {
  const TemporaryFolder scratch;
  CampaignOptions options{.target = shard.target,
                          .filter = shard.filter,
                          .seconds = shard.seconds,
                          .runs = shard.runs,
                          .seed = shard.seed,
                          .jobs = shard.jobs,
                          .out = scratch.path(),
                          .queue = shard.queue,
                          .corpus = shard.corpus,
                          .causes = scratch.path() / "causes",
                          .reached = shard.reached};
  options.target.hunting = true;
  if (oracle::describe(shard.target).intake.starts_from_seeds && !shard.filter.is_narrowed())
    options.seeds = repro::project_cases("seeds/");
  repro::Causes causes(options.causes);
  for (const repro::Pattern& pattern : shard.known) causes.add(pattern);
  if (shard.excuses_builtin_bugs) causes.excuse_builtin_bugs();

  std::set<std::pair<std::string, repro::Finding::Status>> told;
  const auto tell = [&](const repro::Summary& summary) {
    for (const repro::Finding& finding : summary.findings) {
      if (finding.status == repro::Finding::Status::Known || finding.title.empty() ||
          !told.emplace(finding.id, finding.status).second)
        continue;
      const auto pattern = std::ranges::find(causes.patterns(), finding.id, &repro::Pattern::cause);
      const bool is_flaky = pattern == causes.patterns().end();
      listener.on_found({finding, is_flaky ? repro::Symptom{} : pattern->symptom,
                         read_folder(Path(finding.case_file).parent_path())});
    }
  };
  options.on_progress = [&](const repro::Summary& summary, double seconds) {
    tell(summary);
    if (listener.on_progress) listener.on_progress(summary, seconds);
  };
  result.summary = run_campaign(options);
  tell(result.summary);
  result.patterns = causes.patterns();
}

}  // namespace

ShardResult run_shard(const Shard& shard, const ShardListener& listener) {
  ShardResult result;
  try {
    for (const std::string& library : shard.target.libraries)
      oracle::load_library(library, shard.target.python);
    shard.seconds > 0 || shard.runs > 0 ? fuzz(shard, listener, result) : replay(shard, result);
  } catch (const std::exception& error) {
    result.ending = dynamic_cast<const InputError*>(&error) != nullptr ? ShardResult::Ending::BadUsage
                                                                       : ShardResult::Ending::Failed;
    result.error = error.what();
  }
  return result;
}

void keep_temporary_files_in(const Path& folder) {
  Path name = std::filesystem::absolute(folder);
  // Inductor splits its compiler's command line as a shell would, so such a folder gets a plainer name.
  if (shell_word(name.string()) != name.string()) {
    const int parent = open(name.parent_path().c_str(), O_PATH | O_CLOEXEC);
    if (parent >= 0) name = Path(fmt::format("/proc/{}/fd/{}", getpid(), parent)) / name.filename();
  }
  setenv("TMPDIR", name.c_str(), 1);
  setenv("TORCHINDUCTOR_CACHE_DIR", (name / "inductor").c_str(), 1);
}

}  // namespace stridefuzz::fuzzers
