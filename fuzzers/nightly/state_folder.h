#pragma once

#include <string>
#include <vector>
#include "fuzzers/nightly/shard.h"

namespace stridefuzz::fuzzers {

/// The name under which a state knows a target. Findings on another device are other findings.
std::string key_of(const std::string& target, const std::string& device);

struct StoredFinding {
  std::string id;      // The name of its folder.
  std::string target;  // As `key_of` gives it.
  Path folder;
  Json description;  // Its finding.json.
  // From there, until a replay finds them anew.
  std::optional<repro::Signature> signature;
  std::string upstream;

  bool is_python() const { return !exists(folder / "reduced.case") && exists(folder / "reduced.py"); }
  Path reduced() const { return folder / (is_python() ? "reduced.py" : "reduced.case"); }
};

/// Of all that a night writes. It only reads `marks/`, which may be a link into a repository.
void refuse_links_out_of_the_state(const Path& root);

/// Throws InputError if it is damaged.
StoredFinding read_finding(const Path& folder);

/// The plain files of a state, locked against other runs. A kill at any moment leaves them whole.
class StateFolder {
 public:
  explicit StateFolder(const Path& root);
  ~StateFolder();
  StateFolder(const StateFolder&) = delete;
  StateFolder& operator=(const StateFolder&) = delete;

  const Path& root() const { return root_; }
  Path corpus_of(const std::string& target) const;
  Path queue_of(const std::string& target) const { return root_ / "pending" / corpus_of(target).filename(); }
  const std::vector<StoredFinding>& findings() const { return findings_; }
  std::vector<StoredFinding>& findings() { return findings_; }

  /// It is on the disk when this returns, under a name that no other has.
  const StoredFinding& keep(const Found& found);
  /// Only the latest few stay, and any that somebody has edited. Returns its folder.
  Path keep_flaky(const Found& found) const;
  /// Temporary files go into the state, so that the next run finds what a killed one left.
  void empty_scratch() const;

  /// For a folder in `findings/` that cannot be read. The folder is left as it is.
  void warn_of_unreadable_finding(const std::string& warning);

  std::size_t unreadable_findings = 0;
  std::vector<std::string> warnings;

 private:
  Path scratch() const { return root_ / ".scratch"; }

  Path root_;
  FileLock lock_;
  std::vector<StoredFinding> findings_;
};

}  // namespace stridefuzz::fuzzers
