#include <algorithm>

#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "oracle/python/library.h"
#include "repro/translate/load.h"
#include "repro/triage/programs.h"
#include "repro/triage/queue.h"
#include "repro/triage/triage.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::cli {
namespace {

namespace fs = std::filesystem;
using repro::QueueFolder;

/// The --out of a hunt, or the --state of a night. A hunt that found nothing leaves it empty.
bool is_a_hunts_folder(const Path& path) {
  return fs::is_directory(path) && (fs::is_empty(path) || fs::is_directory(path / "pending") ||
                                    fs::is_directory(path / "findings") || fs::is_directory(path / "flaky"));
}

/// Has the process work in another folder while it lives, if there is such a folder.
class WorkingIn {
 public:
  explicit WorkingIn(const Path& folder) { fs::current_path(folder, ignored_); }
  ~WorkingIn() { fs::current_path(before_, ignored_); }
  WorkingIn(const WorkingIn&) = delete;
  WorkingIn& operator=(const WorkingIn&) = delete;

 private:
  Path before_ = fs::current_path();
  std::error_code ignored_;
};

class TriageCommand {
 public:
  explicit TriageCommand(const Flags& flags) : flags_(flags), python_(flags.target()) {}

  void add_hunt(const Path& folder) {
    for (const Path& queue : QueueFolder::all_in(folder)) {
      const QueueFolder::Hunt hunt = QueueFolder::hunt_of(queue);
      if (!flags_.names_target || hunt.target.name == flags_.target().name) {
        finish(queue, hunt, folder);
        continue;
      }
      const std::size_t count = QueueFolder::failures_in(queue).size();
      fmt::print(stderr, "{} failures of {} stay pending, since --target names another.\n", count,
                 hunt.target.name);
      summary.pending += count;
    }
  }

  void add_program(const Path& path) {
    try {
      repro::is_python(path) ? add_python(repro::read_python(path))
                             : programs_.push_back(repro::read_case(path));
    } catch (const InputError& error) {
      errors.emplace_back(error.what());
    }
  }

  void triage_programs() {
    if (programs_.empty()) return;
    fuzzers::CampaignOptions options = flags_.campaign;
    options.seeds = std::move(programs_);
    run(options, {options.out});
  }

  repro::Summary summary;
  std::vector<std::string> errors;
  std::string target;
  Path out;

 private:
  /// Only a case can be grouped with others, so it becomes one if that keeps its failure.
  void add_python(const oracle::PythonProgram& program) {
    const oracle::Verdict verdict = python_.check(program).verdict;
    const std::optional<repro::Failure> imported =
        verdict.failed() ? python_.as_a_case({program, verdict.worst()}) : std::nullopt;
    if (imported) return programs_.push_back(imported->program);
    summary.record(verdict, nullptr);
    out = flags_.campaign.out;
    if (!verdict.failed()) return;
    const oracle::Mismatch& mismatch = verdict.worst();
    const std::string known = repro::known_copy_of(program, flags_.campaign.known);
    summary.add(
        known.empty()
            ? python_.write_finding({program, mismatch}, out, kSecondsToReduceAProgram)
            : repro::sighting_of({.cause = known, .symptom = {mismatch.kind}, .known_as = known}, mismatch));
  }

  /// As it was hunted, but for the flags that suit it to this machine.
  void finish(const Path& queue, const QueueFolder::Hunt& hunt, const Path& folder) {
    const oracle::TargetOptions& given = flags_.target();
    fuzzers::CampaignOptions options = flags_.campaign;
    options.target = hunt.target;
    if (!given.python.empty()) options.target.python = given.python;
    if (given.timeout > 0) options.target.timeout = given.timeout;
    if (given.megabytes != oracle::TargetOptions().megabytes) options.target.megabytes = given.megabytes;
    if (options.known.empty()) {
      std::ranges::copy_if(hunt.known, std::back_inserter(options.known),
                           [](const Path& known) { return repro::is_builtin(known) || fs::exists(known); });
    }
    if (!flags_.names_out) options.out = folder;
    options.queue = queue;

    // The target's files are named from where the hunt ran.
    Path hunts_out = folder;
    if (hunt.working_folder != fs::current_path()) {
      for (Path* path : {&options.out, &options.queue, &hunts_out}) *path = fs::absolute(*path);
      for (Path& known : options.known) known = repro::is_builtin(known) ? known : fs::absolute(known);
      if (contains(given.python, "/")) options.target.python = fs::absolute(given.python);
    }
    const WorkingIn there(hunt.working_folder);
    for (const std::string& library : options.target.libraries)
      oracle::load_library(library, options.target.python);
    run(options, {hunts_out, options.out});
  }

  /// What is in `findings/` of the `earlier` folders is known.
  void run(fuzzers::CampaignOptions options, const std::set<Path>& earlier) {
    const TemporaryFolder scratch;
    options.generates = false;
    options.keeps_earlier_findings = true;
    options.target.hunting = true;
    options.causes = scratch.path() / "causes";
    options.on_progress = std::ref(progress_);
    const std::shared_ptr<void> shared = oracle::describe(options.target).share();
    for (const Path& folder : earlier) {
      if (fs::exists(folder / "findings"))
        repro::learn_known_causes(options.target, {folder / "findings"}, options.causes);
    }
    summary.merge(fuzzers::run_campaign(options));
    target = options.target.name;
    out = options.out;
  }

  const Flags& flags_;
  Progress progress_;
  repro::Programs python_;
  std::vector<Case> programs_;
};

}  // namespace

int triage(const Flags& flags) {
  oracle::describe(flags.target());
  std::optional<TriageCommand> command(flags);
  bool has_programs = false;
  for (const Path& path : flags.paths) {
    if (is_a_hunts_folder(path)) {
      command->add_hunt(path);
      continue;
    }
    has_programs = true;
    for (const Path& program : repro::programs_in({path})) command->add_program(program);
  }
  command->triage_programs();
  const repro::Summary summary = command->summary;
  const std::vector<std::string> errors = command->errors;
  const Json more{{"target", command->target.empty() ? flags.target().name : command->target},
                  {"errors", errors}};
  const Path out = command->out.empty() ? flags.paths.front() : command->out;
  command.reset();  // Its progress ends, and its Python's time is counted.

  for (const std::string& error : errors) fmt::print(stderr, "stridefuzz: {}\n", error);
  if (!has_programs && summary.cases() == 0 && summary.pending == 0)
    fmt::print(stderr, "Nothing is pending.\n");
  print_summary(flags, summary, out, more);
  if (!errors.empty()) return 2;
  if (has_programs && summary.checked() == 0)
    throw InputError("nothing was checked: there is no case or program there that the target takes");
  return summary.has_news() ? 1 : 0;
}

}  // namespace stridefuzz::cli
