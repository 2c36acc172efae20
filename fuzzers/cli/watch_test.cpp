// `watch`, on programs that know nothing of it.

#include <cstdlib>

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

class Watch : public Shell {
 protected:
  void SetUp() override { expect(0, "cp $ROOT/fuzzers/cli/testdata/watch/* ."); }

  /// The report. The command must print what it prints unwatched.
  Json watch_unnoticed(int status, const std::string& command) const {
    const Outcome plain = run(prefix + command + " && rm -f *.log");
    const Outcome watched = run(prefix + "stridefuzz watch --out o -- " + command);
    EXPECT_EQ(watched.status, status) << watched.err;
    EXPECT_EQ(watched.out, plain.out);
    EXPECT_THAT(watched.err, testing::StartsWith(plain.err + "\nstridefuzz watch:\n"));
    return report();
  }

  Json report() const { return Json::parse(read("o/report.json")); }

  static Json region(const Json& report, const std::string& name, const std::string& level,
                     const Json& rank = {}) {
    for (const Json& one : report["regions"]) {
      if (one["name"] == name && one["level"] == level && one["rank"] == rank) return one;
    }
    ADD_FAILURE() << "there is no " << name << " in " << report["regions"];
    return {};
  }

  const std::string prefix = "GLOO_SOCKET_IFNAME=lo PYTHONDONTWRITEBYTECODE=1 ";
};

TEST_F(Watch, TrainingWithDropoutIsCheckedAndDoesNotNotice) {
  const Json report = watch_unnoticed(0, "python train.py aot_eager 0.1");
  const Json graph = region(report, "forward", "graph");
  EXPECT_THAT(graph["place"].get<std::string>(), testing::EndsWith("train.py:30"));
  EXPECT_EQ((Json{graph["calls"], graph["checked"], graph["with_gradients"]}), (Json{20, 9, 9}));
  EXPECT_EQ(region(report, "forward", "function")["checked"], 9);
}

TEST_F(Watch, EffectsHappenOnceAndWhatIsNotCheckedIsNamed) {
  const Json report = watch_unnoticed(0, "python effects.py");
  EXPECT_EQ(region(report, "with_an_operator", "graph")["checked"], 2);
  EXPECT_THAT(region(report, "printing", "function")["unchecked"].dump(), HasSubstr("print()"));
  EXPECT_THAT(region(report, "consuming", "function")["unchecked"].dump(), HasSubstr("args[1]"));
}

TEST_F(Watch, AFaultIsNamedByModuleAndOperatorAndItsReproStandsAlone) {
  for (const auto& [backend, kind, module, op] :
       {std::array{"gelu", "values", "blocks.0.act", "gelu"},
        {"layer_norm_backward", "gradients", "blocks.1.norm", "layer_norm"}}) {
    expect(1, fmt::format("rm -rf o; stridefuzz watch --out o -- python train.py {}", backend),
           "train.py:19");
    const Json findings = report()["findings"];
    ASSERT_EQ(findings.size(), 1);
    EXPECT_EQ((Json{findings[0]["kind"], findings[0]["module"], findings[0]["operator"]}),
              (Json{kind, module, op}));
    EXPECT_LT(std::stoi(run("cat o/findings/*/repro.py | wc -l").out), 30);
    expect(1, "python o/findings/*/repro.py", "Tensor-likes are not close");
  }
}

TEST_F(Watch, OnlyTheWholeFunctionShowsAMissingGuard) {
  expect(1, "stridefuzz watch --out o -- python late_hook.py", "as a whole: 30 calls");
  EXPECT_EQ(report()["findings"][0]["stage"], "Dynamo");
  EXPECT_EQ(region(report(), "Sequential", "graph")["status"], "agreed");
}

TEST_F(Watch, EachRankGetsAVerdictAndNoneIsLeftWaiting) {
  const Json report = watch_unnoticed(0, "python two_ranks.py aot_eager");
  for (const int rank : {0, 1}) {
    EXPECT_EQ(region(report, "layer", "graph", rank)["with_gradients"], 3);
    EXPECT_EQ(region(report, "sin", "graph", rank)["calls"], 3 + 9 * rank);
  }
  expect(1, prefix + "stridefuzz watch -- python two_ranks.py gelu", "rank 1: layer at");
}

TEST_F(Watch, DistributedProgramsAgreeInReplayAndInTheirOwnProcess) {
  const std::string folder = " $ROOT/fuzzers/cli/testdata/distributed";
  expect(0, prefix + "stridefuzz replay --target torch:aot_eager" + folder, "5 agreed");
  expect(0, prefix + "PYTHONPATH=$ROOT/oracle/python python" + folder + "/all_reduce.py", "calls=1");
}

TEST_F(Watch, ItsStatusIsNoPassUnlessSomethingWasChecked) {
  expect(4, "stridefuzz watch -- python -c pass", "Nothing was compiled");
  expect(7, "stridefuzz watch -- sh -c 'exit 7'", "ended with status 7");
  expect(128 + 15, "stridefuzz watch -- sh -c 'kill $$'");
  expect(2, "stridefuzz watch -- no-such-program", "cannot run 'no-such-program'");
  expect(2, "stridefuzz watch python train.py", "put -- before the command");
  write("theirs/sitecustomize.py", "print('their own')");
  expect(4, "PYTHONPATH=theirs stridefuzz watch -- python -c pass", "their own");
}

TEST_F(Watch, GraphsAreCheckedOnAnotherTargetAndSavedAsSeeds) {
  expect(1,
         "stridefuzz watch --out o --target torch:planted.py:softmax --save-seeds seeds -- python train.py "
         "eager");
  EXPECT_EQ(report()["findings"][0]["operator"], "softmax");
  expect(0, "cat seeds/*.case", "layer_norm");
  expect(0, "stridefuzz replay seeds --vary 2 --target torch:eager", " 0 failed");
}

TEST_F(Watch, ReplayAndReduceNameTheFirstDivergenceToo) {
  write("model.py",
        "import torch\nfrom torch import nn\n"
        "fn = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Sequential(nn.Linear(8, 8), nn.GELU()))\n"
        "def calls():\n    return [(torch.ones(3, 8),)]\n");
  const std::string target = " model.py --target torch:planted.py:gelu";
  expect(1, "stridefuzz replay" + target, "It begins in the forward, in module 2.1, operator gelu");
  expect(0, "stridefuzz reduce -o small.case" + target + " && cat small.case", "@module=\"2.1\"");
}

TEST_F(Watch, InPytestAFindingFailsItsTest) {
  if (std::getenv("STRIDEFUZZ_TEST_PACKAGES") == nullptr) GTEST_SKIP() << "scripts/test installs pytest";
  const std::string path = prefix + "PYTHONPATH=$STRIDEFUZZ_TEST_PACKAGES:$ROOT/oracle/python ";
  expect(1, path + "stridefuzz watch --out o -- python -m pytest -q test_existing.py", "2 passed");
  EXPECT_THAT(report()["findings"][0]["message"].get<std::string>(),
              HasSubstr("during test_existing.py::test_wrong"));
  write("test_context.py",
        "import pytest, stridefuzz, test_existing\n"
        "def test_raises():\n"
        "    with pytest.raises(AssertionError, match='operator gelu'), stridefuzz.watch():\n"
        "        test_existing.test_wrong()\n"
        "def test_needs_a_compilation():\n"
        "    with pytest.raises(stridefuzz.NotCheckedError), stridefuzz.watch():\n"
        "        pass\n");
  const Outcome outcome = run(
      path +
      "python -m pytest -q -p stridefuzz.pytest_plugin --stridefuzz-watch test_context.py test_existing.py "
      "--deselect test_context.py::test_raises; " +
      path + "python -m pytest -q test_context.py");
  for (const char* said :
       {"FAILED test_existing.py::test_wrong", "1 failed, 2 passed", "operator gelu", "\n2 passed"})
    EXPECT_THAT(outcome.out, HasSubstr(said));
}

}  // namespace
}  // namespace stridefuzz::cli
