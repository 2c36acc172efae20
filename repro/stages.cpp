#include "repro/stages.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/targets/engine_target.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

bool shows(const oracle::Verdict& verdict, const oracle::Mismatch& failure) {
  return std::ranges::any_of(verdict.mismatches, [&](const oracle::Mismatch& mismatch) {
    return mismatch.is_same_failure(failure);
  });
}

}  // namespace

oracle::Sandbox& Stages::with_backend(const std::string& backend) {
  oracle::TargetOptions options = target_;
  options.name = "torch:" + backend;
  return sandboxes_.try_emplace(backend, options).first->second;
}

bool Stages::fails_with_backend(const std::string& backend, const Failure& failure) {
  return shows(with_backend(backend).check(failure.program), failure.mismatch);
}

Blame Stages::blame(const Failure& failure) {
  if (target_.is_gate())
    return {target_.pass.empty() ? "what differs from the baseline" : "the pass " + target_.pass};
  if (target_.is_engine()) return blame_engine(failure);
  if (target_.name == "schema") return {"LibTorch"};
  return target_.is_torch() ? blame_torch(failure) : Blame{"LibTorch's functionalization"};
}

Blame Stages::blame_engine(const Failure& failure) const {
  const auto fails_with = [&](const oracle::TargetOptions& options) {
    return shows(oracle::Sandbox(options).check(failure.program), failure.mismatch);
  };
  oracle::TargetOptions options = target_;
  options.name = "engine";
  if (!fails_with(options))
    return {target_.name == "engine" ? "the engine" : "the CUDA text, since the interpreter agrees"};
  std::vector<std::string> suspects;
  for (const engine::Pass& pass : oracle::engine_options(target_).pipeline) {
    oracle::TargetOptions without = options;
    without.disabled_passes.push_back(pass.name);
    if (!pass.required && !fails_with(without)) suspects.push_back(pass.name);
  }
  return {suspects.empty()
              ? "the engine, outside its optimizations"
              : fmt::format("the engine, which agrees without {}", fmt::join(suspects, " or without "))};
}

Blame Stages::blame_torch(const Failure& failure) {
  const std::string backend = target_.backend();
  const bool is_stock = backend == "eager" || backend == "inductor" || backend.starts_with("aot_");
  Blame blame;
  const auto fails = [&](const std::string& other) {
    return blame.ablation.emplace_back(other, other == backend || fails_with_backend(other, failure)).second;
  };
  if (fails("eager")) {
    blame.stage = "Dynamo";
  } else if (fails("aot_eager") || backend.starts_with("aot_")) {
    blame.stage = "AOTAutograd";
  } else if (backend == "inductor") {
    if (!bisector_) bisector_ = std::make_unique<oracle::TorchTarget>(target_);
    const std::string culprit = bisector_->bisect(failure.program, failure.mismatch);
    blame.stage = culprit.empty() ? "Inductor" : fmt::format("Inductor ({:.100})", first_line(culprit));
  } else {
    blame.stage = "the backend " + backend;
    fails("inductor");
  }
  if (!is_stock)
    blame.stock_fails_too = std::ranges::any_of(blame.ablation, &std::pair<std::string, bool>::second);
  if (blame.ablation.back().first != backend) fails(backend);
  return blame;
}

}  // namespace stridefuzz::repro
