#pragma once

#include <memory>
#include "fuzzers/nightly/shard.h"

namespace stridefuzz::fuzzers {

/// Where shards run.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// How many shards of this target can run at once just now.
  virtual int capacity_for(const oracle::TargetOptions& target) = 0;
  /// Asks a cluster without room for such a shard to scale up, and waits some minutes for that.
  virtual void await_capacity(const oracle::TargetOptions& /*target*/) {}
  /// How many workers each shard has.
  virtual int jobs_each() const = 0;
  /// One round. There is a result for each shard, in order.
  virtual std::vector<ShardResult> run(const std::vector<Shard>& shards, const ShardListener& listener) = 0;
  /// Ends what it keeps running between shards, which may have files in the scratch folder.
  virtual void stop_idle_processes() {}
};

/// One shard at a time, in this process and its `jobs` workers.
std::unique_ptr<Cluster> make_local_cluster(int jobs);

struct RayOptions {
  std::string address;
  std::string python;   // One that has Ray. Empty to have it installed.
  std::string program;  // stridefuzz on the nodes. Empty for where it is here, or else on their PATH.
  int most_shards = 0;  // At once, if set.
};

/// Each shard is a task with one CPU, and one GPU if its target needs that.
std::unique_ptr<Cluster> make_ray_cluster(const RayOptions& options);

}  // namespace stridefuzz::fuzzers
