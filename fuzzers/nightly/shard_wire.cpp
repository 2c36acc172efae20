// A shard and its result as JSON, for another machine. None of it is ever stored.

#include <set>

#include "fuzzers/campaign/corpus_folder.h"
#include "fuzzers/nightly/shard.h"
#include "oracle/targets/wire.h"
#include "support/errors.h"
#include "support/version.h"

namespace stridefuzz::oracle {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TargetOptions, name, strict, skipped_checks, libraries, timeout, megabytes,
                                   disabled_passes, drop_lone_base, no_recompute, no_donation, python, device,
                                   compiled_autograd, pass, baseline_python)
}  // namespace stridefuzz::oracle

namespace stridefuzz::fuzzers {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Filter, allowed_operators, denied_operators, allowed_dtypes, denied_dtypes,
                                   gradients)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shard::Replay, text, failed_before)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shard, target, replays, seconds, seed, jobs, filter, known, reached)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Found, finding, symptom, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardResult::Replayed, status, symptom)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardResult, ending, error, about, replayed, summary, patterns)

namespace {

std::set<std::string> cases_in(const Path& corpus) {
  std::set<std::string> texts;
  for (const Path& path : entries_of(corpus)) texts.insert(read_file(path));
  return texts;
}

}  // namespace

std::string pack_shard(const Shard& shard) {
  return dump({{"release", kVersion}, {"shard", shard}, {"corpus", cases_in(shard.corpus)}});
}

std::string serve_shard(std::string_view packed) {
  const Json request = Json::parse(packed, nullptr, /*allow_exceptions=*/false);
  if (!request.is_object() || !request.contains("shard"))
    throw InputError("stdin has no shard; `nightly --ray` sends one");
  if (request.at("release") != kVersion)
    throw EnvironmentError("this node has stridefuzz {}, and the night runs {}", kVersion,
                           request.value("release", ""));

  const TemporaryFolder scratch;
  keep_temporary_files_in(scratch.path());
  Shard shard = request.at("shard");
  shard.corpus = scratch.path() / "corpus";
  for (const Json& text : request.at("corpus")) add_to_corpus(shard.corpus, text.get<std::string>());

  std::vector<Found> findings;
  const ShardResult result = run_shard(shard, {[&](const Found& found) { findings.push_back(found); }});
  std::set<std::string> added = cases_in(shard.corpus);
  for (const Json& text : request.at("corpus")) added.erase(text.get<std::string>());
  return dump({{"result", result}, {"found", findings}, {"corpus", added}});
}

ShardResult unpack_result(std::string_view packed, const Path& corpus, const ShardListener& listener) {
  const Json reply = Json::parse(packed);
  for (const Json& found : reply.at("found")) listener.on_found(found);
  for (const Json& text : reply.at("corpus")) add_to_corpus(corpus, text.get<std::string>());
  return reply.at("result");
}

}  // namespace stridefuzz::fuzzers
