#include "oracle/targets/torch_target.h"

#include <algorithm>

#include "oracle/targets/refusals.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// Calls `visit(elements, the same of the other run or null)` for all values in a run.
template <typename Visit>
void for_each_elements(Run& run, const Run& other, const Visit& visit) {
  const auto pairwise = [&](auto& mine, const auto& theirs, const auto& elements_of) {
    for (std::size_t i = 0; i < mine.size(); ++i) {
      if (auto* elements = elements_of(mine[i]))
        visit(*elements, i < theirs.size() ? elements_of(theirs[i]) : nullptr);
    }
  };
  const Observation none;
  for (std::size_t i = 0; i < run.size(); ++i) {
    const Observation& theirs = i < other.size() ? other[i] : none;
    pairwise(run[i].inputs, theirs.inputs, [](auto& input) { return &input.storage; });
    for (const auto list : {&Observation::tensors, &Observation::extras, &Observation::at_end})
      pairwise(run[i].*list, theirs.*list, [](auto& tensor) { return &tensor.values; });
    for (const auto list : {&Observation::gradients, &Observation::gradients_by_after}) {
      pairwise(run[i].*list, theirs.*list,
               [](auto& gradient) { return gradient.values ? &*gradient.values : nullptr; });
    }
  }
}

/// For a program that did not import, and of whose rounding nothing is known.
void allow_usual_rounding(Run& run) {
  for_each_elements(run, {}, [](Elements& elements, const Elements*) {
    Extent extent;
    extent.include(elements);
    if (elements.dtype >= DType::Float16)
      elements.slack = std::ldexp(std::max(extent.largest, 1.0), -precision_of(elements.dtype) * 2 / 3);
  });
}

/// Why nothing can be compared with this run, if so.
std::string flaw_of(const Json& calls) {
  for (const Json& call : calls) {
    if (call.contains("error"))
      return fmt::format("eager rejects it at {}: {}", call.value("where", ""),
                         first_line(call.value("error", "")));
    const std::string stopped = call.value("stopped", "");
    const bool by_after = call.contains("undisturbed") && !call.at("undisturbed").contains("stopped");
    if (!stopped.empty() &&
        !(by_after && (stopped_by_write(stopped) || stopped_by_earlier_backward(stopped)))) {
      return fmt::format("eager rejects what comes after the call: {}", first_line(stopped));
    }
  }
  return "";
}

Run eager_run_from(const Json& calls, const Reference* reference) {
  Run eager = run_from(calls);
  for (std::size_t i = 0; i < eager.size(); ++i) {
    // Only the reference knows whether the gradients without `after` are still the right ones.
    const bool still_right =
        reference != nullptr && i < reference->run.size() && !reference->run[i].gradients.empty();
    if (!eager[i].stopped.empty() && !still_right) eager[i].gradients.clear();
  }
  if (reference != nullptr) {
    qualify(eager, reference->run);
  } else {
    allow_usual_rounding(eager);
  }
  return eager;
}

}  // namespace

Contract torch_contract() {
  return {.promised = {"values", "input-storages", "later-values", "gradients", "dtypes", "sizes",
                       "shared-storage", "write-through", "returned-inputs", "input-bases", "common-bases",
                       "requires-grad", "errors", "version-moves", "input-layouts"},
          .best_effort = {"output-identity", "is-leaf", "version-stays", "significant-strides"}};
}

void qualify(Run& run, const Run& reference) {
  for_each_elements(run, reference, [](Elements& elements, const Elements* known) {
    if (known == nullptr) return;
    elements.slack = known->slack;
    if (known->size() == elements.size()) elements.undefined = known->undefined;
  });
}

TorchTarget::TorchTarget(const TargetOptions& options)
    : worker_(options), contract_(adjusted(torch_contract(), options)) {
  worker_.start();
}

About TorchTarget::about() const {
  const Json& worker = worker_.about();
  return {fmt::format("PyTorch {} on Python {}", worker.value("torch", ""), worker.value("python", "")),
          worker.value("device", "")};
}

void TorchTarget::prepare(std::span<const Case> batch) {
  prepared_.clear();
  if (batch.size() == 1) return;
  std::vector<std::string> sources;
  for (const Case& program : batch) {
    const Reference reference = observe_reference(program);
    if (reference.invalid.empty() && !is_excused(&reference))
      sources.push_back(print_python(program, worker_.options().device));
  }
  worker_.ask_about_all(sources);
  // After a crash each is checked alone, and so the right one is blamed.
  const std::optional<Json> reply = worker_.reply();
  for (std::size_t i = 0; reply && i < sources.size(); ++i) {
    if (!reply->at("answers").at(i).is_null()) prepared_[sources[i]] = reply->at("answers")[i];
  }
}

bool TorchTarget::is_excused(const Reference* reference) const {
  return reference != nullptr && !worker_.options().strict && !reference->layout_dependence.empty();
}

Verdict TorchTarget::judge(const Case& program, const Reference& reference) {
  return judge({print_python(program, worker_.options().device)}, &reference, &program.fn);
}

Verdict TorchTarget::judge(const PythonProgram& program, const Reference* reference, const Block* fn) {
  if (is_excused(reference)) return layout_dependent(*reference);
  const auto died = [](const Verdict& verdict) {
    return verdict.failed() && (verdict.worst().kind == Kind::Crash || verdict.worst().kind == Kind::Timeout);
  };
  Verdict verdict = attempt(program, reference, fn);
  if (!died(verdict) && !verdict.reason.starts_with("eager itself")) return verdict;
  // An earlier program's kernel may have done the damage.
  verdict = attempt(program, reference, fn);
  if (!died(verdict)) verdict.notes.emplace_back("a crash or a hang did not happen again");
  return verdict;
}

Verdict TorchTarget::attempt(const PythonProgram& program, const Reference* reference, const Block* fn) {
  std::optional<Json> eager;
  std::optional<Json> target;
  if (const auto answer = prepared_.extract(program.source)) {
    eager = target = answer.mapped();
  } else {
    worker_.ask(runs_pass ? "check" : "check_without_pass", program);
  }
  try {
    if (!eager) eager = worker_.reply();
    if (eager && !target) target = worker_.reply();
  } catch (const InputError& error) {
    if (program.file != PythonProgram().file) throw;
    return {.status = Status::Invalid,
            .reason = fmt::format("this PyTorch cannot make its arguments: {}", error.what())};
  }
  if (!eager)
    return {.status = Status::Invalid, .reason = "eager itself does not survive it: " + worker_.death().gist};
  if (std::string flaw = flaw_of(eager->at("eager")); !flaw.empty())
    return {.status = Status::Invalid, .reason = std::move(flaw)};
  if (!target) return {.status = Status::Failed, .mismatches = {worker_.death()}};

  Verdict verdict = compare_unless_refused(eager_run_from(eager->at("eager"), reference),
                                           run_from(target->at("target")), contract_, fn);
  verdict.feedback = target->at("coverage").get<std::vector<std::uint64_t>>();
  if (target->at("changed_graphs") > 0) verdict.notes.emplace_back(kPassFired);
  for (const Mismatch& mismatch : verdict.mismatches) {
    if (contains(mismatch.log, "No space left on device"))
      throw EnvironmentError("the disk is full: {}", mismatch.message);
  }
  if (verdict.failed()) verdict.mismatches.front().graphs = target->at("story");
  if (verdict.status != Status::Agreed) return verdict;
  if (target->at("graphs") == 0) return {.status = Status::Refused, .reason = "Dynamo compiled none of it"};
  verdict.notes.emplace_back(target->at("breaks") == 0 ? "compiled whole"
                                                       : "compiled in part, around graph breaks");
  return verdict;
}

std::string TorchTarget::bisect(const Case& program, const Mismatch& failure) {
  const Reference reference = observe_reference(program);
  worker_.ask("bisect", {print_python(program, worker_.options().device)});
  const std::optional<Json> eager = worker_.reply();
  for (std::optional<Json> reply; eager && (reply = worker_.reply());) {
    if (reply->contains("culprit")) return reply->at("culprit");
    const Verdict verdict = compare_unless_refused(eager_run_from(eager->at("eager"), &reference),
                                                   run_from(reply->at("target")), contract_, &program.fn);
    worker_.answer(std::ranges::none_of(
        verdict.mismatches, [&](const Mismatch& mismatch) { return mismatch.is_same_failure(failure); }));
  }
  return "";
}

}  // namespace stridefuzz::oracle
