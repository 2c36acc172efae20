#include "fuzzers/campaign/corpus_folder.h"

#include <algorithm>
#include <regex>
#include <set>
#include "fuzzers/campaign/campaign.h"
#include "oracle/targets/registry.h"
#include "repro/translate/load.h"
#include "support/errors.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostCases = 5000;
constexpr double kSecondsToMerge = 600;

/// The files that we or libFuzzer have written, which are named by a hash. Only these are ever deleted.
std::vector<Path> own_files_in(const Path& corpus) {
  const std::regex hashed(R"([0-9a-f]{16}\.case|[0-9a-f]{40})");
  std::vector<Path> files = entries_of(corpus);
  std::erase_if(files, [&](const Path& file) { return !std::regex_match(file.filename().string(), hashed); });
  return files;
}

/// Returns why it failed, or "".
std::string keep_what_a_merge_keeps(const Path& corpus, const std::string& target) {
  // libFuzzer hands its arguments to a shell, unquoted. So it gets links, under names that we chose.
  const TemporaryFolder folder;
  fs::create_symlink(fs::read_symlink("/proc/self/exe"), folder.path() / "stridefuzz");
  fs::create_directory_symlink(fs::absolute(corpus), folder.path() / "corpus");
  fs::create_directory(folder.path() / "merged");
  const auto merger =
      Child::program({"./stridefuzz", std::string(kMergerFlag) + target, "-merge=1",
                      "-merge_control_file=control", "-use_counters=0", "-timeout=30", "-detect_leaks=0",
                      "-exact_artifact_path=/dev/null", "merged", "corpus/"},
                     {}, folder.path());
  if (merger->finish(kSecondsToMerge) != 0) return "libFuzzer's merge " + merger->ending();
  // libFuzzer does not notice a write that fails, so its own count is checked.
  std::set<std::string> kept;
  for (const Path& path : entries_of(folder.path() / "merged")) kept.insert(read_file(path));
  if (kept.empty() || kept.contains("") ||
      !contains(merger->output(), fmt::format("MERGE-OUTER: {} new files", kept.size())))
    return "libFuzzer's merge did not write the cases that it keeps";
  for (const Path& path : own_files_in(corpus)) {
    if (kept.erase(read_file(path)) == 0) fs::remove(path);
  }
  return "";
}

}  // namespace

void add_to_corpus(const Path& corpus, std::string_view text) {
  write_file(corpus / fmt::format("{:016x}.case", stable_hash(text)), text);
}

std::vector<std::string> set_broken_cases_aside(const Path& corpus, const Path& aside) {
  std::vector<std::string> reasons;
  for (const Path& path : entries_of(corpus)) {
    try {
      repro::read_case(path);
    } catch (const InputError& error) {
      reasons.emplace_back(error.what());
      fs::create_directories(aside);
      fs::rename(path, unused_name(aside / path.stem(), path.extension().string()));
    }
  }
  return reasons;
}

std::string prune_corpus(const Path& corpus, const oracle::TargetOptions& target) {
  const std::string merge_target = oracle::describe(target).merge_target;
  const bool merges = has_libfuzzer() && !merge_target.empty() && !entries_of(corpus).empty();
  std::string failure = merges ? keep_what_a_merge_keeps(corpus, merge_target) : "";
  std::vector<std::pair<fs::file_time_type, Path>> by_age;
  for (const Path& path : own_files_in(corpus)) by_age.emplace_back(fs::last_write_time(path), path);
  std::ranges::sort(by_age, std::greater());
  for (std::size_t i = kMostCases; i < by_age.size(); ++i) fs::remove(by_age[i].second);
  return failure;
}

}  // namespace stridefuzz::fuzzers
