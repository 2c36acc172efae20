#pragma once

#include <map>

#include "oracle/targets/options.h"
#include "repro/report/finding.h"
#include "repro/triage/causes.h"

// The failures that wait for triage. A queue is a folder below OUT/pending/, with `hunt.json` to say what was
// hunted, and one JSON file for each failure. A worker takes one by renaming it. The file goes only once its
// finding is on the disk, so a kill at any moment loses none.
namespace stridefuzz::repro {

/// Of hunt.json and of a failure's file.
inline constexpr int kQueueVersion = 2;

struct Pending {
  std::string name;
  Evidence evidence;           // As far as an earlier try has reduced it.
  bool is_left_over = false;   // From an earlier run, so that it may not fail any more.
  bool fails_earlier = false;  // It is known to fail on the target's earlier stage too.
};

/// Holds a queue's folder against other runs, and removes it if it is left empty.
class QueueFolder {
 public:
  struct Hunt {
    oracle::TargetOptions target;
    std::vector<Path> known;
    Path working_folder = std::filesystem::current_path();
  };

  /// What an earlier run had taken is put back.
  QueueFolder(Path folder, const Hunt& hunt);
  ~QueueFolder();
  QueueFolder(const QueueFolder&) = delete;
  QueueFolder& operator=(const QueueFolder&) = delete;

  /// The queues in a hunt's --out, or in a night's --state.
  static std::vector<Path> all_in(const Path& out);
  /// Throws InputError if it is damaged, or from a later release.
  static Hunt hunt_of(const Path& folder);
  /// The failures' files, taken or not.
  static std::vector<Path> failures_in(const Path& folder);

  const Path& path() const { return folder_; }
  /// By name: what was there when it was opened.
  const std::set<std::string>& left_over() const { return left_over_; }
  /// Its outcome is safe.
  void finish(const std::string& name) const;

 private:
  Path folder_;
  FileLock lock_;
  std::set<std::string> left_over_;
};

/// One worker's view of a queue.
class Queue {
 public:
  /// What the worker of that number had taken before it died is put back.
  Queue(const QueueFolder& folder, int worker, Causes& causes);

  /// Those that wait, as far as this worker has seen.
  std::size_t size() const { return entries_.size(); }
  void push(const Evidence& evidence, const Traits& traits, bool fails_earlier = false);

  /// First those that resemble no cause. Among them the target's own before those of its earlier stage, then
  /// the worst kind, and then the least familiar.
  std::optional<Pending> take();
  /// With the progress that has been made on it.
  void put_back(const Pending& pending);
  /// It stays pending until QueueFolder::finish, but nobody takes it again.
  void close(const Pending& pending) const;

 private:
  struct Entry {
    Signature signature;
    bool fails_earlier = false;
    std::size_t causes_seen = 0;
    bool is_familiar = false;
    std::size_t familiarity = 0;  // The most traits that it shares with a cause of its kind.
  };

  void refresh();
  Path waiting(const std::string& name) const;
  Path taken(const std::string& name) const;

  const QueueFolder& folder_;
  int worker_;
  Causes& causes_;
  std::map<std::string, Entry> entries_;
};

}  // namespace stridefuzz::repro
