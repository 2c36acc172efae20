// LibTorch's Functionalize dispatch key.

#include <algorithm>

#include "oracle/checks/refusals.h"
#include "oracle/eager/run_functionalized.h"
#include "oracle/observe/observe.h"
#include "oracle/targets/target.h"
#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

/// These come from how the target wraps its inputs, and would be no fault of LibTorch's.
void refuse_what_wrapping_breaks(const Tensors& arguments) {
  for (const at::Tensor& input : arguments) {
    for (const at::Tensor& other : arguments) {
      if (input.is_alias_of(other) && input.dtype() != other.dtype())
        throw Refusal("the target wraps a storage as one dtype");
    }
  }
}

class FunctionalizeTarget : public Target {
 public:
  FunctionalizeTarget(Contract contract, bool strict) : contract_(std::move(contract)), strict_(strict) {}

  Verdict judge(const Case& program, const Reference& reference) override {
    if (reference.features.has(Feature::Gradients) || program.after)
      throw Refusal("the target has no gradients and no steps after a call");
    if (reference.features.has(Feature::StorageResize)) throw Refusal("the target cannot resize a storage");
    if (!strict_ && !reference.layout_dependence.empty()) return layout_dependent(reference);

    const auto fn = [&](Tensors& arguments) {
      refuse_what_wrapping_breaks(arguments);
      return run_functionalized([&](const Tensors& wrapped) { return Frame(wrapped).run(program.fn); },
                                arguments);
    };
    const Run run = observe(program, fn, reference);
    Verdict verdict = compare_unless_refused(reference.run, run, contract_, &program.fn);
    verdict.feedback = reference.situations;
    return verdict;
  }

 private:
  Contract contract_;
  bool strict_;
};

}  // namespace

Description describe_functionalize(const TargetOptions& options) {
  const Contract contract =
      adjusted({.promised = {"values", "input-storages", "dtypes", "sizes", "errors"}}, options);
  return {
      .start = [contract,
                strict = options.strict] { return std::make_unique<FunctionalizeTarget>(contract, strict); },
      .contract = contract,
      .profile = {.takes_operator = [](std::string_view op) { return op != "resize_storage"; },
                  .gradients = 0},
      .merge_target = options.name,
      .locate = [](const Experiments&) { return Blame{"LibTorch's functionalization"}; },
      .repro = {.has_cpp = true}};
}

}  // namespace stridefuzz::oracle
