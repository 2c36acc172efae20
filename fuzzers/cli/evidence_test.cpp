// "Agreed" is earned: what was not really compared does not pass, by any way out.

#include <cstdlib>

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kAotEager = " --target torch:aot_eager";
constexpr const char* kInductor = " --target torch:inductor";

class Evidence : public Shell {
 protected:
  void SetUp() override { expect(0, "cp -r $ROOT/fuzzers/cli/testdata/{evidence/*,gelu_backends.py} ."); }

  static std::string on(const std::string& backend) { return " --target torch:backends.py:" + backend; }
};

TEST_F(Evidence, ATrainingStepWithDropoutGetsARealVerdict) {
  const std::string step = "dropout_train.py --target torch:gelu_backends.py:";
  EXPECT_EQ(outcomes(step + "wrong_forward"), "values");
  EXPECT_EQ(outcomes(step + "wrong_backward"), "values");
  EXPECT_EQ(outcomes(step + "sound"), "agreed");
}

TEST_F(Evidence, WhatWasNotComparedIsInconclusiveUntilItIsAccepted) {
  const std::string replay = "stridefuzz replay dropout.py" + on("no_dropout");
  expect(4, replay, "inconclusive: not compared: what depends on random numbers");
  expect(4, replay + " --accept 'output 1' --accept rounding", "accept 'random'");
  expect(0, replay + " --accept 'output 0'", "1 agreed");
  expect(0, replay + " --accept random", "1 agreed");
  expect(125, replay + " --bisect");
}

TEST_F(Evidence, DrawsExcuseOnlyTheElementsThatTheyReach) {
  write("p.py", R"(import torch
def fn(x):
    return torch.stack([torch.nn.functional.dropout(x, 0.1), x])
def calls():
    return [(torch.ones(30),)]
)");
  expect(1, "stridefuzz replay p.py" + on("draws_anew_and_adds_one"), "differs at element 30");
}

TEST_F(Evidence, HalfPrecisionIsReallyCompared) {
  EXPECT_THAT(outcomes("bf16_rope.py" + on("negated")), testing::AnyOf("values", "inconclusive"));
  EXPECT_EQ(outcomes("bf16_model.py" + on("times_1_1")), "values");
  EXPECT_EQ(outcomes("bf16_softmax.py" + on("flushes_small")), "values");
}

TEST_F(Evidence, ADeepCaseIsHeldToItsDistanceFromFloat64) {
  expect(0, "stridefuzz import $ROOT/fuzzers/measure/saboteurs/programs/deep_bfloat16.py -o deep.case");
  EXPECT_EQ(outcomes("deep.case"), "agreed");
  expect(1, "stridefuzz replay deep.case" + on("times_1_1"), "away from eager as a whole");
  expect(1, "stridefuzz export deep.case --to python -o script.py" + on("times_1_1") + " && python script.py",
         "DIFFERS");
}

TEST_F(Evidence, WhatAnImportLeavesOutIsNotAgreed) {
  write("p.py",
        "import torch\nlog = []\ndef fn(x):\n    log.append(1)\n    return x + 1\ndef calls():\n    return "
        "[(torch.ones(3),)]\n");
  expect(4, "stridefuzz replay p.py", "log");
  expect(0, "stridefuzz replay p.py --accept not-imported", "1 agreed");
}

TEST_F(Evidence, InductorsOwnRoundingIsNoFailure) {
  EXPECT_EQ(
      outcomes(std::string("bf16_rope.py bf16_model.py bf16_softmax.py cancelling_float64.py") + kInductor),
      "agreed agreed agreed agreed");
}

TEST_F(Evidence, ALayoutExcusesNoOtherTensor) {
  EXPECT_EQ(outcomes(std::string("beside_as_strided.py beside_as_strided.case") + kAotEager),
            "values values");
}

TEST_F(Evidence, StateIsFoundBehindALongListAndInAPackage) {
  EXPECT_EQ(outcomes("big_state.py site-packages/counter.py" + on("no_write")), "values values");
}

TEST_F(Evidence, ACastAndBackAZerosSignAndARejectionCount) {
  write("zero.py",
        "import torch\ndef fn(x):\n    return x.ceil() + torch.zeros_like(x)\n"
        "def calls():\n    return [(torch.tensor([-0.25, 1.5]),)]\n");
  write_case(
      "rejected.case",
      "fn(c, a):;b = addmm(c, a, a);return b;call:;x = tensor(float32, [7, 1]);y = tensor(float32, [1, 1]);"
      "return x, y");
  const std::string programs = "pt185337.py zero.py pt195579.py rejected.case";
  EXPECT_EQ(outcomes(programs + kAotEager), "agreed agreed invalid invalid");
  EXPECT_EQ(outcomes(programs + kInductor), "values values accepts accepts");
  expect(1, std::string("stridefuzz triage rejected.case") + kInductor, "a result where eager raises");
}

TEST_F(Evidence, TheOraclesOwnBackwardIsNeverBlamedOnTheTarget) {
  expect(0, std::string("stridefuzz replay freed_storage_backward.py") + kAotEager,
         "since its backward cannot run");
  const Json file =
      run(std::string("stridefuzz replay written_subclass_tangent.py --json") + kAotEager).json()["files"][0];
  EXPECT_EQ(file["status"], "refused");
  EXPECT_THAT(file["unchecked"].dump(), HasSubstr("a backward that was refused"));
}

TEST_F(Evidence, AnExportedScriptFailsWhereReplayDoes) {
  write_case("small.case",
             "fn(a, b):;c = sin(a);d = sin(b);return c, d;call:;x = tensor(float16, [1], [3.14]);"
             "y = tensor(float32, [2]);return x, y");
  for (const std::string& arguments :
       {std::string("export_gradient_in_after.case") + kAotEager, "small.case" + on("barely_off")}) {
    expect(1, "stridefuzz replay " + arguments);
    expect(1, "stridefuzz export --to python -o script.py " + arguments + " && python script.py", "DIFFERS");
  }
}

TEST_F(Evidence, ACaseThatOnlyWentThroughTheFxPassesIsScreened) {
  const Json hunt =
      run(std::string(
              "stridefuzz fuzz --runs 10 --seed 1 --json --allow-op neg --constructs 0 --gradients 0") +
          kInductor)
          .json();
  EXPECT_GT(hunt["screened"], 0);
  EXPECT_GT(hunt["agreed"], 0);
  EXPECT_GT(hunt["compared"]["elements"], 0);
}

TEST_F(Evidence, AHuntFindsTheCaseThatSetsAFailureOff) {
  expect(1,
         "stridefuzz fuzz --runs 40 --seed 1 --allow-op mul --constructs 0 --gradients 0 --dynamic off "
         "--allow-dtype float32 --max-findings 1" +
             on("stale_cache"),
         "after another case");
}

TEST_F(Evidence, ANightCallsAFindingFixedOnlyIfItAgreesWithItsOwnFlags) {
  const std::string night = "stridefuzz nightly --runs 2 --seed 1 --allow-op mul --json --state ";
  expect(1, "stridefuzz triage double.case --out a" + on("wrong_then_gives_up"));
  const Outcome refused = run("GIVE_UP=1 " + night + "a --target engine" + on("wrong_then_gives_up"));
  EXPECT_EQ(refused.status, 3) << refused.err;
  EXPECT_NE(refused.json()["findings"][0]["status"], "fixed");

  expect(1, "stridefuzz triage double.case --option backend.fast=True --out b" + on("wrong_when_fast"));
  const Json finding = run(night + "b" + on("wrong_when_fast")).json()["findings"][0];
  EXPECT_EQ(finding["status"], "new");
  EXPECT_EQ(finding["checked"], true);
}

class EvidenceInPython : public Evidence {
 protected:
  void SetUp() override {
    if (std::getenv("STRIDEFUZZ_TEST_PACKAGES") == nullptr)
      GTEST_SKIP() << "scripts/test installs what it needs";
    Evidence::SetUp();
  }

  const std::string python =
      "PYTHONPATH=$STRIDEFUZZ_TEST_PACKAGES:$ROOT/oracle/python:$PWD/site-packages PYTHONDONTWRITEBYTECODE=1 "
      "python ";
};

TEST_F(EvidenceInPython, TheFunctionFindsAllStateAndChangesNone) {
  expect(0, python + "-m pytest -q function_test.py", " passed");
}

TEST_F(EvidenceInPython, PytestReadsEveryVariationAndDoesNotPassOnNothing) {
  const std::string pytest =
      python + "-m pytest -q -p stridefuzz.pytest_plugin double.case --stridefuzz-target torch:backends.py:";
  expect(1, pytest + "assumes_contiguous --stridefuzz-flags='--vary 6'", "1 failed");
  expect(1, "GIVE_UP=1 " + pytest + "wrong_then_gives_up", "has checked no case at all");
}

TEST_F(EvidenceInPython, NoSaboteurOfASamplePasses) {
  expect(0,
         python +
             "$ROOT/fuzzers/measure/saboteurs/bench.py --programs mlp_float16 dropout views --backends "
             "scales_by_a_tenth loses_writes shrinks_gradients",
         "| pytest | clear |");
}

}  // namespace
}  // namespace stridefuzz::cli
