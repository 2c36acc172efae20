#include "fuzzers/campaign/corpus_folder.h"

#include <algorithm>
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

void keep_what_a_merge_keeps(const Path& corpus, const std::string& target) {
  const TemporaryFolder merged;
  const auto merger = Child::program({fs::read_symlink("/proc/self/exe"), std::string(kMergerFlag) + target,
                                      "-merge=1", "-use_counters=0", "-timeout=30", "-detect_leaks=0",
                                      "-exact_artifact_path=/dev/null", merged.path(), fs::absolute(corpus)});
  // libFuzzer does not notice a write that fails, so its own count is checked.
  const int status = merger->finish(kSecondsToMerge);
  std::set<std::string> kept;
  for (const Path& path : entries_of(merged.path())) kept.insert(read_file(path));
  if (status != 0 || kept.empty() || kept.contains("") ||
      !contains(merger->output(), fmt::format("MERGE-OUTER: {} new files", kept.size())))
    return;
  for (const Path& path : entries_of(corpus)) {
    if (kept.erase(read_file(path)) == 0) fs::remove(path);
  }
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
      fs::rename(path, aside / path.filename());
    }
  }
  return reasons;
}

void prune_corpus(const Path& corpus, const oracle::TargetOptions& target) {
  const std::string merge_target = oracle::describe(target).merge_target;
  if (has_libfuzzer() && !merge_target.empty()) keep_what_a_merge_keeps(corpus, merge_target);
  std::vector<std::pair<fs::file_time_type, Path>> by_age;
  for (const Path& path : entries_of(corpus)) by_age.emplace_back(fs::last_write_time(path), path);
  std::ranges::sort(by_age, std::greater());
  for (std::size_t i = kMostCases; i < by_age.size(); ++i) fs::remove(by_age[i].second);
}

}  // namespace stridefuzz::fuzzers
