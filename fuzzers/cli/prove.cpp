#include <fmt/ranges.h>

#include "engine/prove/prover.h"
#include "fuzzers/cli/commands.h"
#include "oracle/runner/proving.h"
#include "oracle/runner/runner.h"
#include "repro/translate/load.h"
#include "support/errors.h"

namespace stridefuzz::cli {
namespace {

using oracle::Claim;

std::string line_of(const Claim& claim) {
  const std::string answer = claim.answer != Claim::Answer::Proved
                                 ? fmt::format("{}: {}", claim.answer, claim.detail)
                             : claim.has_concrete_sizes ? "proved at the sizes of this call"
                                                        : "proved";
  return fmt::format("  {}{}: {}\n{}", claim.graph, claim.pass.empty() ? "" : ", " + claim.pass, answer,
                     claim.witnesses.empty() ? "" : "\n" + claim.witnesses.front() + "\n");
}

Json json_of(const Claim& claim) {
  return {{"graph", claim.graph},
          {"pass", claim.pass},
          {"answer", format_as(claim.answer)},
          {"concrete_sizes", claim.has_concrete_sizes},
          {"detail", claim.detail},
          {"counterexample", claim.witnesses.empty() ? Json() : Json(claim.witnesses.front())},
          {"seconds", claim.seconds}};
}

std::vector<Claim> claims_about(const Case& program, bool with_kernels, oracle::Runner& runner) {
  const oracle::Verdict verdict = runner.check(program);
  if (!verdict.shows_no_difference() && !verdict.failed())
    return {{.graph = "the case", .detail = fmt::format("it is {}: {}", verdict.status, verdict.reason)}};
  std::vector<Claim> claims =
      oracle::prove(runner.options(), program, {.of_kernels = with_kernels}, [&](const Case& witness) {
        return runner.check(witness).failed();
      }).claims;
  if (verdict.failed() && std::ranges::count(claims, Claim::Answer::Refuted, &Claim::answer) == 0) {
    claims.push_back({.graph = "the case",
                      .answer = Claim::Answer::Refuted,
                      .detail = "it fails, outside what is proved here: " + verdict.worst().message});
  }
  if (claims.empty()) claims.push_back({.graph = "the case", .detail = "the pass changes nothing in it"});
  return claims;
}

}  // namespace

int prove(const Flags& flags) {
  if (!engine::has_solver())
    throw EnvironmentError(
        "this build has no Z3, and so proves nothing. Install libz3-dev or z3-solver, and build again");
  if (!oracle::describe(flags.target()).prove)
    throw InputError("only the engine's passes and kernels can be proved, and not those of {}",
                     flags.target().name);
  oracle::Runner runner(flags.target());
  oracle::Importer importer(flags.target());
  const std::vector<Path> paths = repro::programs_in(flags.paths);
  if (paths.empty())
    throw InputError("there is no case file or Python program in {}", flags.paths.front().string());
  std::map<Claim::Answer, int> counts;
  Json files = Json::array();
  for (const Path& path : paths) {
    const Case program = repro::load_case(path, importer);
    std::string text =
        fmt::format("{}{}\n", path.string(), program.dynamic ? "" : ", for its static layouts");
    Json claims = Json::array();
    for (const Claim& claim :
         claims_about(program, !flags.skips_kernels && !flags.target().is_gate(), runner)) {
      ++counts[claim.answer];
      text += line_of(claim);
      claims.push_back(json_of(claim));
    }
    files.push_back({{"path", path.string()}, {"dynamic", program.dynamic}, {"claims", claims}});
    if (!flags.json) fmt::print("{}", text);
  }
  using enum Claim::Answer;
  fmt::print(flags.json ? stderr : stdout, "{} proved, {} refuted, {} unknown.\n", counts[Proved],
             counts[Refuted], counts[Unknown]);
  if (flags.json)
    fmt::print("{}\n", dump({{"files", files},
                             {"proved", counts[Proved]},
                             {"refuted", counts[Refuted]},
                             {"unknown", counts[Unknown]}}));
  return counts[Refuted] > 0 ? 1 : counts[Unknown] > 0 ? kInconclusive : 0;
}

}  // namespace stridefuzz::cli
