#include "fuzzers/nightly/night.h"

#include <algorithm>
#include <cmath>
#include "corpus/format/print.h"
#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/generate/random.h"
#include "fuzzers/nightly/lane.h"
#include "fuzzers/nightly/marks.h"
#include "fuzzers/nightly/report.h"
#include "oracle/targets/registry.h"
#include "repro/translate/load.h"
#include "repro/triage/queue.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

using Ending = ShardResult::Ending;

constexpr std::size_t kMostErrors = 3;  // Then a target is given up for the night.

bool is_earlier_stage_of(const Lane& earlier, const Lane& later) {
  const std::optional<oracle::TargetOptions> stage = oracle::describe(later.target).earlier_stage;
  return stage && key_of(stage->name, stage->device) == earlier.key;
}

/// What a failure on one target means for another. A target runs all of its earlier stage.
std::optional<repro::Symptom> as_seen_on(const Lane& lane, const Lane& found_on, repro::Symptom symptom) {
  if (lane.key == found_on.key) return symptom;
  const bool is_below = is_earlier_stage_of(found_on, lane);
  const bool is_above = is_earlier_stage_of(lane, found_on) && symptom.in_earlier_stage;
  symptom.in_earlier_stage = is_below;
  return is_below || is_above ? std::optional(symptom) : std::nullopt;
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
    start_ = now_seconds();  // Joining can take minutes, which are not the budget's.
    for (const oracle::TargetOptions& target : options.targets) {
      const std::string key = key_of(target.name, target.device);
      if (std::ranges::count(lanes_, key, &Lane::key) == 0) lanes_.push_back({target, key});
    }
    // The last reduction of a slow target runs over, and the quick ones can then make up for it.
    std::ranges::stable_sort(lanes_, {}, [](const Lane& lane) {
      return std::pair(!oracle::describe(lane.target).runs_in_python, lane.key);
    });
  }

  Json run() && {
    for (Lane& lane : lanes_) replay(lane);
    std::vector<Lane*> waiting;
    for (Lane& lane : lanes_) {
      if (lane.errors.empty()) waiting.push_back(&lane);
    }
    for (std::size_t i = 0; i < waiting.size(); ++i) {
      // However long the rest took, each gets half of its share.
      const double left = options_.seconds - (now_seconds() - start_);
      fuzz(*waiting[i], std::max(left / static_cast<double>(waiting.size() - i),
                                 options_.seconds / static_cast<double>(2 * waiting.size())));
    }
    cluster_->rest();
    for (Lane& lane : lanes_)
      lane.summary.pending = repro::QueueFolder::failures_in(folder_.queue_of(lane.key)).size();
    Json report = describe_night(folder_, history_, lanes_);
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

  /// Whether there is anything in it.
  bool accept(Lane& lane, const ShardResult& result) const {
    if (result.ending == Ending::BadUsage) throw InputError("{}: {}", lane.key, result.error);
    if (result.ending == Ending::Failed) lane.errors.push_back(result.error);
    if (result.ending == Ending::Lost) ++lane.lost_shards;
    if (result.ending != Ending::Done)
      say(fmt::format("{}: a shard {}: {}", lane.key, result.ending == Ending::Lost ? "is lost" : "failed",
                      result.error));
    return result.ending == Ending::Done;
  }

  int places_for(Lane& lane) {
    int places = cluster_->places_for(lane.target);
    if (places == 0) {
      say(fmt::format("{}: waiting for the cluster to add a node", lane.key));
      const double begun = now_seconds();
      cluster_->await_a_place(lane.target);
      start_ += now_seconds() - begun;  // The wait is not the budget's either.
      places = cluster_->places_for(lane.target);
    }
    if (places == 0) accept(lane, {Ending::Failed, "the cluster has no CPU or GPU for it"});
    return places;
  }

  /// A replay that is lost with its node is tried again, since no later shard would make up for it.
  std::optional<ShardResult> run_replays(Lane& lane, const Shard& shard) {
    for (std::size_t tries = 0; tries < kMostErrors && Interrupts::count() == 0 && places_for(lane) > 0;
         ++tries) {
      ShardResult result = std::move(cluster_->run({shard}, {}).front());
      if (accept(lane, result)) {
        history_.note_environment(lane.key, result.about);
        return result;
      }
      if (result.ending != Ending::Lost) break;
    }
    return std::nullopt;
  }

  /// Adds the reduced cases to `shard`, and returns whose they are.
  std::vector<std::string> add_findings(const Lane& lane, Shard& shard) {
    std::vector<std::string> ids;
    for (const StoredFinding& finding : folder_.findings()) {
      if (finding.target != lane.key) continue;
      try {
        const bool is_judged = shard.target.python == lane.target.python;
        const int failed_before = !is_judged                                               ? -1
                                  : history_.status_of(finding.id) == FindingStatus::Fixed ? 0
                                                                                           : 1;
        Shard::Replay replay{print_case(repro::read_case(finding.folder / "reduced.case")), failed_before};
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

  /// Those whose finding is gone, or has another name in this state.
  std::vector<std::pair<Path, Case>> cases_of_lone_marks(const Lane& lane) {
    std::vector<std::pair<Path, Case>> cases;
    for (const auto& [id, mark] : marks_) {
      const bool is_for_this_lane = mark.target.empty() || mark.target == lane.key;
      if (!is_for_this_lane || std::ranges::count(folder_.findings(), id, &StoredFinding::id) > 0) continue;
      try {
        cases.emplace_back(mark.file, repro::read_case(mark.file));
      } catch (const InputError& error) {
        say(folder_.warnings.emplace_back(fmt::format("a mark is left out: {}", error.what())));
      }
    }
    return cases;
  }

  /// The id of a lone mark with its cause, or else its own.
  std::string mark_for(const std::string& id, const std::string& target) {
    const auto lane = std::ranges::find(lanes_, target, &Lane::key);
    if (lane == lanes_.end()) return id;
    for (const repro::Symptom& symptom : history_.symptoms_of(id)) {
      for (const repro::Pattern& marked : lane->marked) {
        if (repro::Pattern{.symptom = symptom}.repeats(marked)) return Path(marked.cause).stem();
      }
    }
    return id;
  }

  void replay(Lane& lane) {
    Shard shard{lane.target};
    const std::vector<std::string> ids = add_findings(lane, shard);
    std::vector<std::pair<Path, Case>> known;
    for (const Path& folder : options_.known)
      std::ranges::move(repro::known_cases(folder, lane.target), std::back_inserter(known));
    const std::size_t before_the_marks = ids.size() + known.size();
    std::ranges::move(cases_of_lone_marks(lane), std::back_inserter(known));
    for (const auto& [path, program] : known) shard.replays.push_back({print_case(program)});
    const std::optional<ShardResult> result = run_replays(lane, shard);
    if (!result) return;
    lane.about = result->about;
    lane.summary.merge(result->summary);
    history_.transaction([&] {
      for (std::size_t i = 0; i < result->replayed.size(); ++i) {
        const auto& [status, symptom] = result->replayed[i];
        const bool fails = status == oracle::Status::Failed;
        if (i >= ids.size()) {
          const Path& path = known[i - ids.size()].first;
          if (fails) (i < before_the_marks ? lane.known : lane.marked).push_back({path, symptom, path});
          continue;
        }
        history_.note_verdict(ids[i], lane.about.release, status);
        if (status != oracle::Status::Invalid) history_.note_replay(ids[i], fails, exists(reopening(ids[i])));
        if (!fails) continue;
        history_.note_symptom(ids[i], symptom);
        history_.note_place(ids[i], symptom);
      }
    });
    for (const std::string& id : std::span(ids).first(std::min(ids.size(), result->replayed.size())))
      std::filesystem::remove(reopening(id));
    say(fmt::format("{}: {} earlier findings replayed on {}", lane.key, ids.size(), lane.about.release));
  }

  void replay_in_other_releases(Lane& lane) {
    for (const std::string& python :
         oracle::describe(lane.target).runs_in_python ? options_.other_pythons : std::vector<std::string>()) {
      Shard shard{lane.target};
      shard.target.python = python;
      const std::vector<std::string> ids = add_findings(lane, shard);
      const std::optional<ShardResult> result = run_replays(lane, shard);
      history_.transaction([&] {
        for (std::size_t i = 0; result && i < result->replayed.size(); ++i)
          history_.note_verdict(ids[i], result->about.release, result->replayed[i].status);
      });
    }
  }

  /// Null if its target is none of tonight's.
  const Lane* lane_of(const StoredFinding& finding) const {
    const auto lane = std::ranges::find(lanes_, finding.target, &Lane::key);
    return lane == lanes_.end() ? nullptr : &*lane;
  }

  /// What is fixed explains nothing: a failure that looks like it is another bug, or a fix that fell short.
  std::vector<repro::Pattern> patterns_for(const Lane& lane) {
    std::vector<repro::Pattern> patterns = lane.known;
    for (const StoredFinding& finding : folder_.findings()) {
      const Lane* found_on = lane_of(finding);
      if (found_on == nullptr || history_.status_of(finding.id) == FindingStatus::Fixed) continue;
      for (const repro::Symptom& symptom : history_.symptoms_of(finding.id)) {
        if (const auto seen = as_seen_on(lane, *found_on, symptom))
          patterns.push_back({finding.id, *seen, finding.id});
      }
    }
    patterns.insert(patterns.end(), lane.marked.begin(), lane.marked.end());
    return patterns;
  }

  /// Returns the finding that it is. Another shard of the round may have had it first.
  std::string adopt(Lane& lane, const Found& found) {
    if (found.finding.status == repro::Finding::Status::Flaky) {
      repro::Finding flaky = found.finding;
      flaky.case_file = folder_.keep_flaky(found) / "reduced.case";
      flaky.python_file = Path(flaky.case_file).replace_filename("repro.py");
      lane.summary.add(flaky);
      return "";
    }
    for (const repro::Pattern& earlier : patterns_for(lane)) {
      if (repro::Pattern{.symptom = found.symptom}.repeats(earlier)) return earlier.cause;
    }
    const StoredFinding& stored = folder_.keep(found);
    history_.transaction([&] {
      history_.note_new(stored.id);
      history_.note_symptom(stored.id, found.symptom);
      history_.note_place(stored.id, found.symptom);
      history_.note_verdict(stored.id, lane.about.release, oracle::Status::Failed);
    });
    say(fmt::format("{}: found {}: {}", lane.key, (stored.folder / "reduced.case").string(),
                    found.finding.title));
    return stored.id;
  }

  /// `names` leads from a shard's names for causes to the state's.
  void merge(Lane& lane, ShardResult result, const std::map<std::string, std::string>& names) {
    const auto finding_for = [&](const std::string& cause) {
      const auto stored = std::ranges::find(
          folder_.findings(), names.contains(cause) ? names.at(cause) : cause, &StoredFinding::id);
      return stored == folder_.findings().end() ? nullptr : &*stored;
    };
    history_.transaction([&] {
      history_.note_coverage(lane.key, result.summary.reached);
      for (const repro::Pattern& pattern : result.patterns) {
        const StoredFinding* finding = finding_for(pattern.cause);
        if (finding == nullptr || lane_of(*finding) == nullptr ||
            (pattern.known_as.empty() && !names.contains(pattern.cause)))
          continue;
        if (const auto seen = as_seen_on(*lane_of(*finding), lane, pattern.symptom))
          history_.note_symptom(finding->id, *seen);
      }
      for (const repro::Finding& seen : std::exchange(result.summary.findings, {})) {
        if (const StoredFinding* finding = finding_for(seen.id)) {
          history_.count_sightings(finding->id, seen.count);
        } else if (seen.status == repro::Finding::Status::Known) {
          lane.summary.add(seen);
        }
      }
    });
    result.summary.reached.clear();
    lane.summary.merge(result.summary);
  }

  void run_round(Lane& lane, int places, double seconds) {
    const Shard first{.target = lane.target,
                      .seconds = seconds,
                      .jobs = cluster_->jobs_each(),
                      .filter = options_.filter,
                      .corpus = folder_.corpus_of(lane.key),
                      .queue = folder_.queue_of(lane.key),
                      .known = patterns_for(lane),
                      .reached = history_.coverage_of(lane.key),
                      .excuses_builtin_bugs = std::ranges::any_of(options_.known, repro::is_builtin)};
    std::vector<Shard> shards(places, first);
    for (Shard& shard : shards) {
      shard.seed = random_.next();
      shard.runs = (options_.runs + places - 1) / places;
    }
    lane.summary.has_new_pending = false;  // This round takes it up.

    const double begun = now_seconds();
    const double spent = history_.seconds_spent_on(lane.key);
    const auto note_progress = [&](std::size_t coverage) {
      history_.note_progress(lane.key, spent + now_seconds() - begun, coverage,
                             std::ranges::count(folder_.findings(), lane.key, &StoredFinding::target));
    };
    constexpr int kPointsOfAPlot = 20;
    double next_point = 0;
    std::map<std::string, std::string> names;
    const ShardListener listener{[&](const Found& found) { names[found.finding.id] = adopt(lane, found); },
                                 [&](const repro::Summary& summary, double elapsed) {
                                   if (options_.on_progress) options_.on_progress(summary);
                                   if (elapsed < next_point) return;
                                   next_point = elapsed + seconds / kPointsOfAPlot;
                                   note_progress(first.reached.size() + summary.reached.size());
                                 }};
    for (ShardResult& result : cluster_->run(shards, listener)) {
      if (accept(lane, result)) merge(lane, std::move(result), names);
    }
    note_progress(history_.coverage_of(lane.key).size());
    lane.seconds += now_seconds() - begun;
  }

  /// It costs the next shard a start of Python.
  void empty_scratch_now_and_then() {
    constexpr double kSecondsBetween = 500;
    if (now_seconds() - emptied_at_ < kSecondsBetween) return;
    cluster_->rest();
    folder_.empty_scratch();
    emptied_at_ = now_seconds();
  }

  void fuzz(Lane& lane, double seconds) {
    if (Interrupts::count() > 0) return;
    const Path corpus = folder_.corpus_of(lane.key);
    for (const std::string& reason : set_broken_cases_aside(corpus, folder_.root() / "unreadable"))
      say(folder_.warnings.emplace_back("moved to unreadable/: " + reason));
    say(fmt::format(
        "{}: fuzzing for {}", lane.key,
        options_.runs > 0 ? fmt::format("{} cases", options_.runs) : fmt::format("{:.0f} seconds", seconds)));
    // What is left after a round that was lost early is worth another, and what is left by rounding is not.
    do {
      const double left = seconds - lane.seconds;
      const int places = places_for(lane);
      if (places == 0) return;
      run_round(lane, places, left / std::ceil(left / options_.shard_seconds));
      say(fmt::format("{}: {} cases so far", lane.key, lane.summary.cases()));
      if (Interrupts::count() > 0) return;
      if (const std::string failure = prune_corpus(corpus, lane.target); !failure.empty())
        say(folder_.warnings.emplace_back(
            fmt::format("the corpus of {} is not pruned: {}", lane.key, failure)));
      empty_scratch_now_and_then();
    } while (options_.runs == 0 && seconds - lane.seconds > std::min(seconds, options_.shard_seconds) / 10 &&
             lane.errors.size() < kMostErrors);
    replay_in_other_releases(lane);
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
  std::vector<Lane> lanes_;
};

}  // namespace

Json run_night(const NightOptions& options) { return Night(options).run(); }

}  // namespace stridefuzz::fuzzers
