#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

using Gate = Shell;

constexpr const char* kBadPass = " stridefuzz gate --pass $LIBRARIES/bad_pass.so --seed 1 --json";

TEST_F(Gate, EachPassOfTheEngineGetsThrough) {
  for (const char* pass :
       {"functionalize", "fold-constants", "remove-no-ops", "merge-common-subexpressions",
        "remove-dead-nodes", "reinplace", "schedule", "fuse", "remove-dead-stores", "reuse-buffers"})
    expect(0, fmt::format("stridefuzz gate --pass {} --runs 1000 --seed 1", pass), "PASSED");
  expect(2, "stridefuzz gate --pass fsue", "the nearest is 'fuse'");
  expect(2, "stridefuzz gate", "say what is gated");
}

TEST_F(Gate, TheTemplateBuildsAgainstTheInstalledHeadersAndARunRepeats) {
  expect(0,
         "cmake --install $LIBRARIES/.. --prefix $PWD/usr && cp -r usr/share/stridefuzz/examples/engine-pass "
         "mine && cmake -S mine -B build -G Ninja -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_PREFIX_PATH=$PWD/usr "
         "&& cmake --build build");
  const auto gate = [&](int seed) {
    Json result =
        run(fmt::format("usr/bin/stridefuzz gate --pass build/my_pass.so --runs 1500 --seed {} --json", seed))
            .json();
    result.erase("cpu_seconds");
    result.erase("seed");
    return result;
  };
  const Json first = gate(1);
  EXPECT_EQ(first["findings"], Json::array());
  EXPECT_EQ(first["cases"], 1500);
  EXPECT_EQ(first["bound"], 1);
  EXPECT_GT(first["fired"], 150);
  EXPECT_EQ(gate(1), first);
  EXPECT_NE(gate(2), first);
}

TEST_F(Gate, AWrongPassIsExplainedAndReported) {
  const Outcome outcome = run(std::string("FAULT=values") + kBadPass + " --out 'a <b> &c'");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  for (const char* part :
       {"FAILED", "stridefuzz case 2", "Before the pass:", "After the pass:", "What differs: "})
    EXPECT_THAT(outcome.err, HasSubstr(part));
  expect(1, "FAULT=values " + outcome.json().value("replay", ""), "1 failed");
  expect(0, "FAULT=none " + outcome.json().value("replay", ""), "1 agreed");
  expect(
      0,
      R"(python -c 'import xml.etree.ElementTree as x; print(x.parse("a <b> &c/junit.xml").find("*/*/failure").text)')",
      "a <b> &c");
  Json sarif = Json::parse(read("a <b> &c/gate.sarif"))["runs"][0];
  EXPECT_EQ(sarif["results"][0]["level"], "error");
  EXPECT_EQ(sarif["results"][0]["partialFingerprints"]["primaryLocationLineHash"],
            outcome.json()["findings"][0].at("id"));
  for (const char* required : {"shortDescription", "fullDescription", "help"})
    EXPECT_TRUE(sarif["tool"]["driver"]["rules"][0][required]["text"].is_string()) << required;
  EXPECT_THAT(read("a <b> &c/summary.md"), HasSubstr("After the pass:"));
}

TEST_F(Gate, ACrashAHangAndAnInvalidGraphAreFindings) {
  for (const std::string kind : {"crash", "timeout", "error"}) {
    const Outcome outcome = run("FAULT=" + kind + kBadPass + " --timeout 0.3");
    ASSERT_EQ(outcome.status, 1) << outcome.err;
    EXPECT_EQ(outcome.json()["findings"][0]["kind"], kind);
    EXPECT_THAT(outcome.err, HasSubstr("Before the pass:"));
  }
}

TEST_F(Gate, APassThatNeverFiresDoesNotPass) {
  expect(3, std::string("FAULT=none") + kBadPass + " --runs 300", "never fired");
}

TEST_F(Gate, AnFxPassIsBlamedOnlyForWhatItBreaks) {
  const std::string call = ";call:;x = tensor(float32, [3]);return x";
  write_case("seeds/1.case", "fn(a):;c = clone(a);v = unfold(a, 0, 2, 2);add_.Tensor(v, 1);return c" + call);
  write_case("seeds/2.case", "fn(a):;b = neg(a);c = clone(a);return b, c" + call);
  const Outcome outcome =
      run("stridefuzz gate --pass $ROOT/examples/fx_pass.py:drop_clones --seeds seeds --seed 1 --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_EQ(outcome.json()["refusals"], (Json{{"it fails without the change too", 1}}));
  EXPECT_EQ(outcome.json()["findings"][0]["statements"], 1);
  EXPECT_THAT(outcome.err, HasSubstr("aten.clone.default"));
  expect(1, "python " + outcome.json()["findings"][0].value("python", ""), "DIFFERS");
}

TEST_F(Gate, AnFxPassRunsOnTheBackwardToo) {
  write("p.py",
        "import torch\ndef wrong(graph):\n    for node in graph.nodes:\n        if node.target is "
        "torch.ops.aten.cos.default:\n            node.target = torch.ops.aten.sin.default\n");
  write_case("c.case",
             "fn(a):;b = sin(a);return b;call:;x = tensor(float32, [3], requires_grad=True);return x");
  expect(1, "stridefuzz replay c.case --pass p.py:wrong", "the gradient of input 0");
  expect(2, "stridefuzz gate --pass p.py:right", "defines no function 'right'");
}

constexpr const char* kPasses = "stridefuzz gate --seed 1 --json --pass $ROOT/fuzzers/cli/testdata/passes/";

TEST_F(Gate, AFusionIsSurroundedWithNoSeedGiven) {
  const Outcome good = run(std::string(kPasses) + "silu_mul_fusion.py:good --runs 40");
  ASSERT_EQ(good.status, 0) << good.err;
  EXPECT_EQ(good.json()["stage"], "post-grad");
  EXPECT_EQ(good.json()["swept"], Json::array({"mine::silu_mul"}));
  EXPECT_GT(good.json()["variations"]["an input transposed"]["fired"], 0);
  EXPECT_GT(good.json()["variations"]["gradients"]["checked"], 0);
  expect(1, std::string(kPasses) + "silu_mul_fusion.py:bad --runs 40", "FAILED");
}

TEST_F(Gate, APassMayReturnItsGraphOrTakeAModuleAndTheAlertIsOnAnAddedLine) {
  expect(0, "cp $ROOT/fuzzers/cli/testdata/passes/pass_signatures.py p.py");
  write("diff", "--- a/p.py\n+++ b/p.py\n@@ -7,1 +7,3 @@\n kept\n+added\n+added\n");
  for (const std::string name : {"returns_new", "takes_module"})
    expect(1, "stridefuzz gate --diff diff --runs 100 --seed 1 --pass p.py:" + name, "share a storage");
  const Json place = Json::parse(read("stridefuzz-out/gate.sarif"))["runs"][0]["results"][0]["locations"][0];
  EXPECT_EQ(place["physicalLocation"],
            Json::parse(R"({"artifactLocation": {"uri": "p.py"}, "region": {"startLine": 8}})"));
  expect(2, "stridefuzz gate --pass p.py:wants_more", "A pass is a function of a torch.fx.Graph");
}

TEST_F(Gate, ThinEvidenceIsNoPass) {
  expect(3, std::string(kPasses) + "inference_aware.py:Nothing --runs 3", "never fired");
  expect(3, "stridefuzz gate --pass fuse --runs 100 --seed 1 --min-fired 1000", "NOT TESTED ENOUGH");
}

TEST_F(Gate, OneBuildIsHeldToAnother) {
  write("new/sitecustomize.py",
        "import torch\nplain = torch.compile\ntorch.compile = lambda f, **options: plain(lambda *args: "
        "f(*args).clone(), **options)\n");
  write("new/python", "#!/bin/sh\nPYTHONPATH=$(dirname \"$0\") exec python \"$@\"\n");
  write_case("c.case", "fn(a):;b = t(a);neg_(b);return b;call:;x = tensor(float32, [2, 2]);return x");
  const std::string replay =
      "chmod +x new/python && stridefuzz replay c.case --target torch:aot_eager --python new/python "
      "--baseline-python ";
  expect(1, replay + "python", "share a storage");
  expect(2, replay + "new/python", "it fails without the change too");
}

TEST_F(Gate, TwoChangesThatEachBreakACaseGetAFindingEach) {
  if (!contains(run("stridefuzz --version").out, "PyTorch 2.14.1"))
    GTEST_SKIP() << "the mutants are lines of 2.14.1";
  write("new/sitecustomize.py", "import os, mutation\nmutation.plant(os.environ['MUTANTS'])\n");
  write("new/python",
        "#!/bin/sh\nPYTHONPATH=$(dirname \"$0\"):$ROOT/fuzzers/measure/mutants exec python -B \"$@\"\n");
  for (const std::string op : {"mul_", "sub_"}) {
    write_case("cases/" + op + ".case",
               "fn(a, b):;" + op +
                   ".Tensor(b, 2);c = add.Tensor(a, 1);return c;call:;"
                   "x = tensor(float32, [2], requires_grad=True);y = tensor(float32, [2]);return x, y");
  }
  const Outcome outcome = run(
      "chmod +x new/python && "
      "MUTANTS='torch._functorch.partitioners:564:20:flip:_extract_graph_with_inputs_outputs "
      "torch._functorch._aot_autograd.graph_capture_wrappers:1094:28:skip:create_functionalized_fn._"
      "functionalized_f_helper' "
      "stridefuzz triage cases --target torch:aot_eager --python new/python --baseline-python python --json");
  const Json result = outcome.json();
  std::set<std::string> files;
  for (const Json& finding : result["findings"]) files.insert(finding["location"][0].value("file", ""));
  EXPECT_EQ(result["findings"].size(), 2);
  EXPECT_THAT(files, testing::ElementsAre("torch/_functorch/_aot_autograd/graph_capture_wrappers.py",
                                          "torch/_functorch/partitioners.py"));
}

}  // namespace

}  // namespace stridefuzz::cli
