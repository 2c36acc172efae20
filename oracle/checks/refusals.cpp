#include "oracle/checks/refusals.h"

#include <algorithm>

#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// Matched anywhere in the message, since these usually arrive wrapped in another exception.
constexpr auto kFragments = std::to_array<std::string_view>({
    // Functionalization.
    "cannot mutate tensors with frozen storage",
    "encountered a mutation on a view chain of length",
    "a tensor being mutated that has internal overlap",
    "Attempted to resize a view tensor to a larger size",
    // AOTAutograd.
    "does not yet handle non-differentiable view input mutations",
    "does not yet handle input mutations on views with different dtypes",
    "on a graph input, but the input has other mutations that we cannot",
    "does not currently support double backward",
    "compiled with non-empty donated buffers",
    "had its metadata mutated in the backward",
    "had metadata mutated during the backward pass",
    "had storage resizing in the backward",
    "had data mutated in an autograd-aware way",
    "inputs that are mutated in the graph",
    "ANY output aliasing",
    "currently banned in the aot_export workflow",
    "Mutating a complex tensor in place is not allowed",
    // Sizes that depend on data.
    "Could not guard on data-dependent expression",
    "Could not extract specialized integer from data-dependent expression",
    // Dynamo.
    "Getting an inplace view on a graph input is not supported",
    "Unsupported Tensor.set_() call",
    "Unsupported Tensor.resize_() call",
});

std::string_view refusal_in(const Observation& eager, const Observation& call, bool has_after) {
  // One node stands for the whole graph, and it may save other tensors than eager does.
  const bool stops_early =
      has_after && (eager.stopped.empty() || (eager.finished_after && !call.finished_after));
  if (stops_early && stopped_by_earlier_backward(call.stopped))
    return "one backward frees the graph of every output";
  if (stops_early && stopped_by_write(call.stopped))
    return "the backward needs a tensor that the caller has since written";
  return deliberate_refusal(call.error + call.stopped);
}

}  // namespace

std::string_view deliberate_refusal(std::string_view message) {
  const auto* fragment =
      std::ranges::find_if(kFragments, [&](std::string_view f) { return contains(message, f); });
  return fragment == kFragments.end() ? "" : *fragment;
}

Verdict compare_unless_refused(const Run& eager, Run target, const Contract& contract, const Block* fn) {
  std::string reason;
  for (std::size_t call = 0; call < target.size(); ++call) {
    reason =
        refusal_in(eager[call], target[call], eager[call].finished_after || !eager[call].stopped.empty());
    if (!reason.empty()) target.resize(call);
  }
  Verdict verdict = compare(eager, target, contract, fn);
  return verdict.failed() || reason.empty() ? verdict : Verdict{.status = Status::Refused, .reason = reason};
}

Verdict layout_dependent(const Reference& reference) {
  return {.status = Status::Invalid,
          .reason = reference.layout_dependence + "; --strict checks it all the same"};
}

}  // namespace stridefuzz::oracle
