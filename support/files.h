#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace stridefuzz {

using Path = std::filesystem::path;

/// Throws InputError when the file cannot be read or holds more than `max_bytes`.
std::string read_file(const Path& path, std::size_t max_bytes = std::size_t{1} << 30);

/// Creates the folders on the way. A reader sees the old file or the new one, never a part. A link of that
/// name is replaced, and not followed.
void write_file(const Path& path, std::string_view text);

/// Likewise for a file that the command line names, which may be a link or a device such as /dev/stdout.
void write_named_file(const Path& path, std::string_view text);

/// The text of each file, by its path within a folder.
using Files = std::map<std::string, std::string>;

/// All files below `folder`.
Files read_folder(const Path& folder);

/// Creates `folder`, and never replaces one that has files. It is whole and on the disk, or else absent,
/// whatever happens meanwhile.
void write_folder(const Path& folder, const Files& files);

/// Creates it if need be. Throws InputError if files cannot be made in it, before any work is lost.
void make_writable_folder(const Path& path);

/// Calls fsync on a file or a folder, so that it outlasts a loss of power.
void sync_to_disk(const Path& path);

/// The first of `path`, `path-2`, `path-3` and so on that, with `suffix` after it, names nothing, or for
/// which `can_be_reused` holds.
Path unused_name(const Path& path, std::string_view suffix = "",
                 const std::function<bool(const Path&)>& can_be_reused = {});

/// Throws InputError if one of the `parts` of `root`, or anything below one, is a link to a place outside
/// `root`. A stranger may have made the folder, so this comes before anything is written there.
void refuse_links_out_of(const Path& root, const std::vector<Path>& parts);

/// What is in a folder, sorted. Nothing if there is no such folder.
std::vector<Path> entries_of(const Path& folder);

/// The lock on a file, which is created if need be. It ends with the process, however that ends.
class FileLock {
 public:
  /// Waits until the lock is free. Given `if_held`, it throws an InputError with that message instead.
  explicit FileLock(const Path& path, std::string_view if_held = "");
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

/// A private folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace stridefuzz
