#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "fuzzers/generate/policy.h"
#include "repro/report/summary.h"
#include "repro/triage/causes.h"

namespace stridefuzz::fuzzers {

/// A piece of a night's work on one target, which needs nothing of the state but its corpus and its queue.
struct Shard {
  struct Replay {
    std::string text;
    oracle::TargetOptions target;  // As it was found.
    int failed_before = -1;        // 1 or 0 if that is known. The other result is then checked a second time.
    std::vector<std::string> earlier;  // The cases that set it off.
    bool is_reduced = true;
    bool is_python = false;
  };

  oracle::TargetOptions target;
  std::vector<Replay> replays;

  double seconds = 0;      // Of fuzzing.
  std::uint64_t runs = 0;  // Replaces `seconds` if set. With neither, the shard replays.
  std::uint64_t seed = 0;
  int jobs = 1;
  Filter filter;
  Path corpus;
  Path queue;
  std::vector<repro::Cause> known;
  std::vector<std::uint64_t> reached;
  std::vector<std::uint64_t> covered;
  bool excuses_builtin_bugs = false;
};

/// A finding with its whole folder, since the machine that made it may be another.
struct Found {
  repro::Finding finding;
  repro::Signature signature;
  Files files;
};

struct ShardResult {
  struct Replayed {
    oracle::Status status = oracle::Status::Invalid;
    bool agrees = false;
    // Of a failure.
    repro::Signature signature;
    std::string upstream;
  };
  enum class Ending : std::uint8_t { Done, Lost, Failed, BadUsage };

  Ending ending = Ending::Done;
  std::string error;
  oracle::About about;
  std::vector<Replayed> replayed;
  repro::Summary summary;
};

struct ShardListener {
  std::function<void(const Found&)> on_found;
  std::function<void(const repro::Summary&, double seconds)> on_progress;  // Only of a shard on this machine.
};

/// What goes wrong is in the result.
ShardResult run_shard(const Shard& shard, const ShardListener& listener);

/// The body of `stridefuzz shard`: from what `pack_shard` wrote to what `unpack_result` reads.
std::string serve_shard(std::string_view packed);
/// `pending` are the files of its queue that it is to take along.
std::string pack_shard(const Shard& shard, const std::vector<Path>& pending);
/// Tells `listener` of the findings, and then brings the shard's corpus and queue up to date.
ShardResult unpack_result(std::string_view packed, const Shard& shard, const std::vector<Path>& pending,
                          const ShardListener& listener);

/// Has temporary files and Inductor's cache go to `folder`, in this process and its children.
void keep_temporary_files_in(const Path& folder);

}  // namespace stridefuzz::fuzzers
