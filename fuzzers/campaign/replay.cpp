#include "fuzzers/campaign/replay.h"

#include "repro/translate/load.h"
#include "repro/triage/triage.h"
#include "support/console.h"

namespace stridefuzz::fuzzers {
namespace {

using oracle::Status;
using oracle::Verdict;

class Replayer {
 public:
  Replayer(const oracle::TargetOptions& target, Path known, std::function<void(const Replayed&)> on_file)
      : target_(target), known_(std::move(known)), on_file_(std::move(on_file)), importer_(target) {
    if (!known_.empty() && !std::filesystem::exists(known_))
      throw InputError("--known: there is no folder {}", known_.string());
    // Python takes long to start, and there may be nothing to check.
    if (!oracle::describe(target).runs_in_python) runner();
  }

  void add(const Path& path) {
    if (repro::is_python(path)) return add_python(path);
    std::optional<Case> program;
    try {
      program = repro::read_case(path);
    } catch (const InputError& error) {
      replay_.errors.emplace_back(error.what());
      return;
    }
    enqueue(path, std::move(*program));
  }

  Replay finish() && {
    flush();
    return std::move(replay_);
  }

 private:
  oracle::Runner& runner() { return runner_ ? *runner_ : runner_.emplace(target_); }

  void enqueue(const Path& path, Case program) {
    paths_.push_back(path);
    batch_.push_back(std::move(program));
    if (batch_.size() >= runner().target().batch_size) flush();
  }

  void flush() {
    if (batch_.empty()) return;
    const std::vector<Verdict> verdicts = runner().check(batch_);
    for (std::size_t i = 0; i < batch_.size(); ++i) record(paths_[i], verdicts[i], &batch_[i]);
    paths_.clear();
    batch_.clear();
  }

  /// Empty for a program that does not import, if the target can do without.
  std::optional<repro::Import> try_to_import(const oracle::PythonProgram& source) {
    try {
      return importer_.import(source);
    } catch (const repro::RejectedByEager&) {
      throw;
    } catch (const Refusal&) {
      if (!runner().target().takes_python_programs) throw;
      return std::nullopt;
    }
  }

  void add_python(const Path& path) {
    // What goes wrong in these two is not this file's fault.
    const bool is_taken_as_it_is = runner().target().takes_python_programs;
    importer_.start();
    try {
      const oracle::PythonProgram source = repro::read_python(path);
      std::optional<repro::Import> imported = try_to_import(source);
      if (imported && !imported->invalid.empty())
        return record(path, Verdict::invalid(imported->flaw, imported->invalid), nullptr);
      if (!is_taken_as_it_is) return enqueue(path, std::move(imported->program));
      const Case* program = imported ? &imported->program : nullptr;
      record(path, runner().check(source, program), program);
    } catch (const repro::RejectedByEager& rejection) {
      record(path, Verdict::invalid(oracle::Flaw::Rejected, rejection.what()), nullptr);
    } catch (const Refusal& refusal) {
      record(path, {.status = Status::Refused, .reason = refusal.what()}, nullptr);
    } catch (const InputError& error) {
      replay_.errors.emplace_back(error.what());
    }
  }

  std::string known_cause_of(const repro::Failure& failure) {
    const Path causes = scratch_.path() / "causes";
    if (!std::exchange(has_learned_, true)) repro::learn_known_causes(target_, known_, causes);
    return repro::triage_apart(target_, causes,
                               [&](repro::Triage& triage) { return triage.known_cause_of(failure); });
  }

  void record(const Path& path, const Verdict& verdict, const Case* program) {
    replay_.summary.record(verdict, program != nullptr ? &program->fn : nullptr);
    Replayed& file = replay_.files.emplace_back(path, verdict);
    if (verdict.failed()) {
      if (!known_.empty() && program != nullptr) file.known_as = known_cause_of({*program, verdict.worst()});
      replay_.summary.add(
          {.id = path,
           .status = file.known_as.empty() ? repro::Finding::Status::New : repro::Finding::Status::Known,
           .kind = verdict.worst().kind,
           .title = verdict.worst().message,
           .message = verdict.worst().message,
           .statements = program != nullptr ? program->fn.statements.size() : 0,
           .case_file = path,
           .python_file = repro::is_python(path) ? path : ""});
    }
    if (on_file_) on_file_(file);
  }

  const oracle::TargetOptions& target_;
  Path known_;
  std::function<void(const Replayed&)> on_file_;
  repro::Importer importer_;
  std::optional<oracle::Runner> runner_;
  TemporaryFolder scratch_;
  bool has_learned_ = false;
  std::vector<Path> paths_;
  std::vector<Case> batch_;
  Replay replay_;
};

}  // namespace

Replay replay(const std::vector<Path>& paths, const oracle::TargetOptions& target, const Path& known,
              const std::function<void(const Replayed&)>& on_file) {
  Replayer replayer(target, known, on_file);
  for (const Path& path : repro::programs_in(paths)) {
    const console::Announcement announcement("checking " + path.filename().string());
    replayer.add(path);
  }
  return std::move(replayer).finish();
}

}  // namespace stridefuzz::fuzzers
