#include "fuzzers/nightly/state_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include "repro/report/finding.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

namespace fs = std::filesystem;

Path made(const Path& root) {
  make_writable_folder(root);
  refuse_links_out_of_the_state(root);
  const Path report = root / "report";
  for (const char* name : {"index.html", "summary.md"}) {
    if (exists(report / name) && !exists(report / "report.json"))
      throw InputError("{} is no night's, and would be overwritten. Give --state another folder",
                       (report / name).string());
  }
  return fs::canonical(root);
}

/// A flaky failure's folder has this file, with a hash of all the others as they were written.
constexpr const char* kChecksum = ".checksum";

std::string checksum_of(Files files) {
  files.erase(kChecksum);
  return fmt::format("{:016x}\n", stable_hash(fmt::to_string(files)));
}

bool is_untouched(const Path& folder) {
  return is_regular_file(folder / kChecksum) &&
         read_file(folder / kChecksum) == checksum_of(read_folder(folder));
}

Files files_of(const Found& found) {
  Files files;
  for (const auto& [name, text] : found.files)
    files[Path(name).filename()] = text;  // Another machine chose the names.
  return files;
}

}  // namespace

void refuse_links_out_of_the_state(const Path& root) {
  refuse_links_out_of(root, {"corpus", "findings", "flaky", "lock", "pending", "report", "state.sqlite",
                             "state.sqlite-journal", "state.sqlite-shm", "state.sqlite-wal", "unreadable"});
}

StoredFinding read_finding(const Path& folder) try {
  const Json description = Json::parse(read_file(folder / "finding.json"));
  if (description.at("version") > repro::kFindingVersion) throw InputError("it is from a later stridefuzz");
  for (const char* key : {"kind", "title", "message", "stage"})
    description.at(key).get_ref<const std::string&>();
  description.value("location", std::vector<oracle::Place>());
  StoredFinding finding{folder.filename(),
                        key_of(description.at("target"), description.value("device", "cpu")), folder,
                        description};
  if (description.contains("signature"))
    finding.signature = description.at("signature").get<repro::Signature>();
  if (description.value("upstream", Json()).is_string()) finding.upstream = description.at("upstream");
  return finding;
} catch (const Json::exception& error) {
  throw InputError("its finding.json is damaged: {}", error.what());
}

std::string key_of(const std::string& target, const std::string& device) {
  return device == "cpu" ? target : target + " on " + device;
}

StateFolder::StateFolder(const Path& root)
    : root_(made(root)), lock_(root_ / "lock", fmt::format("another run is using {}", root.string())) {
  empty_scratch();
  keep_temporary_files_in(scratch());
  for (const Path& folder : entries_of(root_ / "findings")) {
    try {
      if (fs::is_directory(folder)) findings_.push_back(read_finding(folder));
    } catch (const std::exception& error) {
      warn_of_unreadable_finding(fmt::format("{} is left out: {}", folder.string(), error.what()));
    }
  }
}

StateFolder::~StateFolder() {
  std::error_code ignored;
  fs::remove_all(scratch(), ignored);
}

void StateFolder::warn_of_unreadable_finding(const std::string& warning) {
  if (std::ranges::count(warnings, warning) > 0) return;
  warnings.push_back(warning);
  ++unreadable_findings;
}

void StateFolder::empty_scratch() const {
  std::error_code error;  // A compiler that is still dying may hold on to a folder. It goes next time.
  fs::remove_all(scratch(), error);
  fs::create_directories(scratch(), error);
  if (error) throw EnvironmentError("cannot create {}: {}", scratch().string(), error.message());
}

Path StateFolder::corpus_of(const std::string& target) const {
  constexpr std::size_t kLongest = 60;
  std::string name = replace_all(target, ":", "-");
  const bool is_plain = name.size() <= kLongest && !contains(name, "/");
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, '-');
  return root_ / "corpus" /
         (is_plain ? name : fmt::format("{:.{}}-{:06x}", name, kLongest, stable_hash(target) >> 40));
}

const StoredFinding& StateFolder::keep(const Found& found) {
  const Path folder = unused_name(root_ / "findings" / Path(found.finding.id).filename());
  write_folder(folder, files_of(found));
  return findings_.emplace_back(read_finding(folder));
}

Path StateFolder::keep_flaky(const Found& found) const {
  constexpr std::size_t kMostFlaky = 50;
  Path folder = unused_name(root_ / "flaky" / Path(found.finding.id).filename(), "", is_untouched);
  fs::remove_all(folder);
  std::vector<Path> earlier = entries_of(folder.parent_path());
  std::erase_if(earlier, std::not_fn(is_untouched));
  std::ranges::sort(earlier, std::greater(), [](const Path& path) { return fs::last_write_time(path); });
  for (std::size_t i = kMostFlaky - 1; i < earlier.size(); ++i) fs::remove_all(earlier[i]);
  Files files = files_of(found);
  files[kChecksum] = checksum_of(files);
  write_folder(folder, files);
  return folder;
}

}  // namespace stridefuzz::fuzzers
