#include <algorithm>
#include <set>

#include "corpus/format/print.h"
#include "fuzzers/campaign/replay.h"
#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "repro/translate/load.h"
#include "repro/triage/triage.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::cli {
namespace {

std::string describe(const fuzzers::Replayed& file) {
  const oracle::Verdict& verdict = file.verdict;
  std::string text = fmt::format("{}: {}", file.path.string(), verdict.status);
  for (const std::string& what : std::set(verdict.unchecked.begin(), verdict.unchecked.end())) {
    if (verdict.status == oracle::Status::Agreed) text += "; not checked: " + what;
  }
  if (!verdict.failed()) return text + (verdict.reason.empty() ? "" : ": " + verdict.reason) + "\n";
  text += file.known_as.empty() ? "\n" : ", as is known from " + file.known_as + "\n";
  for (const oracle::Mismatch& mismatch : verdict.mismatches)
    text += fmt::format("  {}: {}\n", mismatch.check, mismatch.message);
  return text;
}

/// No other target could show what a sweep found.
bool is_from_a_sweep(const Path& path) {
  try {
    const std::vector<Path> files = repro::programs_in({path});
    return !files.empty() && std::ranges::all_of(files, [](const Path& file) {
      return repro::is_python(file) ||
             contains(read_file(file), fmt::format("\n# {}: ", oracle::kTargetForSweeps));
    }) && !std::ranges::all_of(files, repro::is_python);
  } catch (const InputError&) {
    return false;  // The replay will say what is wrong.
  }
}

/// A finding that fails in another way than it was found says nothing about the commit.
int status_for_bisect(const fuzzers::Replay& result) {
  if (!result.errors.empty() || result.files.empty()) return kBisectAbort;
  bool is_untestable = false;
  for (const auto& [path, verdict, known_as] : result.files) {
    const Path description = Path(path).replace_filename("finding.json");
    const auto is_as_found = [&](const oracle::Mismatch& mismatch) {
      return !exists(description) ||
             Json::parse(read_file(description)).at("kind") == format_as(mismatch.kind);
    };
    if (known_as.empty() && std::ranges::any_of(verdict.mismatches, is_as_found)) return 1;
    is_untestable = is_untestable || verdict.status != oracle::Status::Agreed;
  }
  return is_untestable ? kBisectSkip : 0;
}

Json to_json(const fuzzers::Replayed& file) {
  Json mismatches = Json::array();
  for (const oracle::Mismatch& mismatch : file.verdict.mismatches) {
    mismatches.push_back(
        {{"kind", format_as(mismatch.kind)}, {"check", mismatch.check}, {"message", mismatch.message}});
  }
  return {{"path", file.path.string()},
          {"status", format_as(file.verdict.status)},
          {"reason", file.verdict.reason},
          {"code", format_as(file.verdict.flaw)},
          {"calls", file.verdict.calls},
          {"unchecked", std::set(file.verdict.unchecked.begin(), file.verdict.unchecked.end())},
          {"mismatches", mismatches}};
}

}  // namespace

int replay(const Flags& given) {
  Flags flags = given;
  if (!flags.names_target && std::ranges::all_of(flags.paths, is_from_a_sweep))
    flags.campaign.target.name = oracle::kTargetForSweeps;
  oracle::describe(flags.target());
  std::FILE* report = flags.json ? stderr : stdout;
  fuzzers::Replay result;
  try {
    Progress progress;
    result = fuzzers::replay(
        flags.paths, flags.target(), flags.campaign.known, [&](const fuzzers::Replayed& file) {
          if (file.verdict.status == oracle::Status::Agreed && file.verdict.unchecked.empty()) return;
          progress.clear();
          fmt::print(report, "{}", describe(file));
          std::fflush(report);
        });
  } catch (const InputError& error) {
    // A backend or a pass that does not load is the fault of this commit, and not of the command.
    if (flags.bisects) throw EnvironmentError("{}", error.what());
    throw;
  }
  for (const std::string& error : result.errors) fmt::print(stderr, "stridefuzz: {}\n", error);
  if (result.files.empty() && !result.errors.empty()) return flags.bisects ? kBisectAbort : 2;
  fmt::print(report, "{}", repro::counts_text(result.summary));
  if (flags.json) {
    Json json = repro::report_json(result.summary);
    json.update({{"target", flags.target().name}, {"errors", result.errors}, {"files", Json::array()}});
    for (const fuzzers::Replayed& file : result.files) json["files"].push_back(to_json(file));
    fmt::print("{}\n", dump(json));
  }
  if (flags.bisects) return status_for_bisect(result);
  if (!result.errors.empty()) return 2;
  if (result.summary.checked() == 0) {
    throw InputError("nothing was checked: {}", result.files.empty()
                                                    ? "there is no case file or Python program there"
                                                    : "every case was refused or invalid");
  }
  return result.summary.has_news() ? 1 : 0;
}

int reduce(const Flags& flags) {
  Progress progress;
  std::shared_ptr<void> shared = oracle::describe(flags.target()).share();
  const Case program = only_case(flags);
  if (flags.output != "-") make_writable_folder(std::filesystem::absolute(flags.output).parent_path());
  const oracle::Verdict verdict = oracle::Runner(flags.target()).check(program);
  const std::string path = flags.paths.front().string();
  if (!verdict.failed()) {
    throw InputError("{} does not fail on {}, so there is nothing to reduce: {}", path, flags.target().name,
                     verdict.reason.empty() ? "it agrees with eager" : verdict.reason);
  }

  const TemporaryFolder scratch;
  const Json reduced =
      repro::triage_apart(flags.target(), scratch.path() / "causes", [&](repro::Triage& triage) {
        repro::Failure smallest = triage.reduce({program, verdict.worst()});
        const std::string title = repro::title_of(smallest);
        smallest.program.notes.lines = {fmt::format("{}: {}", flags.target().name, title)};
        const repro::Finding finding{.id = path,
                                     .kind = smallest.mismatch.kind,
                                     .title = title,
                                     .message = smallest.mismatch.message,
                                     .statements = smallest.program.fn.statements.size(),
                                     .case_file = flags.output};
        return Json{{"case", print_case(smallest.program)}, {"finding", finding}};
      });
  const repro::Finding finding = reduced.at("finding");
  shared.reset();  // So that its time is counted.
  progress.clear();
  write_output(flags, reduced.value("case", ""));
  fmt::print(stderr, "Reduced {} statements to {}: {}\n", program.fn.statements.size(), finding.statements,
             finding.title);
  if (flags.json) {
    repro::Summary summary;
    summary.record(verdict, &program.fn);
    summary.add(finding);
    fmt::print("{}\n", dump(repro::report_json(summary)));
  }
  return 1;
}

}  // namespace stridefuzz::cli
