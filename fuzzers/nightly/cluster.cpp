#include "fuzzers/nightly/cluster.h"

#include <set>

#include "oracle/client/fork_server.h"
#include "oracle/targets/registry.h"
#include "repro/triage/queue.h"
#include "support/errors.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr const char* kRayDriver =
#include "scripts/ray_driver.py.inc"
    ;

class ThisMachine : public Cluster {
 public:
  explicit ThisMachine(int jobs) : jobs_(jobs) {}

  int capacity_for(const oracle::TargetOptions& /*target*/) override { return 1; }
  int jobs_each() const override { return jobs_; }

  std::vector<ShardResult> run(const std::vector<Shard>& shards, const ShardListener& listener) override {
    std::vector<ShardResult> results;
    for (const Shard& shard : shards) {
      keep_running(shard.target);
      results.push_back(run_shard(shard, listener));
    }
    return results;
  }

  void stop_idle_processes() override { shared_.clear(); }

 private:
  /// So that the next shard need not start Python again.
  void keep_running(const oracle::TargetOptions& target) {
    try {
      shared_.insert(oracle::describe(target).share());
    } catch (const Error&) {
      return;  // The shard meets the same error, and reports it.
    }
  }

  int jobs_;
  std::set<std::shared_ptr<void>> shared_;
};

bool needs_gpu(const oracle::TargetOptions& target) { return oracle::describe(target).needs_gpu; }

/// Round robin, over the shards.
std::vector<std::vector<Path>> distribute_pending(const std::vector<Shard>& shards) {
  std::vector<std::vector<Path>> shares(shards.size());
  std::size_t dealt = 0;
  for (const Path& file : repro::QueueFolder::failures_in(shards.front().queue))
    shares[dealt++ % shares.size()].push_back(file);
  return shares;
}

/// Talks to scripts/ray_driver.py.
class RayCluster : public Cluster {
 public:
  explicit RayCluster(const RayOptions& options)
      : options_(options),
        driver_(Child::program(
            {oracle::python_or_default(options.python), "-c", kRayDriver, "--drive", options.address})) {
    capacity_for({});
  }

  int capacity_for(const oracle::TargetOptions& target) override {
    driver_->channel().send(dump({{"do", "count"}}));
    const Json resources = reply().value_or(Json{{"cpus", 1}, {"gpus", 1}});
    const int capacity =
        std::min(resources.value("cpus", 0), resources.value(needs_gpu(target) ? "gpus" : "cpus", 0));
    return options_.most_shards > 0 ? std::min(capacity, options_.most_shards) : capacity;
  }

  void await_capacity(const oracle::TargetOptions& target) override {
    driver_->channel().send(dump({{"do", "grow"}, {"gpus", needs_gpu(target) ? 1 : 0}}));
    reply();
  }

  int jobs_each() const override { return 1; }

  std::vector<ShardResult> run(const std::vector<Shard>& shards, const ShardListener& listener) override {
    constexpr double kSecondsOfGrace = 900;
    Json tasks = Json::array();
    const std::vector<std::vector<Path>> pending = distribute_pending(shards);
    for (const Shard& shard : shards) {
      const double seconds = shard.seconds + kSecondsOfGrace +
                             static_cast<double>(shard.replays.size() + shard.runs) *
                                 oracle::describe(shard.target).seconds_per_case;
      tasks.push_back({{"input", pack_shard(shard, pending[tasks.size()])},
                       {"gpus", needs_gpu(shard.target) ? 1 : 0},
                       {"seconds", seconds}});
    }
    const Json programs = options_.program.empty()
                              ? Json::array({std::filesystem::read_symlink("/proc/self/exe"), "stridefuzz"})
                              : Json::array({options_.program});
    driver_->discard_output();
    driver_->channel().send(dump({{"do", "run"}, {"programs", programs}, {"tasks", tasks}}));

    std::vector<ShardResult> results(shards.size(), {ShardResult::Ending::Lost, "the night was interrupted"});
    std::optional<Json> message;
    for (std::size_t left = shards.size(); left > 0 && (message = reply()); --left) {
      const std::size_t index = message->at("index");
      results.at(index) =
          message->contains("output")
              ? unpack_result(message->value("output", ""), shards[index], pending[index], listener)
          : message->contains("lost") ? ShardResult{ShardResult::Ending::Lost, message->at("lost")}
                                      : ShardResult{ShardResult::Ending::Failed, message->at("failed")};
    }
    return results;
  }

 private:
  /// Empty once the night is interrupted.
  std::optional<Json> reply() {
    while (Interrupts::count() == 0) {
      if (const std::optional<std::string> line = driver_->channel().receive(0.2)) return Json::parse(*line);
      if (!driver_->channel().closed()) continue;
      driver_->finish(5);
      throw EnvironmentError("the driver for Ray at {} {}:\n{}", options_.address, driver_->ending(),
                             driver_->output());
    }
    return std::nullopt;
  }

  RayOptions options_;
  std::unique_ptr<Child> driver_;
};

}  // namespace

std::unique_ptr<Cluster> make_local_cluster(int jobs) { return std::make_unique<ThisMachine>(jobs); }

std::unique_ptr<Cluster> make_ray_cluster(const RayOptions& options) {
  return std::make_unique<RayCluster>(options);
}

}  // namespace stridefuzz::fuzzers
