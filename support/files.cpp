#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "support/errors.h"

namespace stridefuzz {
namespace {

bool write_directly(const Path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  return file.good();
}

void refuse_link_out_of(const Path& root, const Path& path) {
  if (!is_symlink(path)) return;
  std::error_code is_broken;  // A write through a broken link would create what it names, wherever that is.
  const Path target = canonical(path, is_broken);
  if (!is_broken && *target.lexically_relative(canonical(root)).begin() != "..") return;
  throw InputError(
      "{} is a link to {}, and nothing is written through a link that leaves {}. Remove the link",
      path.string(), read_symlink(path).string(), root.string());
}

}  // namespace

std::string read_file(const Path& path, std::size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (file.read(chunk.data(), chunk.size()) || file.gcount() > 0) {
    text.append(chunk.data(), file.gcount());
    if (text.size() > max_bytes) {
      throw InputError("{}: the file is larger than the limit of {} bytes", path.string(), max_bytes);
    }
  }
  if (!file.eof()) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  return text;
}

void write_file(const Path& path, std::string_view text) {
  std::error_code ignored;  // A folder that cannot be made shows up as a failed write.
  std::filesystem::create_directories(path.parent_path(), ignored);
  const Path draft = fmt::format("{}.{}.tmp", path.string(), getpid());
  std::filesystem::remove(draft, ignored);
  if (write_directly(draft, text) && std::rename(draft.c_str(), path.c_str()) == 0) return;

  const std::string reason = std::strerror(errno);
  std::filesystem::remove(draft, ignored);
  throw EnvironmentError("cannot write {}: {}", path.string(), reason);
}

void write_named_file(const Path& path, std::string_view text) {
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(path, ignored);
  if (!exists(status) || is_regular_file(status)) return write_file(path, text);
  if (!write_directly(path, text))
    throw EnvironmentError("cannot write {}: {}", path.string(), std::strerror(errno));
}

Files read_folder(const Path& folder) {
  Files files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(folder)] = read_file(entry.path());
  }
  return files;
}

void write_folder(const Path& folder, const Files& files) {
  // The draft goes one level up, so that it never shows in a listing of the folder's parent.
  const Path draft = folder.parent_path().parent_path() / fmt::format(".draft-{}", getpid());
  std::filesystem::remove_all(draft);
  try {
    for (const auto& [name, text] : files) {
      write_file(draft / name, text);
      sync_to_disk(draft / name);
    }
    sync_to_disk(draft);
    std::filesystem::create_directories(folder.parent_path());
    std::filesystem::rename(draft, folder);
  } catch (const std::exception&) {
    std::error_code ignored;
    std::filesystem::remove_all(draft, ignored);
    throw;
  }
  sync_to_disk(folder.parent_path());
}

void make_writable_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK) != 0) error = {errno, std::generic_category()};
  if (error) throw InputError("cannot write to the folder {}: {}", path.string(), error.message());
}

void sync_to_disk(const Path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor < 0 || fsync(descriptor) != 0 ? errno : 0;
  if (descriptor >= 0) close(descriptor);
  if (error != 0 && error != EINVAL)
    throw EnvironmentError("cannot write {}: {}", path.string(), std::strerror(error));
}

Path unused_name(const Path& path, std::string_view suffix,
                 const std::function<bool(const Path&)>& can_be_reused) {
  Path name = Path(path).concat(suffix);
  for (int number = 2; exists(symlink_status(name)) && !(can_be_reused && can_be_reused(name)); ++number)
    name = fmt::format("{}-{}{}", path.string(), number, suffix);
  return name;
}

void refuse_links_out_of(const Path& root, const std::vector<Path>& parts) {
  namespace fs = std::filesystem;
  std::set<Path> seen;  // A link may lead to another folder of `root`, which may have links of its own.
  std::vector<Path> waiting;
  for (const Path& part : parts) waiting.push_back(root / part);
  while (!waiting.empty()) {
    const Path path = std::move(waiting.back());
    waiting.pop_back();
    refuse_link_out_of(root, path);
    std::error_code is_gone;  // Another run may be at work there.
    if (!fs::is_directory(path, is_gone) || !seen.insert(fs::canonical(path, is_gone)).second) continue;
    waiting.insert(waiting.end(), fs::directory_iterator(path, is_gone), {});
  }
}

std::vector<Path> entries_of(const Path& folder) {
  if (!std::filesystem::is_directory(folder)) return {};
  std::vector<Path> entries{std::filesystem::directory_iterator(folder), {}};
  std::ranges::sort(entries);
  return entries;
}

FileLock::FileLock(const Path& path, std::string_view if_held)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644)) {
  if (descriptor_ < 0) throw EnvironmentError("cannot open {}: {}", path.string(), std::strerror(errno));
  while (flock(descriptor_, if_held.empty() ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
    const int error = errno;
    if (error == EINTR) continue;
    close(descriptor_);
    if (error == EWOULDBLOCK) throw InputError("{}", if_held);
    throw EnvironmentError("cannot lock {}: {}", path.string(), std::strerror(error));
  }
}

FileLock::~FileLock() { close(descriptor_); }

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "stridefuzz-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw EnvironmentError("cannot create {}: {}", name, std::strerror(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace stridefuzz
