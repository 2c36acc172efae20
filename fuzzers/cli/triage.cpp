#include <algorithm>

#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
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

/// The flags of a hunt that name code, each with its value. A file has its whole path.
std::set<std::pair<std::string, std::string>> code_named_by(const oracle::TargetOptions& target,
                                                            const Path& folder) {
  const std::vector<std::string> words = target.only_what_names_code().arguments();
  std::set<std::pair<std::string, std::string>> named;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    std::string value = words[i + 1];
    const std::size_t start = words[i] == "--target" ? value.find(':') + 1 : 0;
    const bool is_a_file = contains(value, "/") || contains(value, ".py:") || has_extension(value, ".so");
    if (is_a_file && words[i] != "--option")
      value = value.substr(0, start) + fs::absolute(folder / value.substr(start)).lexically_normal().string();
    named.emplace(words[i], value);
  }
  return named;
}

/// A queue may be a stranger's, so the code that it names runs only if the command line names it too.
std::string flags_that_are_missing(const QueueFolder::Hunt& hunt, const oracle::TargetOptions& given) {
  const auto allowed = code_named_by(given, fs::current_path());
  std::string missing;
  for (const auto& [flag, value] : code_named_by(hunt.target, hunt.working_folder)) {
    const bool is_replaced = flag == "--python" && !given.python.empty();
    if (!is_replaced && !allowed.contains({flag, value}))
      missing += fmt::format(" {} {}", flag, shell_word(value));
  }
  return missing;
}

class TriageCommand {
 public:
  explicit TriageCommand(const Flags& flags)
      : flags_(flags),
        deadline_(now_seconds() + flags.seconds.value_or(INFINITY)),
        python_(flags.target(), [] { return Interrupts::count() > 0; }) {}

  void add_hunt(const Path& folder) {
    refuse_links_out_of(folder, {"pending"});
    const oracle::TargetOptions& given = flags_.target();
    for (const Path& queue : QueueFolder::all_in(folder)) {
      const QueueFolder::Hunt hunt = QueueFolder::hunt_of(queue);
      const std::size_t count = QueueFolder::failures_in(queue).size();
      const bool are_both_users =
          !hunt.target.only_what_names_code().name.empty() && !given.only_what_names_code().name.empty();
      if (flags_.names_target && hunt.target.name != given.name && !are_both_users) {
        fmt::print(stderr, "{} failures of {} stay pending, since --target names another.\n", count,
                   hunt.target.name);
      } else if (const std::string missing = flags_that_are_missing(hunt, given); !missing.empty()) {
        errors.push_back(
            fmt::format("{} failures stay pending in {}, since that hunt ran code which the command line "
                        "does not name. If "
                        "you trust it, add{}",
                        count, queue.string(), missing));
      } else {
        finish(queue, hunt, folder);
        continue;
      }
      summary.pending += count;
    }
  }

  void add_program(const Path& path) {
    try {
      if (repro::is_python(path)) return add_python(repro::read_python(path));
      const Case program = repro::read_case(path);
      programs_.push_back(program);
      files_.emplace_back(path, program);
    } catch (const InputError& error) {
      errors.emplace_back(error.what());
    }
  }

  void triage_programs() {
    run_on_programs();
    if (!summary.invalid_codes.contains(format_as(oracle::InvalidCode::Rejected))) return;
    // The target may return a result where eager raises.
    for (const auto& [path, program] : files_) {
      const auto accepted =
          python_.accepted_although_rejected(program, python_.runner().check(program), path);
      if (!accepted) continue;
      --summary.statuses[static_cast<int>(oracle::Status::Invalid)];
      add_python(accepted->program);
    }
    run_on_programs();
  }

  bool has_left_some = false;
  repro::Summary summary;
  std::vector<std::string> errors;
  std::string target;
  Path out;

 private:
  void run_on_programs() {
    fuzzers::CampaignOptions options = flags_.campaign;
    options.seeds = std::exchange(programs_, {});
    options.failures = std::exchange(failures_, {});
    if (!options.seeds.empty() || !options.failures.empty()) run(options, {options.out});
  }

  /// A case reduces further and faster, so it becomes one if that keeps its failure.
  void add_python(const oracle::PythonProgram& program) {
    const oracle::Verdict verdict = python_.check(program).verdict;
    std::optional<repro::Failure> imported;
    if (verdict.failed() && repro::is_a_model(verdict))
      imported = python_.first_wrong_piece({program, verdict.worst()});
    if (verdict.failed() && !imported) imported = python_.as_a_case({program, verdict.worst()});
    if (imported) return programs_.push_back(imported->program);
    summary.record(verdict, nullptr);
    out = flags_.campaign.out;
    if (!verdict.failed()) return;
    const std::string known = repro::known_copy_of(program, flags_.campaign.known);
    if (known.empty()) return failures_.push_back(repro::evidence_of(program, verdict.worst()));
    summary.add(repro::sighting_of({known, {verdict.worst().kind}, known}, verdict.worst()));
  }

  /// As it was hunted, but for the flags that suit it to this machine.
  void finish(const Path& queue, const QueueFolder::Hunt& hunt, const Path& folder) {
    const oracle::TargetOptions& given = flags_.target();
    fuzzers::CampaignOptions options = flags_.campaign;
    options.target = hunt.target;
    // The command line has the same code, named from this folder.
    const oracle::TargetOptions code = hunt.target.only_what_names_code();
    if (!code.name.empty()) options.target.name = given.name;
    if (!code.pass.empty()) options.target.pass = given.pass;
    if (!code.baseline_python.empty()) options.target.baseline_python = given.baseline_python;
    options.target.libraries = given.libraries;
    options.target.python = given.python;
    const std::shared_ptr<void> python = add_self_descriptions(options.target);
    if (given.timeout > 0) options.target.timeout = given.timeout;
    if (given.megabytes != oracle::TargetOptions().megabytes) options.target.megabytes = given.megabytes;
    if (options.known.empty()) {
      std::ranges::copy_if(hunt.known, std::back_inserter(options.known),
                           [](const Path& known) { return repro::is_builtin(known) || fs::exists(known); });
    }
    if (!flags_.names_out) options.out = folder;
    options.queue = queue;
    run(options, {folder, options.out});
  }

  /// What is in `findings/` of the `earlier` folders is known.
  void run(fuzzers::CampaignOptions options, const std::set<Path>& earlier) {
    const TemporaryFolder scratch;
    options.generates = false;
    options.is_thorough = true;
    options.target.hunting = true;
    options.causes = scratch.path() / "causes";
    options.on_progress = std::ref(progress_);
    const std::shared_ptr<void> shared = oracle::describe(options.target).share();
    for (const Path& folder : earlier) {
      if (fs::exists(folder / "findings"))
        repro::learn_known_causes(options.target, {folder / "findings"}, options.causes);
    }
    options.seconds = deadline_ - now_seconds();
    const repro::Summary done = fuzzers::run_campaign(options);
    summary.merge(done);
    has_left_some |= done.pending > 0;
    target = options.target.name;
    out = options.out;
  }

  const Flags& flags_;
  double deadline_;
  Progress progress_;
  repro::Programs python_;
  std::vector<Case> programs_;
  std::vector<std::pair<Path, Case>> files_;
  std::vector<repro::Evidence> failures_;
};

}  // namespace

int triage(const Flags& flags) {
  oracle::describe(flags.target());
  std::optional<TriageCommand> command(flags);
  std::vector<Path> files;
  const Interrupts interrupts;
  try {
    for (const Path& path : flags.paths)
      is_a_hunts_folder(path) ? command->add_hunt(path) : files.push_back(path);
    const auto withhold = [&](const std::string& message) { command->errors.push_back(message); };
    for (const Path& program : repro::programs_in(files, withhold)) command->add_program(program);
    command->triage_programs();
  } catch (const Cancelled&) {
    fmt::print(stderr, "It was stopped before all had been checked.\n");
  }
  const bool is_unfinished = command->has_left_some || Interrupts::count() > 0;
  const repro::Summary summary = command->summary;
  const std::vector<std::string> errors = command->errors;
  const Json more{{"target", command->target.empty() ? flags.target().name : command->target},
                  {"errors", errors}};
  const Path out = command->out.empty() ? flags.paths.front() : command->out;
  command.reset();  // Its progress ends, and its Python's time is counted.

  for (const std::string& error : errors) fmt::print(stderr, "stridefuzz: {}\n", error);
  if (files.empty() && summary.cases() == 0 && summary.pending == 0 && !is_unfinished)
    fmt::print(stderr, "Nothing is pending.\n");
  print_summary(flags, summary, out, more);
  if (!errors.empty()) return 2;
  if (!summary.has_news() &&
      (is_unfinished || (summary.count(oracle::Status::Inconclusive) > 0 && !files.empty())))
    return kInconclusive;
  if (!files.empty() && summary.checked() == 0)
    throw InputError("nothing was checked: there is no case or program there that the target takes");
  return summary.has_news() ? 1 : 0;
}

}  // namespace stridefuzz::cli
