#include "fuzzers/campaign/replay.h"

#include "repro/translate/load.h"
#include "repro/triage/programs.h"
#include "repro/triage/triage.h"
#include "support/console.h"

namespace stridefuzz::fuzzers {
namespace {

using oracle::Verdict;

class Replayer {
 public:
  Replayer(const oracle::TargetOptions& target, std::vector<Path> known,
           std::function<void(const Replayed&)> on_file, const Varying& varying)
      : target_(target),
        known_(std::move(known)),
        on_file_(std::move(on_file)),
        varying_(varying),
        programs_(target) {
    for (const Path& folder : known_) repro::check_known(folder);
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
    enqueue(path, *program);
    if (varying_.count == 0) return;
    flush();
    vary({oracle::print_python(*program, oracle::device_in_python(target_)), path});
  }

  void add_error(const std::string& message) { replay_.errors.push_back(message); }

  Replay finish() && {
    flush();
    return std::move(replay_);
  }

 private:
  oracle::Runner& runner() { return programs_.runner(); }

  void enqueue(const Path& path, Case program) {
    paths_.push_back(path);
    batch_.push_back(std::move(program));
    if (batch_.size() >= runner().target().batch_size) flush();
  }

  void flush() {
    if (batch_.empty()) return;
    const std::vector<Verdict> verdicts = runner().check(batch_);
    for (std::size_t i = 0; i < batch_.size(); ++i) {
      if (const auto accepted = programs_.accepted_although_rejected(batch_[i], verdicts[i], paths_[i])) {
        check(accepted->program);
      } else {
        record({paths_[i], verdicts[i]}, &batch_[i]);
      }
    }
    paths_.clear();
    batch_.clear();
  }

  void add_python(const Path& path) {
    flush();
    // What goes wrong in these two is not this file's fault.
    runner();
    python_ = oracle::ForkServer::of(target_.python, oracle::device_in_python(target_));
    try {
      const oracle::PythonProgram program = repro::read_python(path);
      check(program);
      vary(program);
    } catch (const InputError& error) {
      replay_.errors.emplace_back(error.what());
    }
  }

  void check(const oracle::PythonProgram& program) {
    const auto [verdict, imported] = programs_.check(program);
    Replayed file{.path = program.file, .verdict = verdict, .variation = program.variation};
    if (verdict.failed() && !known_.empty() && !imported)
      file.known_as = known_cause_of(repro::ProgramFailure{program, verdict.worst()});
    if (verdict.failed() && file.known_as.empty() && repro::is_a_model(verdict))
      file.divergence = programs_.divergence_of({program, verdict.worst()});
    record(std::move(file), imported ? &*imported : nullptr);
  }

  /// What has just been recorded. If that fails as it is, so would all its variations.
  void vary(const oracle::PythonProgram& program) {
    if (varying_.count == 0 || !replay_.files.back().verdict.agreed()) return;
    for (const oracle::PythonProgram& varied : programs_.variations(program, varying_.count, varying_.seed)) {
      const console::Announcement announcement("varying");
      try {
        check(varied);
      } catch (const InputError& error) {  // Its arguments cannot be made.
        record({.path = varied.file,
                .verdict = Verdict::invalid(oracle::InvalidCode::Rejected, error.what()),
                .variation = varied.variation},
               nullptr);
      }
    }
  }

  /// A known program explains itself.
  std::string known_cause_of(const repro::ProgramFailure& failure) {
    if (std::string copy = repro::known_copy_of(failure.program, known_); !copy.empty()) return copy;
    const std::optional<repro::Failure> imported = programs_.as_a_case(failure);
    return known_cause_of(imported ? repro::evidence_of(*imported)
                                   : repro::evidence_of(failure.program, failure.mismatch));
  }

  std::string known_cause_of(const repro::Evidence& failure) {
    const Path causes = scratch_.path() / "causes";
    if (!std::exchange(has_learned_, true)) repro::learn_known_causes(target_, known_, causes);
    return repro::triage_apart(target_, causes,
                               [&](repro::Triage& triage) { return triage.known_cause_of(failure); });
  }

  void record(Replayed replayed, const Case* program) {
    Replayed& file = replay_.files.emplace_back(std::move(replayed));
    const Path& path = file.path;
    const Verdict& verdict = file.verdict;
    replay_.summary.record(verdict, program != nullptr ? &program->fn : nullptr);
    if (verdict.failed()) {
      if (!known_.empty() && program != nullptr)
        file.known_as = known_cause_of(repro::evidence_of({*program, verdict.worst()}));
      replay_.summary.add(
          {.id = path,
           .status = file.known_as.empty() ? repro::Finding::Status::New : repro::Finding::Status::Known,
           .kind = verdict.worst().kind,
           .title = repro::title_of(verdict.worst(), {.file = path}, target_),
           .message = verdict.worst().message,
           .statements = program != nullptr ? program->fn.statements.size()
                                            : repro::lines_of_code(repro::read_python(path)),
           .is_python = program == nullptr,
           .case_file = path,
           .python_file = repro::is_python(path) ? path : "",
           .module = file.divergence.module,
           .operation = file.divergence.operation});
    }
    if (on_file_) on_file_(file);
  }

  const oracle::TargetOptions& target_;
  std::vector<Path> known_;
  std::function<void(const Replayed&)> on_file_;
  Varying varying_;
  std::shared_ptr<oracle::ForkServer> python_;
  repro::Programs programs_;
  TemporaryFolder scratch_;
  bool has_learned_ = false;
  std::vector<Path> paths_;
  std::vector<Case> batch_;
  Replay replay_;
};

}  // namespace

Replay replay(const std::vector<Path>& paths, const oracle::TargetOptions& target,
              const std::vector<Path>& known, const std::function<void(const Replayed&)>& on_file,
              const Varying& varying) {
  Replayer replayer(target, known, on_file, varying);
  for (const Path& path : repro::programs_in(paths, std::bind_front(&Replayer::add_error, &replayer))) {
    const console::Announcement announcement("checking " + path.filename().string());
    replayer.add(path);
  }
  return std::move(replayer).finish();
}

}  // namespace stridefuzz::fuzzers
