#include "oracle/runner/proving.h"

#include "corpus/format/parse.h"
#include "oracle/runner/supervised.h"
#include "oracle/targets/registry.h"
#include "support/errors.h"

namespace stridefuzz::oracle {

Proofs prove(const TargetOptions& options, const Case& program, ProofRequest request,
             const std::function<bool(const Case&)>& fails, const std::function<bool()>& should_stop) {
  // The solver is bounded by steps. This limit is only for a pass that hangs, or a program that is huge.
  constexpr double kSeconds = 120;
  const auto task = [&]() -> Json {
    const StepScope step(Step::Target);
    try {
      return describe(options).prove(program, request);
    } catch (const InputError&) {
      throw;
    } catch (const std::exception& error) {
      return Proofs{{{.graph = "the compilation", .detail = error.what()}}};
    }
  };
  const std::variant<Json, Death> outcome =
      run_once({options.timeout > 0 ? options.timeout : kSeconds, options.megabytes}, task, should_stop);
  if (const Death* death = std::get_if<Death>(&outcome))
    return {{{.graph = "the compilation", .detail = death->mismatch.message}}};
  Proofs proofs = std::get<Json>(outcome);
  std::map<std::string, bool> tried;
  const auto refutes = [&](const std::string& witness) {
    if (!tried.contains(witness)) tried[witness] = fails(parse_case(witness));
    return tried[witness];
  };
  for (Claim& claim : proofs.claims) {
    const std::vector<std::string> witnesses = std::exchange(claim.witnesses, {});
    if (const auto witness = std::ranges::find_if(witnesses, refutes); witness != witnesses.end()) {
      claim.answer = Claim::Answer::Refuted;
      claim.witnesses = {*witness};
      if (claim.detail.empty()) claim.detail = "it holds at the sizes of this call, and fails at others";
    } else if (witnesses.size() > 1) {
      claim.detail = fmt::format("the solver suspects that {}, but a run does not fail", claim.detail);
    }
  }
  return proofs;
}

}  // namespace stridefuzz::oracle
