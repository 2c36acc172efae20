#include "repro/triage/queue.h"

#include <algorithm>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "oracle/eager/schema.h"
#include "repro/translate/load.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHunt = "hunt.json";
constexpr std::string_view kWaiting = ".json";
constexpr std::string_view kTaken = ".taken";  // The worker's number follows.
constexpr std::string_view kClosed = ".taken-and-done";

Path lock_file_in(const Path& folder) {
  make_writable_folder(folder);
  return folder / "lock";
}

Json read_versioned(const Path& file) {
  Json json = Json::parse(read_file(file));
  if (json.at("version") > kQueueVersion) throw InputError("it is from a later stridefuzz");
  return json;
}

std::string text_of(const Pending& pending, const Traits& traits) {
  const oracle::Mismatch& mismatch = pending.smallest.mismatch;
  return dump({{"version", kQueueVersion},
               {"original", print_case(pending.original)},
               {"smallest", print_case(pending.smallest.program)},
               {"traits", traits},
               {"fails_earlier", pending.fails_earlier},
               {"kind", format_as(mismatch.kind)},
               {"check", mismatch.check},
               {"message", mismatch.message},
               {"gist", mismatch.gist},
               {"log", mismatch.log}},
              2) +
         "\n";
}

oracle::Mismatch mismatch_in(const Json& json) {
  const std::optional<oracle::Kind> kind = oracle::kind_named(json.at("kind").get<std::string>());
  if (!kind) throw InputError("there is no such kind of failure");
  return {*kind, json.at("check"), json.at("message"), json.at("gist"), json.at("log")};
}

Case case_in(const Json& json, const char* key) {
  Case program = parse_case(json.at(key).get<std::string>(), key);
  oracle::check_operators(program, key);
  return program;
}

/// Runs `read`, and says which file was at fault if that throws.
template <typename Read>
auto reading(const Path& file, const Read& read) {
  try {
    return read(read_versioned(file));
  } catch (const std::exception& error) {
    throw InputError("{} cannot be read: {}", file.string(), error.what());
  }
}

Symptom symptom_in(const Json& json) {
  const oracle::Mismatch mismatch = mismatch_in(json);
  return {mismatch.kind, mismatch.gist, false, json.at("traits")};
}

bool fails_earlier(const Json& json) { return json.at("fails_earlier"); }

Pending pending_in(const Json& json) {
  return {.original = case_in(json, "original"),
          .smallest = {case_in(json, "smallest"), mismatch_in(json)},
          .fails_earlier = fails_earlier(json)};
}

}  // namespace

QueueFolder::QueueFolder(Path folder, const Hunt& hunt)
    : folder_(std::move(folder)),
      lock_(lock_file_in(folder_), fmt::format("another run is using {}", folder_.string())) {
  std::vector<std::string> known;
  for (const Path& folder : hunt.known) known.push_back(is_builtin(folder) ? folder : fs::absolute(folder));
  write_file(folder_ / kHunt, dump({{"version", kQueueVersion},
                                    {"target", hunt.target},
                                    {"known", known},
                                    {"working_folder", hunt.working_folder.string()}},
                                   2) +
                                  "\n");
  for (const Path& file : failures_in(folder_)) {
    try {
      reading(file, [](const Json& json) { return std::pair(symptom_in(json), pending_in(json)); });
      fs::rename(file, Path(file).replace_extension(kWaiting));
      left_over_.insert(file.stem());
    } catch (const InputError& error) {
      const Path aside = unused_name(Path(file).replace_extension(), ".unreadable");
      fs::rename(file, aside);
      fmt::print(stderr, "stridefuzz: {}. It is now {}.\n", error.what(), aside.filename().string());
    }
  }
}

QueueFolder::~QueueFolder() {
  std::error_code ignored;
  if (std::distance(fs::directory_iterator(folder_, ignored), {}) > 2)
    return;  // More than the lock and hunt.json.
  fs::remove_all(folder_, ignored);
  fs::remove(folder_.parent_path(), ignored);  // If it is empty.
}

std::vector<Path> QueueFolder::all_in(const Path& out) {
  std::vector<Path> folders = entries_of(out / "pending");
  std::erase_if(folders, [](const Path& folder) { return !fs::exists(folder / kHunt); });
  return folders;
}

QueueFolder::Hunt QueueFolder::hunt_of(const Path& folder) {
  return reading(folder / kHunt, [](const Json& json) {
    const std::vector<std::string> known = json.at("known");
    Hunt hunt{json.at("target"), {known.begin(), known.end()}, json.at("working_folder").get<std::string>()};
    hunt.target.self_descriptions.clear();  // They have source code.
    return hunt;
  });
}

std::vector<Path> QueueFolder::failures_in(const Path& folder) {
  std::vector<Path> files = entries_of(folder);
  std::erase_if(files, [](const Path& file) {
    const std::string extension = file.extension();
    return file.filename() == kHunt || (extension != kWaiting && !extension.starts_with(kTaken));
  });
  return files;
}

void QueueFolder::finish(const std::string& name) const { fs::remove((folder_ / name).concat(kClosed)); }

Queue::Queue(const QueueFolder& folder, int worker, Causes& causes)
    : folder_(folder), worker_(worker), causes_(causes) {
  for (const Path& file : entries_of(folder.path())) {
    if (file == taken(file.stem())) fs::rename(file, waiting(file.stem()));
  }
}

Path Queue::waiting(const std::string& name) const { return (folder_.path() / name).concat(kWaiting); }

Path Queue::taken(const std::string& name) const {
  return folder_.path() / fmt::format("{}{}{}", name, kTaken, worker_);
}

bool Queue::push(const Failure& failure, const Traits& traits, bool fails_earlier) {
  // Triage only looks behind these for another cause, and a sample is enough for that.
  constexpr std::size_t kMostFamiliar = 500;
  const Symptom symptom{failure.mismatch.kind, failure.mismatch.gist, false, traits};
  const std::string name = fmt::format("{}-{:016x}", symptom.kind, stable_hash(print_case(failure.program)));
  if (fs::exists(waiting(name)) || (entries_.size() >= kMostFamiliar && causes_.likely_explanation(symptom)))
    return false;
  write_file(waiting(name), text_of({name, failure.program, failure, false, fails_earlier}, traits));
  entries_.insert({name, {symptom, fails_earlier}});
  return true;
}

void Queue::refresh() {
  std::map<std::string, Entry> present;
  for (const fs::directory_entry& listed : fs::directory_iterator(folder_.path())) {
    const Path& file = listed.path();
    if (file.extension() != kWaiting || file.filename() == kHunt) continue;
    if (auto known = entries_.extract(file.stem())) {
      present.insert(std::move(known));
      continue;
    }
    try {
      present.insert({file.stem(), reading(file, [](const Json& json) {
                        return Entry{symptom_in(json), fails_earlier(json)};
                      })});
    } catch (const InputError&) {
      if (fs::exists(file)) throw;  // Otherwise another worker has just taken it.
    }
  }
  entries_ = std::move(present);

  const std::vector<Pattern>& patterns = causes_.patterns();
  for (auto& [name, entry] : entries_) {
    for (; entry.patterns_seen < patterns.size(); ++entry.patterns_seen) {
      const Pattern& pattern = patterns[entry.patterns_seen];
      entry.symptom.in_earlier_stage = pattern.symptom.in_earlier_stage;
      entry.is_explained = entry.is_explained || pattern.explains(entry.symptom);
      if (pattern.symptom.kind != entry.symptom.kind) continue;
      const std::size_t shared = std::ranges::count_if(pattern.symptom.traits, [&](const std::string& trait) {
        return entry.symptom.traits.contains(trait);
      });
      entry.familiarity = std::max(entry.familiarity, shared);
    }
  }
}

std::optional<Pending> Queue::take(Choice choice) {
  for (refresh(); !entries_.empty();) {
    const auto next = std::ranges::min_element(entries_, {}, [](const auto& named) {
      const Entry& entry = named.second;
      // With fewer traits there is less to reduce.
      return std::tuple(entry.is_explained, entry.fails_earlier, entry.symptom.kind, entry.familiarity,
                        entry.symptom.traits.size());
    });
    if (choice == Choice::Unfamiliar && next->second.is_explained) break;
    const std::string name = entries_.extract(next).key();
    std::error_code another_worker_has_it;
    fs::rename(waiting(name), taken(name), another_worker_has_it);
    if (another_worker_has_it) continue;
    Pending pending = reading(taken(name), pending_in);
    pending.name = name;
    pending.is_left_over = folder_.left_over().contains(name);
    return pending;
  }
  return std::nullopt;
}

void Queue::put_back(const Pending& pending) {
  write_file(taken(pending.name), text_of(pending, traits_of(pending.smallest.program)));
  fs::rename(taken(pending.name), waiting(pending.name));
}

void Queue::close(const Pending& pending) const {
  fs::rename(taken(pending.name), (folder_.path() / pending.name).concat(kClosed));
}

}  // namespace stridefuzz::repro
