// No false pass and no false alarm: each way out of a check, tried with a bug that once left by it.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kLeaf = ";call:;x = tensor(float32, [3], requires_grad=True);return x";
constexpr const char* kBadPass = " --pass $LIBRARIES/bad_pass.so --seed 1";

class Verdicts : public Shell {
 protected:
  void SetUp() override {
    expect(0, "cp -r $ROOT/fuzzers/cli/testdata/verdicts/* $ROOT/fuzzers/cli/testdata/backends.py .");
  }
};

TEST_F(Verdicts, AWrongGradientIsCaughtWhereTheForwardRounds) {
  write("float.case", replace_all(read("rounded_gradient.case"), "bfloat16", "float32"));
  EXPECT_EQ(outcomes("rounded_gradient.case --target torch:backends.py:no_gradients"), "gradients");
  EXPECT_EQ(outcomes("rounded_gradient.case float.case --target torch:backends.py:smaller_gradients"),
            "gradients gradients");
}

TEST_F(Verdicts, EverySizeIsCompiled) {
  expect(1, "stridefuzz replay ten_sizes.py --target torch:backends.py:wrong_at_11", "values: in call 10, ");
}

TEST_F(Verdicts, NoneDependsOnTheUsersCachesOrSwitches) {
  const std::string environment =
      "export TORCHINDUCTOR_FX_GRAPH_CACHE=1 TORCHINDUCTOR_AUTOGRAD_CACHE=1 TORCHDYNAMO_SUPPRESS_ERRORS=1 "
      "TORCHDYNAMO_DISABLE=1 TORCH_COMPILE_DISABLE=1; ";
  EXPECT_EQ(outcomes("cache_first.py cache_second.py --target torch:inductor", environment), "agreed agreed");
  EXPECT_EQ(outcomes("cache_first.py --target torch:backends.py:quotes_a_refusal", environment), "error");
}

TEST_F(Verdicts, ACallThatWasNotCompiledIsNotCounted) {
  write("p.py", R"(import torch
def fn(a):
    return a + 1 if a.dim() == 1 else a
def calls():
    return [(torch.ones(2),), (torch.ones(2, 2),)]
)");
  const Json result = run("stridefuzz replay p.py --target torch:eager --json").json();
  EXPECT_EQ(result["calls"], 1);
  EXPECT_EQ(result["inconclusive"], 1);
  EXPECT_EQ(result["unchecked"], (Json{{"a call that was not compiled", 1}}));
}

TEST_F(Verdicts, AGuardOnDataThatCrashesTheBackendIsAnError) {
  EXPECT_EQ(outcomes("squeeze_of_nonzero.case --target torch:aot_eager"), "error");
}

TEST_F(Verdicts, TheForwardIsComparedThoughTheBackwardIsRefused) {
  EXPECT_EQ(outcomes("rounded_gradient.case --target torch:backends.py:wrong_and_refuses_the_backward"),
            "values");
}

TEST_F(Verdicts, ABackwardMayRaiseOnlyForWhatAfterHasDone) {
  write_case("c.case", std::string("fn(a):;b = mul.Tensor(a, a);return b") + kLeaf +
                           ";after(a, b):;backward(b, retain_graph=True)");
  EXPECT_EQ(outcomes("c.case --target torch:backends.py:ignores_retain_graph"), "error");
}

TEST_F(Verdicts, AClearMarginIsCheckedAndNoLayoutExcusesATensorOutsideItsStorage) {
  const Json files =
      run("stridefuzz replay argmax_of_a_pool.py as_strided_past_a_slice.py --target torch:inductor --json")
          .json()["files"];
  EXPECT_EQ(files[0]["status"], "failed");
  EXPECT_EQ(files[1]["status"], "failed");
  EXPECT_THAT(files[1].dump(), HasSubstr("reaches outside its storage"));
}

TEST_F(Verdicts, IntegersWrapAsInEager) {
  write_case("c.case",
             "fn(a):;b = mul.Tensor(a, a);c = add.Tensor(b, b);d = gt.Scalar(c, 0);return c, d;call:;"
             "x = tensor(int32, [3], [2000000000, -46341, 46340]);return x");
  for (const std::string target : {"engine", "engine:host"})
    EXPECT_EQ(outcomes("c.case --target " + target), "agreed");
}

TEST_F(Verdicts, LargeTensorsAndManyOutputsGetAVerdict) {
  std::string statements;
  std::string results;
  for (int i = 0; i < 9000; ++i) {
    statements += fmt::format("v{0} = add.Tensor(a, {0});", i);
    results += fmt::format("{}v{}", i == 0 ? "" : ", ", i);
  }
  write_case("many.case", "fn(a):;" + statements + "return " + results + kLeaf);
  EXPECT_EQ(outcomes("large_slice.case many.case"), "agreed agreed");
}

TEST_F(Verdicts, AnInvalidCaseHasACodeAndDroppedStatementsAreCounted) {
  write_case("c.case", "fn(a):;b = rand_like(a);return b;call:;x = tensor(float32, [3]);return x");
  EXPECT_EQ(run("stridefuzz replay c.case --json").json()["files"][0]["code"], "random");
  const Json dropped = run("stridefuzz fuzz --runs 300 --seed 1 --json").json()["dropped"];
  EXPECT_GT(dropped["rejected"], 0) << dropped;
  EXPECT_GT(dropped["read-while-written"], 0) << dropped;
}

TEST_F(Verdicts, AReproFindsItsBackendsHelperAndExitsWithTwoIfItCannotRun) {
  expect(1,
         "stridefuzz triage cache_first.py --target torch:backend-with-helper/my_backend.py:compile --out o");
  expect(1, "cd o/findings/*; python repro.py", "DIFFERS");
  expect(2, "rm backend-with-helper/my_utils.py; python o/findings/*/repro.py", "ModuleNotFoundError");
}

TEST_F(Verdicts, FilesMayBeNamedInCapitalsOrLikeFlags) {
  expect(
      0,
      "mkdir d; cp rounded_gradient.case d/A.CASE; mkdir e; cp cache_first.py e/B.PY; cp d/A.CASE ./-a.case");
  EXPECT_EQ(outcomes("d e -- -a.case"), "agreed agreed agreed");
}

TEST_F(Verdicts, TheGateFindsTheCaseThatSetsAFailureOff) {
  const Outcome outcome = run("stridefuzz gate --pass stale_cache.py:run --runs 60 --seed 1 --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const std::string replay = outcome.json()["replay"];
  EXPECT_THAT(replay, HasSubstr("earlier-1.case"));
  expect(1, replay, "1 agreed, 1 failed");
}

TEST_F(Verdicts, AGateThatIsInterruptedDoesNotPassAndLeavesNoOldReport) {
  const std::string gate = "stridefuzz gate --pass fuse --out o --seed 1 ";
  expect(0, gate + "--runs 300 && grep PASSED o/summary.md");
  expect(3, gate +
                "--time 600 & until grep -q . /proc/$!/task/*/children; do sleep 0.05; done; "
                "test -e o/summary.md && exit 9; kill -TERM $!; wait $!");
  EXPECT_THAT(read("o/summary.md"), HasSubstr("NOT FINISHED"));
}

TEST_F(Verdicts, AGateWithAFailureThatNeverRepeatsDoesNotPass) {
  expect(3, std::string("FAULT=values ONCE=1 stridefuzz gate --runs 300") + kBadPass, "UNSTABLE");
}

TEST_F(Verdicts, APassThatMakesTheCompilerRefuseIsAFinding) {
  write("p.py", "def run(graph):\n    raise RuntimeError('cannot mutate tensors with frozen storage')\n");
  expect(1, "stridefuzz replay rounded_gradient.case --pass p.py:run", "it compiles without the change");
}

TEST_F(Verdicts, ThePathOfAStateStaysText) {
  for (const std::string state : {"x$(touch y)", "a b"}) {
    const Outcome outcome =
        run("stridefuzz nightly --target engine --runs 50 --seed 1 --json --state " + shell_word(state));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.json()["warnings"], Json::array());
    EXPECT_GT(outcome.json()["targets"][0]["corpus"], 0);
  }
  const Json inductor =
      run("stridefuzz nightly --target torch:inductor --allow-op neg --gradients 0 --runs 3 "
          "--constructs 0 --mode default --seed 1 --json --state \"it's \\$(touch y)\"")
          .json();
  EXPECT_GT(inductor["agreed"], 0) << inductor["errors"];
  EXPECT_EQ(run("find . -name y").out, "");
}

TEST_F(Verdicts, AFailedMergeAndAFindingThatCannotBeReadAreInTheReport) {
  if (contains(run("stridefuzz --version").out, "without libFuzzer")) GTEST_SKIP() << "it needs libFuzzer";
  write("s/findings/values-000000/finding.json", "{");
  write("refuse.cpp", "extern \"C\" int system(const char*) { return 1; }\n");
  expect(0, STRIDEFUZZ_CXX " -shared -fPIC refuse.cpp -o refuse.so");
  run("LD_PRELOAD=$PWD/refuse.so stridefuzz nightly --state s --target engine --runs 50 --seed 1");
  for (const char* part : {"is not pruned", "1 unreadable"})
    EXPECT_THAT(read("s/report/summary.md"), HasSubstr(part));
}

TEST_F(Verdicts, CtrlCEndsASweepWithASummary) {
  const Outcome outcome =
      run("set -m; stridefuzz sweep --jobs 1 --json 2>log & until grep -q . /proc/$!/task/*/children; do "
          "sleep 0.05; done; "
          "kill -INT $!; wait $!");
  EXPECT_NE(outcome.status, 0);
  EXPECT_EQ(outcome.json()["interrupted"], true);
  EXPECT_THAT(read("log"), HasSubstr(" got a valid call"));
}

}  // namespace
}  // namespace stridefuzz::cli
