#include "repro/triage/queue.h"

#include <algorithm>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "oracle/eager/schema.h"
#include "repro/translate/load.h"
#include "repro/translate/own_programs.h"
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

std::string text_of(const Evidence& evidence, const Traits& traits, bool fails_earlier) {
  const oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  Json json{{"version", kQueueVersion},         {"traits", traits},        {"fails_earlier", fails_earlier},
            {"kind", format_as(mismatch.kind)}, {"check", mismatch.check}, {"message", mismatch.message},
            {"gist", mismatch.fingerprint},     {"log", mismatch.log},     {"call", mismatch.call},
            {"subjects", mismatch.subjects}};
  if (const auto& python = evidence.in_python) {
    json["python"] = {{"file", python->original.is_generated() ? Path(python->original.file)
                                                               : fs::absolute(python->original.file)},
                      {"original", python->original.source},
                      {"smallest", python->reduced.source}};
    remember_as_own(dump(json["python"]));
  } else {
    json.update(
        {{"original", print_case(evidence.original)}, {"smallest", print_case(evidence.reduced.program)}});
  }
  return dump(json, 2) + "\n";
}

oracle::Mismatch mismatch_in(const Json& json) {
  const std::optional<oracle::Kind> kind = oracle::kind_named(json.at("kind").get<std::string>());
  if (!kind) throw InputError("there is no such kind of failure");
  return {*kind,
          json.at("check"),
          json.at("message"),
          json.at("gist"),
          json.at("log"),
          "",
          "",
          json.value("call", 0U),
          json.value("subjects", std::vector<std::string>())};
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

Signature signature_in(const Json& json) {
  const oracle::Mismatch mismatch = mismatch_in(json);
  return {mismatch.kind, mismatch.fingerprint, json.at("traits")};
}

Pending pending_in(const Json& json) {
  Pending pending{.fails_earlier = json.at("fails_earlier")};
  if (const auto python = json.find("python"); python != json.end()) {
    if (!is_own(dump(*python)))
      throw InputError("it is Python that somebody else has queued, so it does not run");
    const std::string file = python->at("file");
    pending.evidence = {.reduced = {.mismatch = mismatch_in(json)},
                        .in_python = {{{python->at("original"), file}, {python->at("smallest"), file}}}};
  } else {
    pending.evidence = {case_in(json, "original"), {case_in(json, "smallest"), mismatch_in(json)}};
  }
  return pending;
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
      reading(file, [](const Json& json) { return std::pair(signature_in(json), pending_in(json)); });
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

void Queue::push(const Evidence& evidence, const Traits& traits, bool fails_earlier) {
  const oracle::Mismatch& mismatch = evidence.reduced.mismatch;
  const std::string text =
      evidence.in_python ? evidence.in_python->original.source : print_case(evidence.original);
  const Path name =
      unused_name(folder_.path() / fmt::format("{}-{:016x}", mismatch.kind, stable_hash(text)), kWaiting)
          .stem();
  write_file(waiting(name), text_of(evidence, traits, fails_earlier));
  entries_.insert({name, {{mismatch.kind, mismatch.fingerprint, traits}, fails_earlier}});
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
                        return Entry{signature_in(json), json.at("fails_earlier")};
                      })});
    } catch (const InputError&) {
      if (fs::exists(file)) throw;  // Otherwise another worker has just taken it.
    }
  }
  entries_ = std::move(present);

  const std::vector<Cause>& causes = causes_.all();
  for (auto& [name, entry] : entries_) {
    for (; entry.causes_seen < causes.size(); ++entry.causes_seen) {
      const Signature& cause = causes[entry.causes_seen].signature;
      entry.is_familiar = entry.is_familiar || resembles(cause, entry.signature);
      if (cause.kind != entry.signature.kind) continue;
      const std::size_t shared = std::ranges::count_if(
          cause.traits, [&](const std::string& trait) { return entry.signature.traits.contains(trait); });
      entry.familiarity = std::max(entry.familiarity, shared);
    }
  }
}

std::optional<Pending> Queue::take() {
  for (refresh(); !entries_.empty();) {
    const auto next = std::ranges::min_element(entries_, {}, [](const auto& named) {
      const Entry& entry = named.second;
      // With fewer traits there is less to reduce.
      return std::tuple(entry.is_familiar, entry.fails_earlier, entry.signature.kind, entry.familiarity,
                        entry.signature.traits.size());
    });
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
  const Evidence& evidence = pending.evidence;
  const Traits traits = evidence.in_python ? oracle::traits_of_python(evidence.in_python->reduced.source)
                                           : oracle::run_in_eager(evidence.reduced.program).traits;
  write_file(taken(pending.name), text_of(evidence, traits, pending.fails_earlier));
  fs::rename(taken(pending.name), waiting(pending.name));
}

void Queue::close(const Pending& pending) const {
  fs::rename(taken(pending.name), (folder_.path() / pending.name).concat(kClosed));
}

}  // namespace stridefuzz::repro
