#include <unistd.h>

#include <algorithm>

#include "fuzzers/campaign/replay.h"
#include "fuzzers/cli/commands.h"
#include "fuzzers/cli/progress.h"
#include "oracle/checks/evidence.h"
#include "oracle/targets/torch_target.h"
#include "repro/translate/load.h"
#include "repro/triage/programs.h"
#include "support/errors.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::cli {
namespace {

std::string describe(const fuzzers::Replayed& file) {
  const oracle::Verdict& verdict = file.verdict;
  const std::string& varied = file.variation.description;
  std::string text =
      fmt::format("{}{}{}: {}", file.path.string(), varied.empty() ? "" : ", with ", varied, verdict.status);
  for (const std::string& what : oracle::unchecked_in(verdict)) {
    if (verdict.agreed()) text += "; not checked: " + what;
  }
  const std::string explanation = oracle::explanation_of(verdict);
  if (!verdict.failed()) return text + (explanation.empty() ? "" : ": " + explanation) + "\n";
  text += file.known_as.empty() ? "\n" : ", as is known from " + file.known_as + "\n";
  for (const oracle::Mismatch& mismatch : verdict.mismatches)
    text += fmt::format("  {}: {}\n", mismatch.check, mismatch.message);
  return file.divergence.sentence.empty() ? text : fmt::format("{}  {}\n", text, file.divergence.sentence);
}

/// No other target could show what a sweep found.
bool is_from_a_sweep(const Path& path) {
  try {
    const std::vector<Path> files = repro::files_in({path});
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
  for (const auto& [path, verdict, known_as, variation, divergence] : result.files) {
    const Path description = Path(path).replace_filename("finding.json");
    const auto is_as_found = [&](const oracle::Mismatch& mismatch) {
      return !exists(description) ||
             Json::parse(read_file(description)).at("kind") == format_as(mismatch.kind);
    };
    if (known_as.empty() && std::ranges::any_of(verdict.mismatches, is_as_found)) return 1;
    is_untestable = is_untestable || (!verdict.agreed() && variation.code.empty());
  }
  return is_untestable ? kBisectSkip : 0;
}

Json to_json(const fuzzers::Replayed& file) {
  Json mismatches = Json::array();
  for (const oracle::Mismatch& mismatch : file.verdict.mismatches) {
    mismatches.push_back(
        {{"kind", format_as(mismatch.kind)}, {"check", mismatch.check}, {"message", mismatch.message}});
  }
  Json omissions = Json::array();
  for (const oracle::Omission& omission : file.verdict.omissions) {
    omissions.push_back({{"subject", omission.subject},
                         {"reason", format_as(omission.reason)},
                         {"share", omission.share},
                         {"open", is_open(omission)}});
  }
  return {{"path", file.path.string()},
          {"status", format_as(file.verdict.status)},
          {"reason", oracle::explanation_of(file.verdict)},
          {"code", format_as(file.verdict.invalid_code)},
          {"calls", file.verdict.calls},
          {"compared", file.verdict.compared},
          {"unchecked", oracle::unchecked_in(file.verdict)},
          {"omissions", omissions},
          {"mismatches", mismatches},
          {"module", file.divergence.module},
          {"operator", file.divergence.operation},
          {"divergence", file.divergence.sentence},
          {"variation", file.variation.code.empty() ? Json()
                                                    : Json{{"description", file.variation.description},
                                                           {"code", file.variation.code}}}};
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
    result = fuzzers::replay(flags.paths, flags.target(), flags.campaign.known,
                             [&](const fuzzers::Replayed& file) {
                               if (file.verdict.agreed() && file.verdict.omissions.empty()) return;
                               if (!file.variation.code.empty() && !file.verdict.failed() &&
                                   file.verdict.status != oracle::Status::Inconclusive && !flags.verbose)
                                 return;
                               progress.clear();
                               fmt::print(report, "{}", describe(file));
                               std::fflush(report);
                             },
                             {flags.variations, flags.seed.value_or(1)});
  } catch (const InputError& error) {
    // A backend or a pass that does not load is the fault of this commit, and not of the command.
    if (flags.bisects) throw EnvironmentError("{}", error.what());
    throw;
  }
  for (const std::string& error : result.errors) fmt::print(stderr, "stridefuzz: {}\n", error);
  if (result.files.empty() && !result.errors.empty()) return flags.bisects ? kBisectAbort : 2;
  fmt::print(report, "{}", repro::counts_text(result.summary));
  if (std::ranges::any_of(result.files, [](const auto& file) {
        return file.verdict.failed() && !file.variation.code.empty();
      }))
    fmt::print(
        report,
        "`stridefuzz reduce` with the same flags and -o SMALL.py writes the first variation that fails.\n");
  if (flags.json) {
    Json json = repro::report_json(result.summary);
    json.update({{"target", flags.target().name}, {"errors", result.errors}, {"files", Json::array()}});
    for (const fuzzers::Replayed& file : result.files) json["files"].push_back(to_json(file));
    fmt::print("{}\n", dump(json));
  }
  if (flags.bisects) return status_for_bisect(result);
  if (!result.errors.empty()) return 2;
  if (!result.summary.has_news() && result.summary.count(oracle::Status::Inconclusive) > 0)
    return kInconclusive;
  if (result.summary.checked() == 0) {
    throw InputError("nothing was checked: {}", result.files.empty()
                                                    ? "there is no case file or Python program there"
                                                    : "every case was refused or invalid");
  }
  return result.summary.has_news() ? 1 : 0;
}

int judge(const Flags& flags) {
  Channel caller(STDIN_FILENO);
  const oracle::Standard standard = oracle::torch_standard(flags.target());
  const auto about = [&](const std::string& variation) -> oracle::AskAboutProgram {
    return [&caller, variation](Json request) {
      request["variation"] = variation;
      const std::optional<std::string> line = caller.send(dump(request)) ? caller.receive() : std::nullopt;
      if (!line)
        throw InputError("nobody answers on stdin; stridefuzz.assert_matches_eager starts this command");
      Json answer = Json::parse(*line);
      if (answer.contains("bad_program")) throw Refusal("{}", answer.value("bad_program", ""));
      return answer;
    };
  };
  Json verdicts = Json::array();
  const auto check = [&](const oracle::PythonProgram::Variation& variation) {
    fuzzers::Replayed file{.variation = variation};
    try {
      file.verdict = oracle::check_program(about(variation.code), standard);
    } catch (const Refusal& refusal) {
      file.verdict = oracle::Verdict::invalid(oracle::InvalidCode::Rejected, refusal.what());
    }
    if (file.verdict.failed() && repro::is_a_model(file.verdict))
      file.divergence = oracle::first_divergence(about(variation.code), file.verdict.worst());
    verdicts.push_back(to_json(file));
    return file.verdict.agreed();
  };
  if (check({}) && flags.variations > 0)
    std::ranges::for_each(oracle::variations_of(about(""), flags.variations, flags.seed.value_or(1)), check);
  caller.send(dump({{"do", "finish"}, {"verdicts", verdicts}}));
  return 0;
}

}  // namespace stridefuzz::cli
