#include "oracle/targets/target.h"

#include <torch/version.h>

#include "oracle/targets/registry.h"
#include "support/activity.h"
#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

Reference reference_for(const Target& target, const Case& program) {
  const StepScope step(Step::Eager);
  return target.needs_reference() ? observe_reference(program, target.subnormals()) : Reference();
}

std::optional<Verdict> excuse_of(Target& target, const Case& program, const Reference& reference) {
  const StepScope step(Step::Baseline);
  return target.excuse(program, reference);
}

Verdict verdict_of(Target& target, const Case& program, const Reference& reference) {
  const StepScope step(Step::Target);
  return target.judge(program, reference);
}

}  // namespace

std::string_view libtorch_release() { return TORCH_VERSION; }

About Target::about() const { return {"LibTorch " TORCH_VERSION}; }

Verdict Target::judge_python(const PythonProgram& program, Excuse /*order*/) {
  throw Error("{}: the target says that it takes Python programs, and cannot judge one", program.file);
}

Verdict check_case(Target& target, const Case& program, Excuse order) {
  const Reference reference = reference_for(target, program);
  if (!reference.invalid.empty()) return Verdict::invalid(reference.invalid_code, reference.invalid);
  Verdict verdict;
  try {
    const std::optional<Verdict> excused =
        order == Excuse::First ? excuse_of(target, program, reference) : std::nullopt;
    verdict = excused ? *excused : verdict_of(target, program, reference);
    if (order == Excuse::AfterAFailure && verdict.failed())
      verdict = excuse_of(target, program, reference).value_or(verdict);
  } catch (const Refusal& refusal) {
    verdict = {.status = Status::Refused, .reason = refusal.what()};
  }
  verdict.features = reference.features;
  return verdict;
}

std::optional<Verdict> check_spare_call(Target& target, const Case& alone, const Features& features) {
  const auto judge_by = [&](Reference (*observe)(const Case&)) -> std::optional<Verdict> {
    const Reference reference = [&] {
      const StepScope step(Step::Eager);
      return observe(alone);
    }();
    return reference.invalid.empty() ? std::optional(target.judge_spare_call(alone, reference))
                                     : std::nullopt;
  };
  const StepScope step(Step::Target);
  try {
    if (!features.has(Feature::Gradients) && !features.has(Feature::Inexact) && !alone.after) {
      std::optional<Verdict> verdict = judge_by(observe_without_tolerances);
      if (!verdict || !verdict->failed()) return verdict;
    }
    return judge_by(observe_reference);
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

Contract adjusted(Contract contract, const TargetOptions& options) {
  if (options.strict) contract.tighten();
  contract.drop(options.skipped_checks);
  contract.accepted = options.accepted;
  return contract;
}

}  // namespace stridefuzz::oracle
