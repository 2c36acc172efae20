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
#include "repro/translate/own_programs.h"
#include "repro/triage/queue.h"
#include "repro/triage/triage.h"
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

/// As all backends of torch.compile have.
bool have_one_front_end(const NightTarget& a, const NightTarget& b) {
  const auto front_end = [](const NightTarget& target) {
    const oracle::Description described = oracle::describe(target.options);
    return std::tuple(described.runs_in_python, described.known_bugs, target.options.device);
  };
  return front_end(a) == front_end(b);
}

/// The key under which the history keeps what the nights have checked of its plan.
std::string plan_of(const NightTarget& target) { return "the plan of " + target.key; }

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
    for (Json& finding : report["findings"]) finding["marked_as"] = mark_for(finding.at("id"));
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

  /// Adds the reduced case of each of the target's findings to `shard`, and returns their ids.
  std::vector<std::string> add_findings(const NightTarget& target, Shard& shard) {
    std::vector<std::string> ids;
    for (const StoredFinding& finding : folder_.findings()) {
      if (finding.target != target.key) continue;
      try {
        const std::optional<oracle::TargetOptions> own = own_options_of(finding, shard.target);
        if (!own) {
          say(fmt::format("{} is not replayed, since tonight's flags do not name the code that it needs",
                          finding.id));
          continue;
        }
        Shard::Replay replay{.target = *own, .is_python = finding.is_python()};
        replay.text = replay.is_python ? repro::read_python(finding.reduced()).source
                                       : print_case(repro::read_case(finding.reduced()));
        if (replay.is_python && !options_.trusts_the_state && !repro::is_own(replay.text)) {
          say(fmt::format("{} is Python that was edited or made elsewhere, so only --trust-state replays it",
                          finding.id));
          continue;
        }
        const bool decides_status = shard.target.python == target.options.python;
        if (decides_status)
          replay.failed_before = history_.status_of(finding.id) == FindingStatus::Fixed ? 0 : 1;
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

  /// The cases of marks whose finding is gone, or has another id in this state. A mark in Python has its
  /// signature.
  std::vector<std::pair<Path, Case>> cases_of_orphaned_marks(NightTarget& target) {
    std::vector<std::pair<Path, Case>> cases;
    for (const auto& [id, mark] : marks_) {
      const bool is_for_this_target = mark.target.empty() || mark.target == target.key;
      if (!is_for_this_target || std::ranges::count(folder_.findings(), id, &StoredFinding::id) > 0) continue;
      try {
        std::ranges::copy(repro::causes_in_python(mark.file), std::back_inserter(target.marked));
        if (!repro::is_python(mark.file)) cases.emplace_back(mark.file, repro::read_case(mark.file));
      } catch (const InputError& error) {
        say(folder_.warnings.emplace_back(fmt::format("a mark is left out: {}", error.what())));
      }
    }
    return cases;
  }

  /// The id of an orphaned mark that has the cause of this finding, or else `id`.
  std::string mark_for(const std::string& id) {
    const StoredFinding& finding = *stored(id);
    const NightTarget* target = target_of(finding);
    const repro::Cause* marked = target != nullptr && finding.signature
                                     ? repro::explanation_among(target->marked, *finding.signature)
                                     : nullptr;
    return marked != nullptr ? Path(marked->id).stem().string() : id;
  }

  /// Null if the state has none of that name.
  StoredFinding* stored(const std::string& id) {
    const auto found = std::ranges::find(folder_.findings(), id, &StoredFinding::id);
    return found == folder_.findings().end() ? nullptr : &*found;
  }

  void replay(NightTarget& target) {
    Shard shard{target.options};
    const std::vector<std::string> ids = add_findings(target, shard);
    std::vector<std::pair<Path, Case>> known;
    for (const Path& folder : options_.known) {
      std::ranges::move(repro::known_cases(folder, target.options), std::back_inserter(known));
      std::ranges::copy(repro::causes_in_python(folder), std::back_inserter(target.known));
    }
    const std::size_t before_the_marks = ids.size() + known.size();
    std::ranges::move(cases_of_orphaned_marks(target), std::back_inserter(known));
    for (const auto& [path, program] : known)
      shard.replays.push_back({.text = print_case(program), .target = shard.target, .is_reduced = false});
    const std::optional<ShardResult> result = run_replays(target, shard);
    if (!result) return;
    target.about = result->about;
    target.summary.merge(result->summary);
    history_.transaction([&] {
      for (std::size_t i = 0; i < result->replayed.size(); ++i) {
        const auto& [status, agrees, signature, upstream] = result->replayed[i];
        const bool fails = status == oracle::Status::Failed;
        if (i >= ids.size()) {
          const Path& path = known[i - ids.size()].first;
          if (fails) (i < before_the_marks ? target.known : target.marked).push_back({path, signature, path});
          continue;
        }
        history_.note_verdict(ids[i], target.about.release, status);
        if (fails || agrees) history_.note_replay(ids[i], fails, exists(reopening(ids[i])));
        if (!fails) continue;
        StoredFinding& finding = *stored(ids[i]);
        finding.signature = signature;
        finding.upstream = upstream;
        // A replay does not locate it again.
        const Json first = finding.description.value("signature", Json::object());
        if (first.value("place", "") == signature.place)
          finding.signature->culprit = first.value("culprit", "");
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
  std::vector<repro::Cause> causes_for(const NightTarget& target) {
    std::vector<repro::Cause> causes = target.known;
    for (const StoredFinding& finding : folder_.findings()) {
      const NightTarget* found_on = target_of(finding);
      if (found_on == nullptr || !finding.signature || history_.status_of(finding.id) == FindingStatus::Fixed)
        continue;
      // A target includes its earlier stage.
      if (found_on == &target || is_earlier_stage_of(*found_on, target) ||
          (finding.signature->is_early &&
           (is_earlier_stage_of(target, *found_on) ||
            (finding.signature->is_located && have_one_front_end(target, *found_on)))))
        causes.push_back({finding.id, *finding.signature, finding.id});
    }
    causes.insert(causes.end(), target.marked.begin(), target.marked.end());
    return causes;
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
    const std::vector<repro::Cause> causes = causes_for(target);
    if (const repro::Cause* earlier = repro::explanation_among(causes, found.signature)) return earlier->id;
    const StoredFinding& kept = folder_.keep(found);
    history_.transaction([&] {
      history_.note_new(kept.id);
      history_.note_verdict(kept.id, target.about.release, oracle::Status::Failed);
    });
    say(fmt::format("{}: found {}: {}{}", target.key, kept.reduced().string(), found.finding.title,
                    found.signature.builtin.empty() ? "" : " (a built-in bug)"));
    return kept.id;
  }

  /// `names` maps a shard's ids of findings to those in the state.
  void merge(NightTarget& target, ShardResult result, const std::map<std::string, std::string>& names) {
    history_.transaction([&] {
      history_.note_coverage(target.key, result.summary.reached);
      history_.note_coverage(plan_of(target), result.summary.covered);
      for (const repro::Finding& seen : std::exchange(result.summary.findings, {})) {
        if (const StoredFinding* finding = stored(names.contains(seen.id) ? names.at(seen.id) : seen.id)) {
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
                      .known = causes_for(target),
                      .reached = history_.coverage_of(target.key),
                      .covered = history_.coverage_of(plan_of(target)),
                      .excuses_builtin_bugs = std::ranges::any_of(options_.known, repro::is_builtin)};
    std::vector<Shard> shards(capacity, first);
    for (Shard& shard : shards) {
      shard.seed = random_.next();
      shard.runs = (options_.runs + capacity - 1) / capacity;
    }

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
};

}  // namespace

Json run_night(const NightOptions& options) { return Night(options).run(); }

}  // namespace stridefuzz::fuzzers
