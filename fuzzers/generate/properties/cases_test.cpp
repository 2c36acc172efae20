#include "fuzzers/generate/properties/cases.h"

#include "corpus/format/edit.h"
#include "corpus/format/parse.h"
#include "fuzzers/generate/inputs.h"
#include "oracle/checks/checks.h"
#include "oracle/client/readings.h"
#include "oracle/client/worker.h"
#include "oracle/targets/engine_target.h"
#include "oracle/targets/registry.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

RC_GTEST_PROP(Format, ACaseIsTheSameAfterPrintAndParse, ()) {
  const Case program = *valid_cases(Policy({.name = "torch:eager"}));
  RC_ASSERT(parse_case(print_case(program)) == program);
}

TEST(Mutator, MakesCasesThatTheEngineAgreesOn) {
  NearlyAllAgree verdicts;
  EXPECT_TRUE(rc::check([&](std::uint64_t seed) {
    Random random(seed);
    const Case parent = *valid_cases();
    for (const Case& child :
         {mutate_case(random, Policy(), parent), cross_cases(random, Policy(), parent, *valid_cases())})
      verdicts.add(check_case(*oracle::make_target({}), parse_case(print_case(child))));
  }));
}

RC_GTEST_PROP(Generator, KeepsToWhatIsAllowed, ()) {
  const Case program =
      *valid_cases(Policy({}, {.denied_operators = {"set_", "add"}, .allowed_dtypes = {"int64"}}));
  for (const Statement& statement : program.fn.statements)
    RC_ASSERT(statement.name() != "set_" && statement.name() != "add" && statement.name() != "add_");
  const oracle::Observation call = oracle::observe_reference(program).run.at(0);
  for (const oracle::TensorObservation& tensor : call.tensors)
    RC_ASSERT(!tensor.present || tensor.values.dtype == DType::Int64);
}

TEST(Generator, MakesValidCallsForEmptyInputsThatAreLongInDifferentDims) {
  const InputKinds kinds{{DType::Float16, {0, 300}}, {DType::Float16, {0, 300, 0}}};
  for (std::uint64_t seed = 0; seed < 200; ++seed)
    ASSERT_EQ(input_kinds_of(make_call(seed, kinds)).size(), kinds.size()) << "seed " << seed;
}

TEST(Generator, ViewsNoLazilyNegatedInputAsAnotherDtype) {
  const InputKinds kinds{{DType::Complex64, {4}}, {DType::Float32, {2}}, {DType::Int32, {2}}};
  for (std::uint64_t seed = 0; seed < 500; ++seed)
    ASSERT_EQ(input_kinds_of(make_call(seed, kinds)).size(), kinds.size()) << "seed " << seed;
}

RC_GTEST_PROP(Oracle, EagerAgainstEagerRaisesNoAlarm, ()) {
  const Case program = *valid_cases();
  const oracle::Run again = oracle::observe_reference(program).run;
  RC_ASSERT(complaint(compare(oracle::observe_reference(program).run, again, oracle::Contract::everything(),
                              &program.fn)) == "");
}

/// Python's factories start a counter at 0 and the dispatcher's at 1, so the two run different programs.
bool fills_a_new_tensor(const Case& program) {
  return std::ranges::any_of(blocks_of(program), [](const Block* block) {
    return std::ranges::any_of(block->statements, [](const Statement& s) {
      return contains(" zeros ones full arange eye ", " " + std::string(s.name()) + " ");
    });
  });
}

oracle::Run eager_as_the_target(oracle::PythonWorker& worker, const Case& program) {
  worker.ask("eager", {oracle::print_python(program)});
  oracle::Run run = oracle::run_from(worker.reply().at("eager"));
  for (oracle::Observation& call : run) call.details.ran_compiled_code = true;
  return run;
}

RC_GTEST_PROP(Oracle, ThePythonObserverSeesWhatTheCppObserverSees, ()) {
  static oracle::PythonWorker worker({});
  const Case program = *valid_cases(
      Policy({.name = *rc::gen::element<std::string>("engine", "torch:eager")}, {.constructs = 0}));
  const oracle::Run in_python = eager_as_the_target(worker, program);
  const oracle::Run in_cpp = oracle::observe_reference(program).run;
  RC_ASSERT(in_python.size() == in_cpp.size());
  // `x[0] = 2` rejects a destination with stride 0, which fill_ takes. Then there is nothing to observe.
  RC_PRE(std::ranges::none_of(
      in_python, [](const auto& call) { return contains(call.error, "single memory location"); }));
  oracle::Contract contract = oracle::Contract::everything();
  if (fills_a_new_tensor(program)) contract.drop({"versions"});
  RC_ASSERT(complaint(compare(in_cpp, in_python, contract, &program.fn)) == "");
}

/// Python wraps helpers and the reference inlines them, which may change counters and views, but no value.
RC_GTEST_PROP(Oracle, ConstructsMeanInPythonWhatTheyMeanInTheReference, ()) {
  static oracle::PythonWorker worker({});
  const Case program = *valid_cases(Policy({.name = "torch:eager"}, {.constructs = 1}));
  // Eager compiles these, which takes too long here. corpus/constructs/ has them.
  const oracle::Reference reference = oracle::observe_reference(program);
  for (const auto feature : {oracle::Feature::Cond, oracle::Feature::WhileLoop, oracle::Feature::Scan})
    RC_PRE(!reference.features.has(feature));
  RC_PRE(reference.layout_dependence.empty());
  // An input that a Function returns is a view in Python, which a later change of that input's layout leaves
  // alone.
  const auto returns_a_parameter = [](const Block& helper) {
    return std::ranges::any_of(helper.returns, [&](Var var) { return index_of(var) < helper.parameters; });
  };
  RC_PRE(!reference.features.has(oracle::Feature::AutogradFunction) ||
         !reference.features.has(oracle::Feature::MetadataMutation) ||
         std::ranges::none_of(program.fn.helpers, returns_a_parameter));
  const oracle::Run in_python = eager_as_the_target(worker, program);
  RC_PRE(std::ranges::all_of(in_python,
                             [](const auto& call) { return call.error.empty() && call.stopped.empty(); }));
  // A leaf that a Function returns as it is becomes a view with a history, and so a root of the backward.
  const auto has_the_same_leaves = [](const auto& a, const auto& b) {
    return std::ranges::equal(a.tensors, b.tensors, [](const auto& s, const auto& t) {
      return !s.present || !t.present || s.is_leaf == t.is_leaf;
    });
  };
  RC_PRE(std::ranges::equal(reference.run, in_python, has_the_same_leaves));
  RC_ASSERT(complaint(compare(reference.run, in_python,
                              {.promised = {"values", "dtypes", "sizes", "gradients"}}, &program.fn)) == "");
}

TEST(Generator, WritesEveryConstruct) {
  Random random(1);
  oracle::Features seen;
  for (const auto& [target, cases] : {std::pair{"torch:inductor", 1000}, {"triton", 300}}) {
    const Policy policy({.name = target}, {.constructs = 1});
    for (int count = 0; count < cases; ++count)
      seen.bits |= oracle::written_features(generate_case(random, policy)).bits;
  }
  for (auto i = static_cast<std::size_t>(oracle::Feature::Helper); i < oracle::kFeatureNames.size(); ++i)
    EXPECT_TRUE(seen.bits[i]) << oracle::kFeatureNames[i];
}

/// So that no pass leans on another to be right, each runs alone and is left out alone.
class EachPass : public testing::TestWithParam<std::string> {};

std::vector<std::string> optimizations() {
  std::vector<std::string> names;
  for (const engine::Pass& pass : engine::standard_pipeline()) {
    if (!pass.required) names.push_back(pass.name);
  }
  return names;
}

TEST_P(EachPass, ChangesNoResult) {
  std::vector<std::string> others = optimizations();
  std::erase(others, GetParam());
  for (const std::vector<std::string>& disabled : {others, {GetParam()}}) {
    const auto target = oracle::make_target({.disabled_passes = disabled});
    NearlyAllAgree verdicts;
    EXPECT_TRUE(rc::check([&] { verdicts.add(check_case(*target, *valid_cases())); }));
  }
}

INSTANTIATE_TEST_SUITE_P(Passes, EachPass, testing::ValuesIn(optimizations()));

TEST(Autograd, EveryMixOfOptionsAgrees) {
  NearlyAllAgree verdicts;
  EXPECT_TRUE(rc::check([&](bool drop_lone_base, bool no_recompute, bool no_donation) {
    const auto target = oracle::make_target(
        {.drop_lone_base = drop_lone_base, .no_recompute = no_recompute, .no_donation = no_donation});
    verdicts.add(check_case(*target, *valid_cases(Policy({}, {.gradients = 1}))));
  }));
}

}  // namespace
}  // namespace stridefuzz::fuzzers
