#include <algorithm>

#include "engine/trace/strides.h"
#include "fuzzers/measure/faults/fault.h"

namespace stridefuzz::fuzzers::faults {

using namespace engine;

namespace {

using Kind = Node::Kind;
using Op = Instruction::Op;

Options in_each_node_after(const std::string& pass, const std::function<void(const Nodes&, Node&)>& fault) {
  return after_pass(pass, [fault](Module& module) {
    for (Node& node : module.graph.nodes) fault(module.graph.nodes, node);
  });
}

Options without_guards(Condition::Test test) {
  return {.on_compilation = [test](Compilation& compiled) {
    std::erase_if(const_cast<std::vector<Condition>&>(compiled.shapes.guards()),
                  [&](const Condition& guard) { return guard.test == test; });
    for (Probe& probe : compiled.probes) probe.guards = 0;
  }};
}

Options in_each_instruction(const std::function<void(Instruction&)>& fault) {
  return {.on_compilation = [fault](Compilation& compiled) {
    for (Executable::Step& step : compiled.forward.steps)
      std::ranges::for_each(step.launch.kernel.code, fault);
  }};
}

/// After the kernels have been made, so only what the runtime does with the input changes.
Options in_each_input(
    const std::function<void(Tracer&, TensorState& after, const TensorState& before)>& fault) {
  return {.on_compilation = [fault](Compilation& compiled) {
    Analysis& analysis = compiled.analysis;
    for (const TensorId id : analysis.inputs)
      fault(analysis.tracer, analysis.tracer[id], analysis.entry[static_cast<int>(id)]);
  }};
}

/// Merges each kernel into the one before it, if they have one shape.
void fuse_blindly(Module& module) {
  std::vector<Step> steps;
  const auto is_loop = [](const Step& step) {
    return !step.copy && std::ranges::count(step.body, Kind::Reduce, &Node::kind) == 0;
  };
  for (Step& step : module.schedule.steps) {
    if (steps.empty() || !is_loop(steps.back()) || !is_loop(step) ||
        !identical(steps.back().shape(), step.shape())) {
      steps.push_back(std::move(step));
      continue;
    }
    const auto shift = static_cast<NodeId>(steps.back().body.size());
    for (Node& node : step.body) {
      for (NodeId& operand : node.operands()) operand += shift;
      steps.back().body.push_back(std::move(node));
    }
  }
  module.schedule.steps = std::move(steps);
}

void lose_the_write_before_set(Analysis& analysis) {
  for (std::size_t i = 0; i < analysis.inputs.size(); ++i) {
    const int storage = analysis.entry[static_cast<int>(analysis.inputs[i])].ref.storage;
    for (Node& node : analysis.tracer.graph.nodes) {
      if (analysis.mutations[i].storage && node.kind == Kind::Store && node.memory == storage)
        node = {.kind = Kind::Constant};
    }
  }
}

}  // namespace

std::vector<Fault> analysis_faults() {
  return {
      {"ACloneIsItsSource",
       {},
       [](Statement& s) { s.op = s.op == "clone" && s.keywords.empty() ? "contiguous" : s.op; }},
      {"TimesOneIsItsSource",
       {},
       [](Statement& s) {
         if (s.op != "mul.Tensor" || s.arguments[1] != Expr(1)) return;
         s.op = "resolve_neg";
         s.arguments.pop_back();
       }},
      {"AsStridedForgetsItsOffset",
       {},
       [](Statement& s) { s.arguments.resize(s.op == "as_strided" ? 3 : s.arguments.size()); }},
      {"AnUnsafeChunkKeepsItsBase", {}, [](Statement& s) { s.op = s.op == "unsafe_chunk" ? "chunk" : s.op; }},
      {"AnEmptyOutputGetsPlainStrides", in_each_output([](Analysis&, TensorState& output, OutputKind) {
         if (output.ref.layout.elements().hint() == 0)
           output.ref.layout.strides = contiguous_layout(output.ref.shape()).strides;
       })},
  };
}

std::vector<Fault> functionalization_faults() {
  return {
      {"ASiblingViewMissesAWrite", in_each_node_after("functionalize",
                                                      [](const Nodes& nodes, Node& node) {
                                                        if (node.kind != Kind::Read) return;
                                                        const Node& write = nodes[node.slots[0]];
                                                        if (write.kind == Kind::Write &&
                                                            nodes[write.slots[0]].kind == Kind::Input &&
                                                            !same_elements(node, write))
                                                          node.slots[0] = write.slots[0];
                                                      })},
      {"AWriteToAnInputForgetsItsOffset", in_each_node_after("functionalize",
                                                             [](const Nodes& nodes, Node& node) {
                                                               if (node.kind == Kind::Write &&
                                                                   nodes[node.slots[0]].kind == Kind::Input)
                                                                 node.layout.offset = 0;
                                                             })},
      {"AWriteBeforeSetIsLost", in_analysis(lose_the_write_before_set)},
  };
}

std::vector<Fault> guard_faults() {
  return {
      {"NoGuardOnOverlapOrOrder", without_guards(Condition::Test::NotNegative)},
      {"NoGuardOnEqualSizes", without_guards(Condition::Test::Zero)},
      {"NoGuardOnASizeOfOne", without_guards(Condition::Test::NotZero)},
      {"ASizeFromDataIsTakenOnce",
       {.on_compilation = [](Compilation& compiled) { compiled.probes.clear(); }}},
  };
}

std::vector<Fault> pass_faults() {
  return {
      {"EveryWriteIsInPlace",
       in_each_node_after("reinplace",
                          [](const Nodes&, Node& node) { node.in_place = node.kind == Kind::Write; })},
      {"FusionIgnoresOverlap", after_pass("fuse", fuse_blindly)},
      {"ACopyIsDropped", after_pass("schedule",
                                    [](Module& module) {
                                      std::erase_if(module.schedule.steps,
                                                    [](const Step& step) { return step.copy.has_value(); });
                                    })},
      {"APassLosesProvenance", in_each_node_after("fold-constants",
                                                  [](const Nodes&, Node& node) {
                                                    node.statement =
                                                        node.kind == Kind::Reduce ? kNone : node.statement;
                                                  })},
  };
}

std::vector<Fault> codegen_faults() {
  return {
      {"ABarrierIsMissing",
       in_each_instruction([](Instruction& i) { i.op = i.op == Op::Barrier ? Op::Constant : i.op; })},
      {"AnAtomicAddIsAStore",
       in_each_instruction([](Instruction& i) { i.op = i.op == Op::AtomicAdd ? Op::Store : i.op; })},
      {"AMaximumStartsAtZero", in_each_instruction([](Instruction& i) {
         if (is_floating(i.dtype) && i.constant == Number::of_real(-HUGE_VAL)) i.constant = {};
       })},
      {"BFloat16IsStoredAsFloat16", in_each_instruction([](Instruction& i) {
         i.dtype = i.op == Op::Store && i.dtype == DType::BFloat16 ? DType::Float16 : i.dtype;
       })},
  };
}

std::vector<Fault> runtime_faults() {
  return {
      {"NoVersionBump", in_each_input([](Tracer& tracer, TensorState& after, const TensorState&) {
         tracer.counters[after.counter].version = 0;
       })},
      {"StorageChangedIsIgnored", in_each_input([](Tracer&, TensorState& after, const TensorState& before) {
         if (after.ref.storage != before.ref.storage) after.ref = before.ref;
       })},
      {"AnInputThatIsReshapedLosesItsOffset",
       in_each_input([](Tracer&, TensorState& after, const TensorState& before) {
         if (!identical(after.ref.shape(), before.ref.shape())) after.ref.layout.offset = 0;
       })},
  };
}

}  // namespace stridefuzz::fuzzers::faults
