#include "oracle/targets/target.h"

#include <algorithm>

#include <torch/version.h>
#include "oracle/targets/engine_target.h"
#include "oracle/targets/functionalize_target.h"
#include "oracle/targets/gate_target.h"
#include "oracle/targets/schema_target.h"
#include "oracle/targets/torch_target.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {

double TargetOptions::seconds_per_case() const {
  if (timeout > 0) return timeout;
  // A pass that hangs should not take a gate's whole budget with it.
  if (!pass.empty() && (name == "engine" || name == "torch:aot_eager")) return is_torch() ? 20 : 5;
  return is_torch() ? 180 : 30;
}

std::size_t TargetOptions::batch_size() const {
  if (name == "engine:host" || name == "engine:cuda") return 200;
  return name == "torch:inductor" && hunting && device == "cpu" && !is_gate() && !compiled_autograd ? 40 : 1;
}

About Target::about() const { return {"LibTorch " TORCH_VERSION}; }

void check_target_name(const std::string& name) {
  const std::vector<std::string> names{"engine", "engine:host",     "engine:cuda",   "functionalize",
                                       "schema", "torch:aot_eager", "torch:inductor"};
  if (std::ranges::count(names, name) > 0 || (name.starts_with("torch:") && name != "torch:")) return;
  throw InputError("there is no target '{}'; the nearest is '{}'", name, nearest(name, names));
}

std::unique_ptr<Target> make_target(const TargetOptions& options) {
  check_target_name(options.name);
  if (options.is_gate()) return make_gate_target(options);
  if (options.is_torch()) return std::make_unique<TorchTarget>(options);
  if (options.device != "cpu")
    throw InputError("--device is for torch targets; the engine's GPU target is engine:cuda");
  if (options.name == "schema") return make_schema_target(options);
  return options.is_engine() ? make_engine_target(options, engine_options(options))
                             : make_functionalize_target(options);
}

Verdict check_case(Target& target, const Case& program, const std::function<void()>& on_target) {
  const Reference reference = target.needs_reference() ? observe_reference(program) : Reference();
  if (!reference.invalid.empty()) return {.status = Status::Invalid, .reason = reference.invalid};
  Verdict verdict;
  try {
    if (std::optional<Verdict> excused = target.excuse(program, reference)) return *excused;
    if (on_target) on_target();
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
