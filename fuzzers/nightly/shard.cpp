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
    if (!wanted.is_python) cases.push_back(parse_case(wanted.text));
    // Its own folder is not the state's, from which it would import.
    const oracle::PythonProgram python{wanted.text, scratch_.path() / "reduced.py"};
    const auto check_on = [&](oracle::Runner& one) {
      return wanted.is_python ? one.check(python) : one.check(cases).back();
    };
    oracle::Verdict verdict = wanted.earlier.empty() ? check_on(runner) : oracle::Verdict();
    if (!wanted.earlier.empty() || wanted.failed_before == (verdict.failed() ? 0 : 1)) {
      oracle::Runner fresh(wanted.target);
      verdict = check_on(fresh);
    }
    summary.record(verdict, wanted.is_python ? nullptr : &cases.back().fn);
    if (!verdict.failed()) return {verdict.status, verdict.agreed()};
    repro::Evidence evidence = wanted.is_python ? repro::evidence_of(python, verdict.worst())
                                                : repro::evidence_of({cases.back(), verdict.worst()});
    wanted.is_reduced ? triage_.sign(evidence) : triage_.reduce_and_sign(evidence);
    return {verdict.status, false, evidence.signature, evidence.upstream};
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
                          .is_thorough = true,
                          .out = scratch.path(),
                          .queue = shard.queue,
                          .corpus = shard.corpus,
                          .causes = scratch.path() / "causes",
                          .reached = shard.reached,
                          .covered = shard.covered};
  options.target.hunting = true;
  if (oracle::describe(shard.target).profile.starts_from_seeds && !shard.filter.is_narrowed())
    options.seeds = repro::project_cases("seeds/");
  repro::Causes causes(options.causes);
  for (const repro::Cause& cause : shard.known) causes.add(cause);
  if (shard.excuses_builtin_bugs) causes.excuse_builtin_bugs();

  std::set<std::pair<std::string, repro::Finding::Status>> told;
  const auto tell = [&](const repro::Summary& summary) {
    for (const repro::Finding& finding : summary.findings) {
      if (finding.status == repro::Finding::Status::Known || finding.title.empty() ||
          !told.emplace(finding.id, finding.status).second)
        continue;
      const auto cause = std::ranges::find(causes.all(), finding.id, &repro::Cause::id);
      const bool is_flaky = cause == causes.all().end();
      listener.on_found({finding, is_flaky ? repro::Signature() : cause->signature,
                         read_folder(Path(finding.case_file).parent_path())});
    }
  };
  options.on_progress = [&](const repro::Summary& summary, double seconds) {
    tell(summary);
    if (listener.on_progress) listener.on_progress(summary, seconds);
  };
  result.summary = run_campaign(options);
  tell(result.summary);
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
