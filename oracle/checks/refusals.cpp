#include "oracle/checks/refusals.h"

#include <algorithm>
#include <span>

#include "oracle/checks/evidence.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// Matched in the innermost exception's own message: a traceback quotes source lines, which may say anything.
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
    "we encountered a tensor subclass where we guessed its",
    "compiled with non-empty donated buffers",
    "had its metadata mutated in the backward",
    "had metadata mutated during the backward pass",
    "had storage resizing in the backward",
    "Encountered a storage resize during tracing on input",
    "had data mutated in an autograd-aware way",
    "inputs that are mutated in the graph",
    "ANY output aliasing",
    "currently banned in the aot_export workflow",
    "Mutating a complex tensor in place is not allowed",
    // Dynamo.
    "does not currently support training with in-place input or buffer mutations",
    "Getting an inplace view on a graph input is not supported",
    "Unsupported Tensor.set_() call",
    "Unsupported Tensor.resize_() call",
});

/// Dynamo may decline these. Once it has accepted a program, a backend that raises one has a bug.
constexpr auto kDataDependent = std::to_array<std::string_view>({
    "Could not guard on data-dependent expression",
    "Could not extract specialized integer from data-dependent expression",
});

std::string_view fragment_in(std::string_view message, std::span<const std::string_view> fragments) {
  const auto found =
      std::ranges::find_if(fragments, [&](std::string_view one) { return contains(message, one); });
  return found == fragments.end() ? "" : *found;
}

std::string_view refusal_in(const Observation& eager, const Observation& call) {
  const Observation::Details& known = call.details;
  const std::string_view message = known.innermost_message.empty()
                                       ? first_line(call.error.empty() ? call.stopped : call.error)
                                       : std::string_view(known.innermost_message);
  // One node stands for the whole graph, and it may save other tensors than eager does.
  const bool stops_early = eager.stopped.empty() || (eager.finished_after && !call.finished_after);
  if (stops_early && known.after_freed && stopped_by_earlier_backward(message))
    return "one backward frees the graph of every output";
  if (stops_early && known.after_wrote && stopped_by_write(message))
    return "the backward needs a tensor that the caller has since written";
  const bool is_dynamos = !call.error.empty() && !known.raised_in_backend;
  // What a region itself cannot take, such as a write, is raised in the same way, and stays an error.
  if (is_dynamos && contains(message, "doesn't work unless it is captured completely") &&
      !contains(message, "during higher order op tracing"))
    return "a graph break inside a region that must be captured whole";
  const std::string_view declined = is_dynamos ? fragment_in(message, kDataDependent) : "";
  return declined.empty() ? deliberate_refusal(message) : declined;
}

}  // namespace

std::string_view deliberate_refusal(std::string_view message) { return fragment_in(message, kFragments); }

Verdict compare_unless_refused(const Run& eager, Run target, const Contract& contract, const Block* fn) {
  std::string reason;
  bool refuses_a_backward = false;
  for (std::size_t call = 0; call < target.size(); ++call) {
    const std::string& unsupported = target[call].details.unsupported;
    const std::string refusal = unsupported.empty() ? std::string(refusal_in(eager[call], target[call]))
                                                    : std::string(kUnsupported) + unsupported;
    if (refusal.empty()) continue;
    if (reason.empty()) reason = refusal;
    refuses_a_backward = refuses_a_backward || target[call].error.empty();
    // All that it has measured up to there is compared.
    target[call].stopped.clear();
    if (!target[call].error.empty()) target.resize(call);
  }
  Verdict verdict = compare(eager, target, contract, fn);
  if (refuses_a_backward) {
    std::erase(verdict.omissions, Omission{"the gradients", Reason::UnreachedGradient});
    verdict.omissions.push_back({"the gradients", Reason::RefusedBackward});
  }
  if (!verdict.failed() && !reason.empty()) verdict.reason = reason;
  return decided(std::move(verdict));
}

Verdict layout_dependent(const Reference& reference) {
  return Verdict::invalid(InvalidCode::Layout,
                          reference.layout_dependence + "; --strict checks it all the same");
}

}  // namespace stridefuzz::oracle
