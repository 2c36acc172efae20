#include "fuzzers/nightly/state_folder.h"

#include <algorithm>
#include "repro/report/finding.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

namespace fs = std::filesystem;

Path made(const Path& root) {
  make_writable_folder(root);
  return fs::canonical(root);
}

}  // namespace

StoredFinding read_finding(const Path& folder) try {
  const Json description = Json::parse(read_file(folder / "finding.json"));
  if (description.at("version") > repro::kFindingVersion) throw InputError("it is from a later stridefuzz");
  for (const char* key : {"kind", "title", "message", "stage"})
    description.at(key).get_ref<const std::string&>();
  description.value("location", std::vector<oracle::Place>());
  return {folder.filename(), key_of(description.at("target"), description.value("device", "cpu")), folder,
          description};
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

void StateFolder::put(const Found& found, const Path& folder) {
  Files files;
  for (const auto& [name, text] : found.files)
    files[Path(name).filename()] = text;  // Another machine chose the names.
  write_folder(folder, files);
}

const StoredFinding& StateFolder::keep(const Found& found) {
  const Path folder = unused_name(root_ / "findings" / Path(found.finding.id).filename());
  put(found, folder);
  return findings_.emplace_back(read_finding(folder));
}

Path StateFolder::keep_flaky(const Found& found) const {
  constexpr std::size_t kMostFlaky = 50;
  Path folder = root_ / "flaky" / Path(found.finding.id).filename();
  fs::remove_all(folder);
  std::vector<Path> earlier = entries_of(folder.parent_path());
  std::ranges::sort(earlier, std::greater(), [](const Path& path) { return fs::last_write_time(path); });
  for (std::size_t i = kMostFlaky - 1; i < earlier.size(); ++i) fs::remove_all(earlier[i]);
  put(found, folder);
  return folder;
}

}  // namespace stridefuzz::fuzzers
