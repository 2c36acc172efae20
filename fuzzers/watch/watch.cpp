#include "fuzzers/watch/watch.h"

#include <fmt/ranges.h>

#include "fuzzers/watch/command.h"
#include "oracle/targets/registry.h"
#include "repro/triage/programs.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

Json settings_for(const WatchOptions& options, const Path& records) {
  const oracle::TargetOptions& given = options.target;
  const oracle::TargetOptions demands{.name = "",
                                      .strict = given.strict,
                                      .skipped_checks = given.skipped_checks,
                                      .rtol = given.rtol,
                                      .atol = given.atol};
  return {{"accepted", given.accepted},
          {"flags", demands.arguments()},
          {"folder", records.string()},
          {"seeds", options.seeds.empty() ? "" : absolute(options.seeds).string()},
          {"saves_graphs", options.has_a_target}};
}

class FindingWriter {
 public:
  FindingWriter(const WatchOptions& options, Watched& watched) : options_(options), watched_(watched) {}

  /// One operator at one line is one cause, in however many layers, graphs and ranks.
  void add(const WatchedFailure& failure, const oracle::TargetOptions& target, const Region& region) {
    const oracle::Divergence& divergence = failure.divergence;
    const std::string place = divergence.operation.empty()
                                  ? fmt::format("{} at {}", region.name, region.place)
                                  : fmt::format("{} at {}", divergence.operation, divergence.line);
    const std::string id =
        fmt::format("{}-{:06x}", failure.mismatch.kind, stable_hash(target.name + place) >> 40);
    if (!ids_.insert(id).second) return watched_.summary.add({.id = id});

    repro::Evidence evidence{
        .reduced = {.mismatch = failure.mismatch},
        .title = repro::title_of(failure.mismatch, divergence, place),
        .blame = {.stage = region.is_a_graph ? "" : oracle::kDynamo, .divergence = failure.divergence},
        .python = divergence.script,
        .release = watched_.records.release,
        .signature = {failure.mismatch.kind},
        .in_python = {{{divergence.program}, {divergence.program}}}};
    evidence.reduced.mismatch.message =
        fmt::format("in {} at {}{}{}, {}", region.name, region.place,
                    region.rank ? fmt::format(" on rank {}", *region.rank) : "",
                    failure.test.empty() ? "" : ", during " + failure.test, failure.mismatch.message);
    if (divergence.program.empty() || failure.target.empty()) evidence.command = command_line();
    if (!divergence.inputs.empty())
      evidence.more_files[Path(divergence.inputs).filename()] = read_file(divergence.inputs, SIZE_MAX);
    watched_.summary.add(repro::write_finding(options_.out / "findings" / id, evidence, target));
  }

 private:
  std::string command_line() const {
    std::vector<std::string> words = options_.command;
    std::ranges::transform(words, words.begin(), shell_word);
    return fmt::format("cd {}\nstridefuzz watch {}-- {}",
                       shell_word(std::filesystem::current_path().string()),
                       options_.has_a_target ? options_.target.flags() + " " : "", fmt::join(words, " "));
  }

  const WatchOptions& options_;
  Watched& watched_;
  std::set<std::string> ids_;
};

void check_on_the_target(const WatchOptions& options, Watched& watched, FindingWriter& writer) {
  std::map<std::string, repro::Programs> by_python;
  for (const SavedGraph& graph : watched.records.graphs) {
    const console::Announcement announcement(
        fmt::format("checking {} on {}", graph.name, options.target.name));
    oracle::TargetOptions target = options.target;
    if (target.python.empty()) target.python = graph.python;
    repro::Programs& programs = by_python.try_emplace(target.python, target).first->second;
    const oracle::PythonProgram program{read_file(graph.file), graph.file};
    oracle::Verdict verdict;
    try {
      verdict = programs.check(program).verdict;
    } catch (const InputError& error) {  // As when it needs an operator that the command has defined.
      verdict = oracle::Verdict::invalid(oracle::InvalidCode::Rejected, error.what());
    }
    watched.summary.record(verdict, nullptr);
    watched.on_the_target.emplace_back(graph, verdict);
    if (!verdict.failed()) continue;
    WatchedFailure failure{verdict.worst(), programs.divergence_of({program, verdict.worst()}), target.name};
    oracle::Divergence& divergence = failure.divergence;
    if (divergence.program.empty()) {
      divergence.program = program.source;
      divergence.inputs = contains(program.source, "inputs.pt") ? graph.file.parent_path() / "inputs.pt" : "";
    }
    if (divergence.script.empty() || oracle::describe(target).simulated)
      divergence.script = repro::script_for({divergence.program}, target, verdict.worst());
    writer.add(failure, target, {graph.name, graph.place});
  }
}

}  // namespace

Watched watch(const WatchOptions& options) {
  repro::prepare_out_folder(options.out);
  if (!options.seeds.empty()) make_writable_folder(options.seeds);
  const TemporaryFolder scratch;
  const Path records = scratch.path() / "records";
  make_writable_folder(records);
  Watched watched{run_watched(options.command, settings_for(options, records), scratch.path() / "package")};
  watched.records = read_records(records);

  FindingWriter writer(options, watched);
  for (const Region& region : watched.records.regions) {
    // A function that could not be checked whole has had its graphs checked.
    if (region.is_a_graph || region.checked > 0)
      watched.summary.record(region.verdict(options.target.accepted), nullptr);
    for (const WatchedFailure& failure : region.failures) {
      const oracle::TargetOptions target{.name = failure.target.empty() ? "torch:eager" : failure.target,
                                         .compile_options = failure.options};
      writer.add(failure, target, region);
    }
  }
  check_on_the_target(options, watched, writer);
  return watched;
}

}  // namespace stridefuzz::fuzzers
