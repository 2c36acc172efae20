#include "support/usage.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "support/files.h"
#include "support/text.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

struct Stat {
  char state = 'X';
  pid_t group = 0;
  double cpu_seconds = 0;
};

Stat read_stat(const Path& folder) {
  // Counted from the state, which is field 3 in proc(5).
  constexpr std::size_t kGroup = 2;
  constexpr std::size_t kFirstTime = 11;
  constexpr std::size_t kTimes = 4;
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line);
  const std::size_t name_end = line.rfind(") ");  // The name may hold anything.
  if (name_end == std::string::npos) return {};
  const std::vector<std::string_view> fields = split(std::string_view(line).substr(name_end + 2), " ");
  if (fields.size() < kFirstTime + kTimes) return {};
  Stat stat{fields[0][0], std::stoi(std::string(fields[kGroup]))};
  double ticks = 0;
  for (std::size_t i = 0; i < kTimes; ++i) ticks += std::stod(std::string(fields[kFirstTime + i]));
  stat.cpu_seconds = ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
  return stat;
}

/// Processes come and go meanwhile, which is no error.
template <typename Visit>
void for_each_numbered(const Path& folder, const Visit& visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (std::isdigit(entry->path().filename().c_str()[0]) != 0) visit(entry->path());
  }
}

}  // namespace

std::vector<pid_t> children_of(pid_t pid) {
  std::vector<pid_t> children;
  std::ifstream list(fmt::format("/proc/{0}/task/{0}/children", pid));
  for (pid_t child = 0; list >> child;) children.push_back(child);
  return children;
}

double private_megabytes(pid_t pid) {
  double total_pages = 0;
  double resident_pages = 0;
  double file_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> total_pages >> resident_pages >> file_pages;
  return (resident_pages - file_pages) * getpagesize() / 1e6;
}

double private_megabytes_with_children(pid_t pid) {
  double most = private_megabytes(pid);
  for (const pid_t child : children_of(pid)) most = std::max(most, private_megabytes(child));
  return most;
}

double cpu_seconds_below(pid_t pid) {
  double seconds = 0;
  for (const pid_t child : children_of(pid)) {
    seconds += read_stat(fmt::format("/proc/{}", child)).cpu_seconds;
    seconds += cpu_seconds_below(child);
  }
  return seconds;
}

Usage usage_of_groups(std::span<const pid_t> groups) {
  Usage usage;
  for_each_numbered("/proc", [&](const Path& process) {
    const Stat stat = read_stat(process);
    if (std::ranges::count(groups, stat.group) == 0) return;
    usage.cpu_seconds += stat.cpu_seconds;
    for_each_numbered(process / "task", [&](const Path& thread) {
      const char state = read_stat(thread).state;
      if (state == 'R' || state == 'D' || state == 'T') usage.is_asleep = false;
    });
  });
  return usage;
}

}  // namespace stridefuzz
