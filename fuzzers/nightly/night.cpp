#include "fuzzers/nightly/night.h"

#include <algorithm>
#include <cmath>
#include "corpus/format/print.h"
#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/generate/random.h"
#include "fuzzers/nightly/marks.h"
#include "fuzzers/nightly/night_target.h"
#include "fuzzers/nightly/report.h"
#include "oracle/targets/registry.h"
#include "repro/translate/load.h"
#include "repro/triage/builtin_bugs.h"
#include "repro/triage/queue.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

using Ending = ShardResult::Ending;

constexpr std::size_t kMostErrors = 3;  // Then a target is given up for the night.

bool is_earlier_stage_of(const NightTarget& earlier, const NightTarget& later) {
  const std::optional<oracle::TargetOptions> stage = oracle::describe(later.options).earlier_stage;
  return stage && key_of(stage->name, stage->device) == earlier.key;
}

/// How a failure on `found_on` would show on `target`, if at all. A target includes its earlier stage.
std::optional<repro::Symptom> as_seen_on(const NightTarget& target, const NightTarget& found_on,
                                         repro::Symptom symptom) {
  if (target.key == found_on.key) return symptom;
  const bool is_below = is_earlier_stage_of(found_on, target);
  const bool is_above = is_earlier_stage_of(target, found_on) && symptom.in_earlier_stage;
  symptom.in_earlier_stage = is_below;
  return is_below || is_above ? std::optional(symptom) : std::nullopt;
}

/// The flags with which a finding was found. Its file may be a stranger's, so what they name as code must be
/// among `tonights` too. Empty if it is not.
std::optional<oracle::TargetOptions> own_options_of(const StoredFinding& finding,
                                                    const oracle::TargetOptions& tonights) {
  oracle::TargetOptions own = oracle::TargetOptions::from_flags(finding.description.value("flags", ""));
  const oracle::TargetOptions code = own.only_what_names_code();
  // The state may have moved to another machine.
  const auto is_among = [](const std::string& name, const std::vector<std::string>& names) {
    return std::ranges::any_of(names,
                               [&](const Path& other) { return other.filename() == Path(name).filename(); });
  };
  const auto is_a_library = [&](const std::string& name) { return is_among(name, tonights.libraries); };
  const auto is_an_option = [&](const std::string& one) {
    return std::ranges::count(tonights.compile_options, one) > 0;
  };
  if (!std::ranges::all_of(code.libraries, is_a_library) ||
      !std::ranges::all_of(code.compile_options, is_an_option) ||
      (!code.pass.empty() && !is_among(code.pass, {tonights.pass})))
    return std::nullopt;
  if (!code.pass.empty()) own.pass = tonights.pass;
  if (!code.baseline_python.empty()) own.baseline_python = tonights.baseline_python;
  own.name = tonights.name;
  own.device = tonights.device;
  own.python = tonights.python;
  own.libraries = tonights.libraries;
  own.self_descriptions = tonights.self_descriptions;
  return own;
}

class Night {
 public:
  explicit Night(const NightOptions& options)
      : options_(options),
        random_(options.seed),
        folder_(options.state),
        history_(folder_.root() / "state.sqlite", options.seed) {
    marks_ = read_marks(folder_.root(), folder_.warnings);
    for (const std::string& warning : folder_.warnings) say(warning);
    if (!options.ray.address.empty()) say("Joining Ray, which is installed first if need be.");
    cluster_ = options.ray.address.empty() ? make_local_cluster(options.jobs) : make_ray_cluster(options.ray);
    start_ = now_seconds();  // Joining can take minutes, which do not count toward --time.
    for (const oracle::TargetOptions& target : options.targets) {
      const std::string key = key_of(target.name, target.device);
      if (std::ranges::count(targets_, key, &NightTarget::key) == 0) targets_.push_back({target, key});
    }
    // Slow targets go first: their last reduction overruns, and the quick ones can absorb that.
    std::ranges::stable_sort(targets_, {}, [](const NightTarget& target) {
      return std::pair(!oracle::describe(target.options).runs_in_python, target.key);
    });
  }

  Json run() && {
    for (NightTarget& target : targets_) replay(target);
    std::vector<NightTarget*> waiting;
    for (NightTarget& target : targets_) {
      if (target.errors.empty()) waiting.push_back(&target);
    }
    for (std::size_t i = 0; i < waiting.size(); ++i) {
      // However long the rest took, each gets half of its share.
      const double left = options_.seconds - (now_seconds() - start_);
      fuzz(*waiting[i], std::max(left / static_cast<double>(waiting.size() - i),
                                 options_.seconds / static_cast<double>(2 * waiting.size())));
    }
    cluster_->stop_idle_processes();
    for (NightTarget& target : targets_) {
      target.summary.pending = repro::QueueFolder::failures_in(folder_.queue_of(target.key)).size();
      if (target.summary.checked() == 0 && target.errors.empty() && Interrupts::count() == 0)
        target.errors.emplace_back("no case was checked");
    }
    history_.transaction([&] {
      for (const StoredFinding& finding : folder_.findings()) history_.note_listed(finding.id);
    });
    Json report = describe_night(folder_, history_, targets_);
    report["run"].update(
        {{"seconds", std::lround(now_seconds() - start_)}, {"interrupted", Interrupts::count() > 0}});
    for (Json& finding : report["findings"])
      finding["marked_as"] = mark_for(finding.at("id"), finding.at("target"));
    apply_marks(report, folder_.root());
    write_report(report, folder_.root() / "report");
    history_.finish_run();
    return report;
  }

 private:
  void say(const std::string& text) const {
    options_.say(fmt::format("[{:.0f} s] {}", now_seconds() - start_, text));
  }

  /// Records a shard that was lost or has failed. Returns whether it finished.
  bool accept(NightTarget& target, const ShardResult& result) const {
    if (result.ending == Ending::BadUsage) throw InputError("{}: {}", target.key, result.error);
    if (result.ending == Ending::Failed) target.errors.push_back(result.error);
    if (result.ending == Ending::Lost) ++target.lost_shards;
    if (result.ending != Ending::Done)
      say(fmt::format("{}: a shard {}: {}", target.key, result.ending == Ending::Lost ? "is lost" : "failed",
                      result.error));
    return result.ending == Ending::Done;
  }

  int capacity_for(NightTarget& target) {
    int capacity = cluster_->capacity_for(target.options);
    if (capacity == 0) {
      say(fmt::format("{}: waiting for the cluster to add a node", target.key));
      const double begun = now_seconds();
      cluster_->await_capacity(target.options);
      start_ += now_seconds() - begun;  // Nor does this wait count toward --time.
      capacity = cluster_->capacity_for(target.options);
    }
    if (capacity == 0) accept(target, {Ending::Failed, "the cluster has no CPU or GPU for it"});
    return capacity;
  }

  /// A replay that is lost with its node is tried again, since no later shard would make up for it.
  std::optional<ShardResult> run_replays(NightTarget& target, const Shard& shard) {
    for (std::size_t tries = 0; tries < kMostErrors && Interrupts::count() == 0 && capacity_for(target) > 0;
         ++tries) {
      ShardResult result = std::move(cluster_->run({shard}, {}).front());
      if (accept(target, result)) {
        history_.note_environment(target.key, result.about);
        return result;
      }
      if (result.ending != Ending::Lost) break;
    }
    return std::nullopt;
  }

  /// The title on `target` of the built-in bug that a finding is, or "".
  std::string builtin_title_of(const StoredFinding& finding, const NightTarget& target) const {
    const auto recognised = builtin_titles_.find(finding.id);
    return repro::builtin_title_on(target.options, recognised != builtin_titles_.end()
                                                       ? recognised->second
                                                       : finding.description.value("title", ""));
  }

  /// Adds the reduced case of each of the target's findings to `shard`, and returns their ids.
  std::vector<std::string> add_findings(const NightTarget& target, Shard& shard) {
    std::vector<std::string> ids;
    for (const StoredFinding& finding : folder_.findings()) {
      // A state may be a stranger's, so its Python does not run.
      if (finding.target != target.key || finding.is_python()) continue;
      try {
        const std::optional<oracle::TargetOptions> own = own_options_of(finding, shard.target);
        if (!own) {
          say(fmt::format("{} is not replayed, since tonight's flags do not name the code that it needs",
                          finding.id));
          continue;
        }
        Shard::Replay replay{print_case(repro::read_case(finding.folder / "reduced.case")), *own};
        const bool decides_status = shard.target.python == target.options.python;
        if (decides_status) {
          replay.failed_before = history_.status_of(finding.id) == FindingStatus::Fixed ? 0 : 1;
          replay.wants_builtin_title = builtin_title_of(finding, target).empty();
        }
        for (const Path& path : repro::earlier_cases_in(finding.folder))
          replay.earlier.push_back(print_case(repro::read_case(path)));
        shard.replays.push_back(std::move(replay));
        ids.push_back(finding.id);
      } catch (const InputError& error) {
        const std::string warning = fmt::format("{} cannot be replayed: {}", finding.id, error.what());
        folder_.warn_of_unreadable_finding(warning);
        say(warning);
      }
    }
    return ids;
  }

  Path reopening(const std::string& id) const { return reopening_of(folder_.root() / "findings" / id); }

  /// The cases of marks whose finding is gone, or has another id in this state.
  std::vector<std::pair<Path, Case>> cases_of_orphaned_marks(const NightTarget& target) {
    std::vector<std::pair<Path, Case>> cases;
    for (const auto& [id, mark] : marks_) {
      const bool is_for_this_target = mark.target.empty() || mark.target == target.key;
      if (!is_for_this_target || std::ranges::count(folder_.findings(), id, &StoredFinding::id) > 0) continue;
      try {
        cases.emplace_back(mark.file, repro::read_case(mark.file));
      } catch (const InputError& error) {
        say(folder_.warnings.emplace_back(fmt::format("a mark is left out: {}", error.what())));
      }
    }
    return cases;
  }

  /// The id of an orphaned mark that has the cause of this finding, or else `id`.
  std::string mark_for(const std::string& id, const std::string& key) {
    const auto target = std::ranges::find(targets_, key, &NightTarget::key);
    if (target == targets_.end()) return id;
    for (const repro::Symptom& symptom : history_.symptoms_of(id)) {
      for (const repro::Pattern& marked : target->marked) {
        if (repro::Pattern{.symptom = symptom}.repeats(marked)) return Path(marked.cause).stem();
      }
    }
    return id;
  }

  void replay(NightTarget& target) {
    Shard shard{target.options};
    const std::vector<std::string> ids = add_findings(target, shard);
    std::vector<std::pair<Path, Case>> known;
    for (const Path& folder : options_.known)
      std::ranges::move(repro::known_cases(folder, target.options), std::back_inserter(known));
    const std::size_t before_the_marks = ids.size() + known.size();
    std::ranges::move(cases_of_orphaned_marks(target), std::back_inserter(known));
    for (const auto& [path, program] : known) shard.replays.push_back({print_case(program), shard.target});
    const std::optional<ShardResult> result = run_replays(target, shard);
    if (!result) return;
    target.about = result->about;
    target.summary.merge(result->summary);
    history_.transaction([&] {
      for (std::size_t i = 0; i < result->replayed.size(); ++i) {
        const auto& [status, agrees, symptom, builtin_title] = result->replayed[i];
        const bool fails = status == oracle::Status::Failed;
        if (i >= ids.size()) {
          const Path& path = known[i - ids.size()].first;
          if (fails) (i < before_the_marks ? target.known : target.marked).push_back({path, symptom, path});
          continue;
        }
        history_.note_verdict(ids[i], target.about.release, status);
        if (fails || agrees) history_.note_replay(ids[i], fails, exists(reopening(ids[i])));
        if (!fails) continue;
        history_.note_symptom(ids[i], symptom);
        history_.note_place(ids[i], symptom);
        if (!builtin_title.empty()) builtin_titles_[ids[i]] = builtin_title;
      }
    });
    for (const std::string& id : std::span(ids).first(std::min(ids.size(), result->replayed.size())))
      std::filesystem::remove(reopening(id));
    say(fmt::format("{}: {} earlier findings replayed on {}", target.key, ids.size(), target.about.release));
  }

  void replay_in_other_releases(NightTarget& target) {
    for (const std::string& python : oracle::describe(target.options).runs_in_python
                                         ? options_.other_pythons
                                         : std::vector<std::string>()) {
      Shard shard{target.options};
      shard.target.python = python;
      const std::vector<std::string> ids = add_findings(target, shard);
      const std::optional<ShardResult> result = run_replays(target, shard);
      history_.transaction([&] {
        for (std::size_t i = 0; result && i < result->replayed.size(); ++i)
          history_.note_verdict(ids[i], result->about.release, result->replayed[i].status);
      });
    }
  }

  /// Null if its target is none of tonight's.
  const NightTarget* target_of(const StoredFinding& finding) const {
    const auto target = std::ranges::find(targets_, finding.target, &NightTarget::key);
    return target == targets_.end() ? nullptr : &*target;
  }

  /// What is fixed explains nothing: a failure that looks like it is another bug, or a fix that fell short.
  std::vector<repro::Pattern> patterns_for(const NightTarget& target) {
    std::vector<repro::Pattern> patterns = target.known;
    for (const StoredFinding& finding : folder_.findings()) {
      const NightTarget* found_on = target_of(finding);
      if (found_on == nullptr || history_.status_of(finding.id) == FindingStatus::Fixed) continue;
      const std::string builtin = builtin_title_of(finding, target);
      for (const repro::Symptom& symptom : history_.symptoms_of(finding.id)) {
        if (const auto seen = as_seen_on(target, *found_on, symptom))
          patterns.push_back({finding.id, *seen, finding.id, builtin});
      }
    }
    patterns.insert(patterns.end(), target.marked.begin(), target.marked.end());
    return patterns;
  }

  /// Stores a shard's finding, unless an earlier one has its cause. Returns the id that it counts under.
  std::string adopt(NightTarget& target, const Found& found) {
    if (found.finding.status == repro::Finding::Status::Flaky) {
      repro::Finding flaky = found.finding;
      flaky.case_file = folder_.keep_flaky(found) / "reduced.case";
      flaky.python_file = Path(flaky.case_file).replace_filename("repro.py");
      target.summary.add(flaky);
      return "";
    }
    const repro::Pattern pattern{.symptom = found.symptom,
                                 .title = repro::builtin_title_on(target.options, found.finding.title)};
    for (const repro::Pattern& earlier : patterns_for(target)) {
      if (pattern.repeats(earlier)) return earlier.cause;
    }
    const StoredFinding& stored = folder_.keep(found);
    history_.transaction([&] {
      history_.note_new(stored.id);
      history_.note_symptom(stored.id, found.symptom);
      history_.note_place(stored.id, found.symptom);
      history_.note_verdict(stored.id, target.about.release, oracle::Status::Failed);
    });
    say(fmt::format("{}: found {}: {}", target.key, (stored.folder / "reduced.case").string(),
                    found.finding.title));
    return stored.id;
  }

  /// `names` maps a shard's ids of findings to those in the state.
  void merge(NightTarget& target, ShardResult result, const std::map<std::string, std::string>& names) {
    const auto finding_for = [&](const std::string& cause) {
      const auto stored = std::ranges::find(
          folder_.findings(), names.contains(cause) ? names.at(cause) : cause, &StoredFinding::id);
      return stored == folder_.findings().end() ? nullptr : &*stored;
    };
    history_.transaction([&] {
      history_.note_coverage(target.key, result.summary.reached);
      for (const repro::Pattern& pattern : result.patterns) {
        const StoredFinding* finding = finding_for(pattern.cause);
        if (finding == nullptr || target_of(*finding) == nullptr ||
            (pattern.known_as.empty() && !names.contains(pattern.cause)))
          continue;
        if (const auto seen = as_seen_on(*target_of(*finding), target, pattern.symptom))
          history_.note_symptom(finding->id, *seen);
      }
      for (const repro::Finding& seen : std::exchange(result.summary.findings, {})) {
        if (const StoredFinding* finding = finding_for(seen.id)) {
          history_.count_sightings(finding->id, seen.count);
        } else if (seen.status == repro::Finding::Status::Known) {
          target.summary.add(seen);
        }
      }
    });
    result.summary.reached.clear();
    target.summary.merge(result.summary);
  }

  void run_round(NightTarget& target, int capacity, double seconds) {
    const Shard first{.target = target.options,
                      .seconds = seconds,
                      .jobs = cluster_->jobs_each(),
                      .filter = options_.filter,
                      .corpus = folder_.corpus_of(target.key),
                      .queue = folder_.queue_of(target.key),
                      .known = patterns_for(target),
                      .reached = history_.coverage_of(target.key),
                      .excuses_builtin_bugs = std::ranges::any_of(options_.known, repro::is_builtin)};
    std::vector<Shard> shards(capacity, first);
    for (Shard& shard : shards) {
      shard.seed = random_.next();
      shard.runs = (options_.runs + capacity - 1) / capacity;
    }
    target.summary.has_new_pending = false;  // This round triages what is pending.

    const double begun = now_seconds();
    const double spent = history_.seconds_spent_on(target.key);
    const auto note_progress = [&](std::size_t coverage) {
      history_.note_progress(target.key, spent + now_seconds() - begun, coverage,
                             std::ranges::count(folder_.findings(), target.key, &StoredFinding::target));
    };
    constexpr int kPointsOfAPlot = 20;
    double next_point = 0;
    std::map<std::string, std::string> names;
    const ShardListener listener{[&](const Found& found) { names[found.finding.id] = adopt(target, found); },
                                 [&](const repro::Summary& summary, double elapsed) {
                                   if (options_.on_progress) options_.on_progress(summary);
                                   if (elapsed < next_point) return;
                                   next_point = elapsed + seconds / kPointsOfAPlot;
                                   note_progress(first.reached.size() + summary.reached.size());
                                 }};
    for (ShardResult& result : cluster_->run(shards, listener)) {
      if (accept(target, result)) merge(target, std::move(result), names);
    }
    note_progress(history_.coverage_of(target.key).size());
    target.seconds += now_seconds() - begun;
  }

  /// Not after every shard, since the next one must then start Python again.
  void empty_scratch_now_and_then() {
    constexpr double kSecondsBetween = 500;
    if (now_seconds() - emptied_at_ < kSecondsBetween) return;
    cluster_->stop_idle_processes();
    folder_.empty_scratch();
    emptied_at_ = now_seconds();
  }

  void fuzz(NightTarget& target, double seconds) {
    if (Interrupts::count() > 0) return;
    const Path corpus = folder_.corpus_of(target.key);
    for (const std::string& reason : set_broken_cases_aside(corpus, folder_.root() / "unreadable"))
      say(folder_.warnings.emplace_back("moved to unreadable/: " + reason));
    say(fmt::format(
        "{}: fuzzing for {}", target.key,
        options_.runs > 0 ? fmt::format("{} cases", options_.runs) : fmt::format("{:.0f} seconds", seconds)));
    // A round that was lost early leaves time for another. A remainder from rounding is not worth one.
    do {
      const double left = seconds - target.seconds;
      const int capacity = capacity_for(target);
      if (capacity == 0) return;
      run_round(target, capacity, left / std::ceil(left / options_.shard_seconds));
      say(fmt::format("{}: {} cases so far", target.key, target.summary.cases()));
      if (Interrupts::count() > 0) return;
      if (const std::string failure = prune_corpus(corpus, target.options); !failure.empty())
        say(folder_.warnings.emplace_back(
            fmt::format("the corpus of {} is not pruned: {}", target.key, failure)));
      empty_scratch_now_and_then();
    } while (options_.runs == 0 &&
             seconds - target.seconds > std::min(seconds, options_.shard_seconds) / 10 &&
             target.errors.size() < kMostErrors);
    replay_in_other_releases(target);
  }

  const NightOptions& options_;
  const Interrupts interrupts_;
  double start_ = now_seconds();
  double emptied_at_ = start_;
  Random random_;
  StateFolder folder_;
  History history_;
  Marks marks_;
  std::unique_ptr<Cluster> cluster_;
  std::vector<NightTarget> targets_;
  std::map<std::string, std::string> builtin_titles_;  // Of findings that are older than their built-in bug.
};

}  // namespace

Json run_night(const NightOptions& options) { return Night(options).run(); }

}  // namespace stridefuzz::fuzzers
