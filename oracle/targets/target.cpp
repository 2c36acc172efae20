#include "oracle/targets/target.h"

#include "oracle/targets/engine_target.h"
#include "oracle/targets/functionalize_target.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {

std::unique_ptr<Target> make_target(const TargetOptions& options) {
  const std::string& name = options.name;
  if (name == "engine" || name == "engine:host" || name == "engine:cuda")
    return make_engine_target(options, engine_options(options));
  if (name == "functionalize") return make_functionalize_target(options);
  throw InputError("there is no target '{}'; the nearest is '{}'", name,
                   nearest(name, {"engine", "engine:host", "engine:cuda", "functionalize", "torch:aot_eager",
                                  "torch:inductor"}));
}

Verdict check_case(Target& target, const Case& program, const std::function<void()>& on_target) {
  const Reference reference = observe_reference(program);
  if (!reference.invalid.empty()) return {.status = Status::Invalid, .reason = reference.invalid};
  if (on_target) on_target();
  Verdict verdict;
  try {
    verdict = target.judge(program, reference);
  } catch (const Refusal& refusal) {
    verdict = {.status = Status::Refused, .reason = refusal.what()};
  }
  verdict.features = reference.features;
  return verdict;
}

Contract adjusted(Contract contract, const TargetOptions& options) {
  if (options.strict) contract.tighten();
  contract.drop(options.skipped_checks);
  return contract;
}

}  // namespace stridefuzz::oracle
