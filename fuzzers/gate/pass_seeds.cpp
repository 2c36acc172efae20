#include "fuzzers/gate/pass_seeds.h"

#include <algorithm>

#include "corpus/format/parse.h"
#include "fuzzers/sweep/sweep.h"
#include "oracle/client/library.h"
#include "oracle/eager/schema.h"
#include "oracle/runner/runner.h"
#include "repro/translate/load.h"
#include "support/console.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

std::vector<Case> cases_among(const std::vector<std::string>& texts) {
  std::vector<Case> cases;
  for (const std::string& text : texts) {
    try {
      Case program = parse_case(text);
      oracle::check_operators(program, "");
      cases.push_back(std::move(program));
    } catch (const InputError& error) {
      console::explain("A seed is left out: {}\n{}", error.what(), text);
    }
  }
  return cases;
}

void add_library(oracle::TargetOptions& target, const std::string& library) {
  if (std::ranges::count(target.libraries, library) > 0) return;
  oracle::load_library(library, target.python);
  target.libraries.push_back(library);
}

}  // namespace

PassSeeds seeds_of_pass(oracle::TargetOptions& target) {
  if (!target.has_fx_pass()) return {};
  Json answer;
  try {
    answer = oracle::ask_python(
        target,
        {{"do", "seeds_of_pass"},
         {"pass", target.pass},
         {"stage",
          target.name == oracle::kTargetForStages && target.stage.empty() ? "post-grad" : target.stage}},
        "looking for the pass's patterns");
  } catch (const Refusal& death) {
    console::explain("The pass gives no seeds, since it does not survive the search: {}", death.what());
    return {};
  }
  const std::vector<std::string> texts = answer.at("seeds");
  const std::string library = oracle::library_name(answer.at("library"));
  if (answer.at("calls_own_operators")) add_library(target, library);
  std::vector<Case> cases = cases_among(texts);
  for (Case& program : cases) {
    for (Statement& statement : program.fn.statements) {
      // Before AOTAutograd, a pass looks for what people write.
      if (target.stage == "pre-grad") statement.spelling = Spelling::Python;
    }
  }
  return {std::move(cases), answer.at("named_operators"), answer.at("inserted_operators"), library,
          answer.at("numbers")};
}

std::vector<repro::Finding> sweep_inserted_operators(const PassSeeds& seeds,
                                                     const oracle::TargetOptions& target, const Path& out) {
  if (seeds.inserted_operators.empty()) return {};
  // Apart, since the generators would use any operator that is loaded.
  constexpr double kSecondsForAll = 600;
  const auto outcome = oracle::run_once({.seconds_per_case = kSecondsForAll}, [&] {
    const StepScope step(Step::Eager);
    SweepOptions options{.target = {.name = std::string(oracle::kTargetForSweeps),
                                    .libraries = target.libraries,
                                    .python = target.python},
                         .out = out};
    add_library(options.target, seeds.library);
    std::ranges::copy_if(
        operators_to_sweep(), std::back_inserter(options.operators),
        [&](const std::string& op) { return std::ranges::count(seeds.inserted_operators, op) > 0; });
    return Json(run_sweep(options).summary.findings);
  });
  if (const auto* death = std::get_if<oracle::Death>(&outcome))
    throw EnvironmentError("the sweep of the pass's operators has failed: {}", death->mismatch.message);
  return std::get<Json>(outcome);
}

bool holds_several_seeds(const Path& path) {
  if (!repro::is_python(path)) return has_extension(path.native(), ".pt2");
  const std::string source = repro::read_python(path).source;
  return contains(source, "def test") && !contains(source, "def calls");
}

std::vector<Case> seeds_in_file(const Path& path, const oracle::TargetOptions& target) {
  return cases_among(oracle::ask_python(target, {{"do", "seeds_in_file"}, {"file", path.string()}},
                                        "taking seeds from " + path.filename().string())
                         .at("seeds"));
}

}  // namespace stridefuzz::fuzzers
