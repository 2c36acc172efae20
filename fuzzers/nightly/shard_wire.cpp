// A shard and its result as JSON, for another machine. None of it is ever stored.

#include <set>

#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/nightly/build_name.h"
#include "fuzzers/nightly/shard.h"
#include "oracle/runner/wire.h"
#include "repro/triage/queue.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Filter, allowed_operators, denied_operators, allowed_dtypes, denied_dtypes,
                                   gradients, constructs, harvested, python_programs, dynamic)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shard::Replay, text, target, failed_before, earlier, is_reduced, is_python)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shard, target, replays, seconds, runs, seed, jobs, filter, known, reached,
                                   covered, excuses_builtin_bugs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Found, finding, signature, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardResult::Replayed, status, agrees, signature, upstream)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardResult, ending, error, about, replayed, summary)

namespace {

std::set<std::string> cases_in(const Path& corpus) {
  std::set<std::string> texts;
  for (const Path& path : entries_of(corpus)) texts.insert(read_file(path));
  return texts;
}

Files read_all(const std::vector<Path>& paths) {
  Files files;
  for (const Path& path : paths) files[path.filename()] = read_file(path);
  return files;
}

void write_all(const Files& files, const Path& folder) {
  for (const auto& [name, text] : files) write_file(folder / Path(name).filename(), text);
}

}  // namespace

std::string pack_shard(const Shard& shard, const std::vector<Path>& pending) {
  return dump({{"release", build_name()},
               {"shard", shard},
               {"corpus", cases_in(shard.corpus)},
               {"pending", read_all(pending)}});
}

std::string serve_shard(std::string_view packed) {
  const Json request = Json::parse(packed, nullptr, /*allow_exceptions=*/false);
  if (!request.is_object() || !request.contains("shard"))
    throw InputError("stdin has no shard; `nightly --ray` sends one");
  if (request.at("release") != build_name())
    throw EnvironmentError("this node has stridefuzz {}, and the night runs {}", build_name(),
                           request.value("release", ""));

  const TemporaryFolder scratch;
  keep_temporary_files_in(scratch.path());
  Shard shard = request.at("shard");
  shard.corpus = scratch.path() / "corpus";
  for (const Json& text : request.at("corpus")) add_to_corpus(shard.corpus, text.get<std::string>());
  shard.queue = scratch.path() / "pending" / "queue";
  write_all(request.at("pending"), shard.queue);

  std::vector<Found> findings;
  const ShardResult result = run_shard(shard, {[&](const Found& found) { findings.push_back(found); }});
  std::set<std::string> added = cases_in(shard.corpus);
  for (const Json& text : request.at("corpus")) added.erase(text.get<std::string>());
  return dump({{"result", result},
               {"found", findings},
               {"corpus", added},
               {"pending", read_all(repro::QueueFolder::failures_in(shard.queue))}});
}

ShardResult unpack_result(std::string_view packed, const Shard& shard, const std::vector<Path>& pending,
                          const ShardListener& listener) {
  const Json reply = Json::parse(packed);
  for (const Json& found : reply.at("found")) listener.on_found(found);
  for (const Json& text : reply.at("corpus")) add_to_corpus(shard.corpus, text.get<std::string>());
  const Files left = reply.at("pending");
  write_all(left, shard.queue);
  for (const Path& file : pending) {
    if (!left.contains(file.filename())) std::filesystem::remove(file);
  }
  return reply.at("result");
}

}  // namespace stridefuzz::fuzzers
