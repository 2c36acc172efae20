#include "oracle/targets/functionalize_target.h"

#include <algorithm>

#include "oracle/observe/observe.h"
#include "oracle/targets/refusals.h"
#include "oracle/targets/run_functionalized.h"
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
  explicit FunctionalizeTarget(const TargetOptions& options)
      : contract_(adjusted({.promised = {"values", "input-storages", "dtypes", "sizes", "errors"}}, options)),
        strict_(options.strict) {}

  Verdict judge(const Case& program, const Reference& reference) override {
    if (reference.features.has(Feature::Gradients) || program.after)
      throw Refusal("the target has no gradients and no steps after a call");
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

std::unique_ptr<Target> make_functionalize_target(const TargetOptions& options) {
  return std::make_unique<FunctionalizeTarget>(options);
}

}  // namespace stridefuzz::oracle
