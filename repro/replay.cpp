#include "repro/replay.h"

#include "repro/import.h"
#include "repro/load.h"
#include "repro/triage.h"

namespace stridefuzz::repro {
namespace {

using oracle::Status;
using oracle::Verdict;

class Replayer {
 public:
  Replayer(const oracle::TargetOptions& target, Path known, std::function<void(const Replayed&)> on_file)
      : target_(target),
        known_(std::move(known)),
        on_file_(std::move(on_file)),
        importer_(importer_for(target)) {
    if (!known_.empty() && !std::filesystem::exists(known_))
      throw InputError("--known: there is no folder {}", known_.string());
    if (!target.is_torch()) sandbox();
  }

  void add(const Path& path) {
    std::optional<Case> program;
    try {
      if (!is_python(path)) program = read_case(path);
    } catch (const InputError& error) {
      replay_.errors.emplace_back(error.what());
      return;
    }
    if (!program) return add_python(path);
    enqueue(path, std::move(*program));
  }

  Replay finish() && {
    flush();
    return std::move(replay_);
  }

 private:
  oracle::Sandbox& sandbox() { return sandbox_ ? *sandbox_ : sandbox_.emplace(target_); }

  void enqueue(const Path& path, Case program) {
    paths_.push_back(path);
    batch_.push_back(std::move(program));
    if (batch_.size() >= target_.batch_size()) flush();
  }

  void flush() {
    if (batch_.empty()) return;
    const std::vector<Verdict> verdicts = sandbox().check(batch_);
    for (std::size_t i = 0; i < batch_.size(); ++i) record(paths_[i], verdicts[i], &batch_[i]);
    paths_.clear();
    batch_.clear();
  }

  void add_python(const Path& path) {
    if (target_.is_torch() && !target_.is_gate() && !torch_) torch_.emplace(target_);
    oracle::PythonWorker& worker = torch_ ? torch_->worker() : importer_;
    worker.start();
    try {
      const oracle::PythonProgram source = read_python(path);
      std::optional<Import> imported;
      try {
        imported = import_program(source, worker);
      } catch (const RejectedByEager& rejection) {
        return record(path, {.status = Status::Invalid, .reason = rejection.what()}, nullptr);
      } catch (const Refusal&) {
        if (!torch_) throw;
      }
      if (!imported) return record(path, torch_.value().judge(source, nullptr, nullptr), nullptr);
      if (!imported->reference.invalid.empty())
        return record(path, {.status = Status::Invalid, .reason = imported->reference.invalid}, nullptr);
      if (!torch_) return enqueue(path, std::move(imported->program));
      Verdict verdict = torch_->judge(source, &imported->reference, nullptr);
      verdict.features = imported->reference.features;
      record(path, verdict, &imported->program);
    } catch (const Refusal& refusal) {
      record(path, {.status = Status::Refused, .reason = refusal.what()}, nullptr);
    } catch (const InputError& error) {
      replay_.errors.emplace_back(error.what());
    }
  }

  std::string known_cause_of(const Failure& failure) {
    if (!triage_) triage_.emplace(sandbox(), causes_).learn_known(known_);
    return triage_.value().diagnose(failure).pattern.known_as;
  }

  void record(const Path& path, const Verdict& verdict, const Case* program) {
    replay_.summary.record(verdict, program != nullptr ? &program->fn : nullptr);
    Replayed& file = replay_.files.emplace_back(path, verdict);
    if (verdict.failed()) {
      if (!known_.empty() && program != nullptr) file.known_as = known_cause_of({*program, verdict.worst()});
      replay_.summary.add(
          {.id = path,
           .standing = file.known_as.empty() ? Finding::Standing::New : Finding::Standing::Known,
           .kind = verdict.worst().kind,
           .title = verdict.worst().message,
           .message = verdict.worst().message,
           .statements = program != nullptr ? program->fn.statements.size() : 0,
           .case_file = path,
           .python_file = is_python(path) ? path : ""});
    }
    if (on_file_) on_file_(file);
  }

  const oracle::TargetOptions& target_;
  Path known_;
  std::function<void(const Replayed&)> on_file_;
  oracle::PythonWorker importer_;
  std::optional<oracle::TorchTarget> torch_;
  std::optional<oracle::Sandbox> sandbox_;
  TemporaryFolder scratch_;
  Causes causes_{scratch_.path() / "causes"};
  std::optional<Triage> triage_;
  std::vector<Path> paths_;
  std::vector<Case> batch_;
  Replay replay_;
};

}  // namespace

Replay replay(const std::vector<Path>& paths, const oracle::TargetOptions& target, const Path& known,
              const std::function<void(const Replayed&)>& on_file) {
  Replayer replayer(target, known, on_file);
  for (const Path& path : programs_in(paths)) replayer.add(path);
  return std::move(replayer).finish();
}

}  // namespace stridefuzz::repro
