// Each fault breaks one behaviour of the engine, and the fuzzer must find it from an empty corpus.

#include <set>

#include "engine/ops/strides.h"
#include "engine/passes/passes.h"
#include "fuzzers/campaign/testing.h"

namespace stridefuzz::fuzzers {
namespace {

using namespace engine;

struct Fault {
  std::string name;
  Options engine;
  void (*misread)(Statement&) = nullptr;  // The engine gets each statement of `fn` through this.
};

Options in_analysis(const std::function<void(Analysis&)>& fault) { return {.on_analysis = fault}; }

Options in_each_node(const std::function<void(Tracer&, GradNode&)>& fault) {
  return in_analysis([fault](Analysis& analysis) {
    for (GradNode& node : analysis.tracer.history) fault(analysis.tracer, node);
  });
}

Options in_each_output(const std::function<void(Analysis&, TensorState&, OutputKind)>& fault) {
  return in_analysis([fault](Analysis& analysis) {
    for (std::size_t i = 0; i < analysis.outputs.size(); ++i)
      fault(analysis, analysis.tracer[analysis.outputs[i]], analysis.output_kinds[i]);
  });
}

Options in_each_backward(const std::function<void(CompiledBackward&)>& fault) {
  return {
      .on_compilation = [fault](Compilation& compiled) { std::ranges::for_each(compiled.backwards, fault); }};
}

Options after_pass(const std::string& name, const std::function<void(Module&)>& fault) {
  Options options;
  const auto pass = std::ranges::find(options.pipeline, name, &Pass::name);
  options.pipeline.insert(pass + 1, {"planted", fault, pass->leaves, pass->leaves});
  return options;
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

std::vector<Fault> gradient_faults() {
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
      {"APassLosesProvenance", after_pass("fold-constants",
                                          [](Module& module) {
                                            for (Node& node : module.graph.nodes)
                                              node.statement =
                                                  node.kind == Node::Kind::Reduce ? kNone : node.statement;
                                          })},
  };
}

std::vector<Fault> forward_faults() {
  return {
      {"EveryWriteIsInPlace", after_pass("reinplace",
                                         [](Module& module) {
                                           for (Node& node : module.graph.nodes)
                                             node.in_place = node.kind == Node::Kind::Write;
                                         })},
      {"ACloneIsItsSource",
       {},
       [](Statement& s) { s.op = s.op == "clone" && s.keywords.empty() ? "contiguous" : s.op; }},
      {"AnEmptyOutputGetsPlainStrides", in_each_output([](Analysis&, TensorState& output, OutputKind) {
         if (output.ref.layout.elements().hint() == 0)
           output.ref.layout.strides = contiguous_layout(output.ref.shape()).strides;
       })},
  };
}

class FaultyEngine : public oracle::Target {
 public:
  explicit FaultyEngine(const Fault& fault)
      : misread_(fault.misread), engine_(oracle::make_engine_target({}, fault.engine)) {}

  oracle::Verdict judge(const Case& program, const oracle::Reference& reference) override {
    Case misread = program;
    if (misread_ != nullptr) std::ranges::for_each(misread.fn.statements, misread_);
    return engine_->judge(misread, reference);
  }

 private:
  void (*misread_)(Statement&);
  std::unique_ptr<oracle::Target> engine_;
};

class Planted : public testing::TestWithParam<Fault> {};

TEST_P(Planted, IsFoundAndReduced) {
  TestCampaign campaign;
  campaign.options.runs = 100'000;
  campaign.options.most_findings = 1;
  campaign.options.make_target = [](const oracle::TargetOptions&) {
    return std::make_unique<FaultyEngine>(GetParam());
  };
  const std::vector<repro::Finding> findings = campaign.run();
  ASSERT_EQ(findings.size(), 1);
  fmt::print("After {} cases: {}\n", campaign.summary.cases(), findings[0].title);
  EXPECT_LE(findings[0].statements, 5);
  // It must be the fault that was found, and no bug of the engine's own.
  EXPECT_EQ(check_case(*oracle::make_target({}), repro::read_case(findings[0].case_file)).status,
            oracle::Status::Agreed);
}

std::string name_of(const testing::TestParamInfo<Fault>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(Forward, Planted, testing::ValuesIn(forward_faults()), name_of);
INSTANTIATE_TEST_SUITE_P(Gradients, Planted, testing::ValuesIn(gradient_faults()), name_of);

}  // namespace
}  // namespace stridefuzz::fuzzers
