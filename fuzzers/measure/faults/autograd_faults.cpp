#include <algorithm>
#include <set>

#include "engine/passes/passes.h"
#include "fuzzers/measure/faults/fault.h"

namespace stridefuzz::fuzzers::faults {

using namespace engine;

namespace {

Options in_each_node(const std::function<void(Tracer&, GradNode&)>& fault) {
  return in_analysis([fault](Analysis& analysis) {
    for (GradNode& node : analysis.tracer.history) fault(analysis.tracer, node);
  });
}

Options in_each_backward(const std::function<void(CompiledBackward&)>& fault) {
  return {
      .on_compilation = [fault](Compilation& compiled) { std::ranges::for_each(compiled.backwards, fault); }};
}

/// With `arguments` off, it is their bases that keep the history that they came with.
Options keeping_old_history(bool arguments) {
  return in_analysis([arguments](Analysis& analysis) {
    for (std::size_t i = 0; i < analysis.entry.size(); ++i) {
      const bool applies =
          (analysis.entry[i].ref.storage != kNone) == arguments && analysis.entry[i].grad_fn.exists();
      if (applies) analysis.tracer.tensors[i].grad_fn = analysis.entry[i].grad_fn;
    }
  });
}

/// Computes each saved intermediate again at the end, from whatever the inputs hold by then.
void recompute_late(Analysis& analysis) {
  Tracer& tracer = analysis.tracer;
  std::set<int> saved;
  for (const GradNode& node : tracer.history) {
    for (const GradNode::Saved& each : node.saved) saved.insert(tracer[each.tensor].ref.storage);
  }
  for (const TensorId id : analysis.visible_tensors()) saved.erase(tracer[id].ref.storage);
  const Nodes nodes = tracer.graph.nodes;
  for (Node node : nodes) {
    const bool is_wanted = node.kind != Node::Kind::Store ||
                           (saved.contains(node.memory) && !tracer.graph.storages[node.memory].is_input);
    for (NodeId& operand : node.operands()) operand += static_cast<NodeId>(nodes.size());
    tracer.graph.nodes.push_back(is_wanted ? node : Node{.kind = Node::Kind::Constant});
  }
}

/// A backward's last inputs are what it saved, whether the caller can see them or not.
void donate_last_input(Module& module) {
  const std::vector<Storage>& storages = module.graph.storages;
  const auto lent = std::ranges::find_if(storages.rbegin(), storages.rend(),
                                         [](const Storage& s) { return s.is_input && !s.is_result; });
  if (lent != storages.rend())
    donate_buffers(module.schedule, {static_cast<int>(storages.rend() - lent) - 1});
}

}  // namespace

std::vector<Fault> autograd_faults() {
  return {
      {"AWriteThroughAViewLeavesTheGradientOfItsBase", in_each_node([](Tracer&, GradNode& node) {
         if (!node.is_write_through_view || !node.derivative) return;
         node.derivative = [right = node.derivative](BackwardStep& step, std::size_t input) {
           return input == 0 ? step.grads[0] : right(step, input);
         };
       })},
      {"AWrittenInputKeepsItsHistory", keeping_old_history(true)},
      {"TheBaseOfAliasedInputsKeepsItsHistory", keeping_old_history(false)},
      {"AWriteUnderNoGradIsRecorded",
       {},
       [](Statement& s) { s.scope.no_grad = s.scope.no_grad && s.name() != "mul_"; }},
      {"DetachKeepsTheHistory", {}, [](Statement& s) { s.op = s.op == "detach" ? "alias" : s.op; }},
      {"APreservedCounterMoves", {}, [](Statement& s) { s.scope.preserved.clear(); }},
      {"TheBackwardMissesALaterSet", in_each_node([](Tracer& tracer, GradNode& node) {
         for (GradNode::Saved& saved : node.saved)
           saved.tensor = tracer.make_twin(saved.tensor, tracer[saved.tensor].ref);
       })},
      {"ANewLeafRequiresNoGrad", in_each_output([](Analysis&, TensorState& output, OutputKind kind) {
         output.is_grad_leaf = output.is_grad_leaf && kind == OutputKind::IsInput;
       })},
      {"AnOutputFollowsAnInputThatSetHasMoved",
       in_each_output([](Analysis& analysis, TensorState& output, OutputKind) {
         if (output.base != TensorId::None && analysis.tracer[output.base].was_rebound)
           output.ref.storage = analysis.tracer[output.base].ref.storage;
       })},
      {"ViewsOfAnIntermediateLoseTheirCommonBase",
       in_each_output([](Analysis&, TensorState& output, OutputKind kind) {
         if (kind == OutputKind::AliasOfIntermediate) output.base = TensorId::None;
       })},
      {"ALoneViewLosesItsBase", {.drop_lone_base = true}},
      {"ItRecomputesFromOverwrittenMemory", in_analysis(recompute_late)},
      {"AWriteToASavedTensorGoesUnnoticed",
       in_each_backward([](CompiledBackward& b) { b.backward.version_checks.clear(); })},
      {"AVisibleBufferIsDonated", after_pass("reuse-buffers", donate_last_input)},
      {"ARetainedBackwardDonates",
       in_each_backward([](CompiledBackward& b) { b.keeping = b.donating.value_or(b.keeping); })},
      {"ASecondBackwardRuns", in_each_backward([](CompiledBackward& b) {
         b.backward.frees_something = !b.backward.version_checks.empty();
       })},
  };
}

}  // namespace stridefuzz::fuzzers::faults
