// Users' own Python programs, as they are.

#include <cstdlib>
#include <set>

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kAotEager = " --target torch:aot_eager";

class Programs : public Shell {
 protected:
  void SetUp() override {
    expect(0, "cp -r $ROOT/fuzzers/cli/testdata/programs/* $ROOT/fuzzers/cli/testdata/backends.py .");
  }

  /// `fn` takes `x`, and each of `calls` is the text of one tuple.
  void write_program(const std::string& name, const std::string& before, const std::string& body,
                     const std::string& calls = "(torch.randn(4, 6),)") const {
    write(name, fmt::format("import torch\n{}\ndef fn(x):\n    {}\ndef calls():\n    return [{}]\n", before,
                            replace_all(body, "\n", "\n    "), calls));
  }

  static std::string on(const std::string& backend) { return " --target torch:backends.py:" + backend; }
};

TEST_F(Programs, EachSideHasItsOwnStateAndTheSameSeeds) {
  write("pasted.py", read("pasted_graph.txt"));
  write_program("empty.py", "cache = torch.empty(300)", "cache[:6] = x[0]\nreturn cache * 2");
  EXPECT_EQ(
      outcomes(
          std::string("global_batchnorm_false_alarm.py python_random.py two_rms_norms_invalid.py pasted.py "
                      "empty.py stateful_module_import.py inference_tensor_input.py") +
          kAotEager),
      "agreed agreed agreed agreed agreed agreed error");
  EXPECT_EQ(outcomes("helper-clash/h1/prog.py helper-clash/h2/prog.py" + on("mul_is_wrong")),
            "agreed values");
  EXPECT_EQ(outcomes("two_rms_norms_invalid.py pasted.py"), "agreed agreed");
}

TEST_F(Programs, ALazilyConjugatedArgumentIsImportedAsOne) {
  write("lazy.py", R"(import torch
def fn(a, b):
    a.mul_(b)
    return a.mH
def calls():
    z = torch.complex(torch.ones(2, 2), torch.arange(4.0).view(2, 2))
    return [(z.clone().conj(), z.conj().imag)]
)");
  EXPECT_EQ(outcomes("lazy.py"), "agreed");
}

TEST_F(Programs, ADecoderAndAConvolutionalNetRunOnTheEngine) {
  expect(0,
         "for model in decoder_with_cache convolutional_training; do stridefuzz import "
         "$ROOT/examples/models/$model.py -o $model.case; done");
  for (const std::string target : {"engine", "engine:host"})
    EXPECT_EQ(outcomes("decoder_with_cache.case convolutional_training.case --target " + target),
              "agreed agreed");
}

TEST_F(Programs, WithoutAForkEachSideStillLoadsAfresh) {
  write("threads.py",
        "import threading, time\nthreading.Thread(target=time.sleep, args=(99,), daemon=True).start()\nsteps "
        "= []\n");
  write_program("p.py", "import threads\nnorm = torch.nn.BatchNorm1d(6)",
                "threads.steps.append(1)\nreturn norm(x) * len(threads.steps)");
  EXPECT_EQ(outcomes(std::string("p.py") + kAotEager), "agreed");
}

TEST_F(Programs, AMismatchNamesThePathAndTheLine) {
  expect(1,
         "stridefuzz replay module_buffer_not_compared.py reports/pt197889.py --target torch:inductor --json "
         ">out");
  const Json files = Json::parse(read("out"))["files"];
  EXPECT_THAT(files.at(0).at("mismatches").at(0).value("message", ""),
              testing::MatchesRegex(
                  "net.history, written at module_buffer_not_compared.py:[0-9]+, differs at element "
                  "[0-9]+: eager has .*, the target .*"));
  EXPECT_EQ(outcome_of(files[1]), "values") << "one call spoils the graph cache for the next";
  expect(1, "stridefuzz replay param_grad.py" + on("doubled_gradients"),
         "gradients: the gradient of m.weight, used at");
  expect(1, "stridefuzz replay dataclass_out.py" + on("all_wrong"), "values: output.y, written at");
}

TEST_F(Programs, SubclassesGeneratorsAndPlainStateAreCompared) {
  EXPECT_EQ(outcomes(std::string("reports/pt{114415,146213,146628,172956,193279,196173}.py") + kAotEager),
            "values agreed values error values values");
  write_program("yields.py", "", "y = x * 2\nreturn iter([y])");
  write("keywords.py",
        "import torch\ndef fn(x, *, by):\n    return x * by\ndef calls():\n    return [{0: torch.ones(2), "
        "'by': 3}]\n");
  write_program("number.py", "log = {}", "log['sum'] = (x * 3).sum().item()");
  EXPECT_EQ(outcomes("yields.py keywords.py number.py" + on("all_wrong")), "values values values");
}

TEST_F(Programs, WhatIsNotRepeatableOrIllDefinedIsNoFinding) {
  write_program("1.py", "import os", "return x + 1", "(torch.tensor(list(os.urandom(8))),)");
  write_program("2.py", "", "x[1:].view(-1)[::2].add_(x.view(-1)[::2][:9])");
  write_program("3.py", "import time\nlog = {}", "y = x + 1\nlog['at'] = time.monotonic_ns()\nreturn y");
  write_program("4.py", "", "y = torch.empty(9)\ny[:6] = x[0]\nreturn y");
  const Json files = run(std::string("stridefuzz replay --json ?.py") + kAotEager).json()["files"];
  EXPECT_EQ(files[0]["code"], "random");
  EXPECT_EQ(files[1]["code"], "read-while-written");
  EXPECT_EQ(files[2]["unchecked"], Json::array({"plain values that differ from run to run"}));
  EXPECT_EQ(files[3]["unchecked"], Json::array({"elements that are undefined"}));
}

TEST_F(Programs, TheToleranceComesFromFloat64UnlessItIsGiven) {
  write_program("deep.py",
                "layers = [torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0) for _ in range(3)]",
                "for layer in layers:\n    x = layer(x)\nreturn x", "(torch.randn(5, 2, 8),)");
  write_program("half.py", "", "with torch.autocast('cpu'):\n    return (x @ x.T).softmax(-1)");
  EXPECT_EQ(outcomes("deep.py" + on("slightly_off")), "values");
  EXPECT_EQ(outcomes("deep.py --rtol 0.01 --atol 0.01" + on("slightly_off")), "agreed");
  EXPECT_EQ(outcomes("half.py" + on("slightly_off")), "agreed");
  EXPECT_EQ(outcomes("half.py" + on("all_wrong")), "values");
  expect(2, "stridefuzz replay half.py --rtol 1", "for torch targets");
}

TEST_F(Programs, RandomNumbersAreCheckedWhereTheTargetDrawsAsEagerDoes) {
  write_program("p.py", "", "return torch.nn.functional.dropout(x) + torch.rand_like(x), x * 2");
  expect(0, "stridefuzz replay p.py --target torch:inductor", "Equal to eager: 72 elements of 3 tensors");
  EXPECT_EQ(outcomes("p.py" + on("mul_is_wrong")), "values");
  write_program("trains.py", "", "return torch.nn.functional.dropout(x)",
                "(torch.ones(9, requires_grad=True),)");
  EXPECT_EQ(outcomes("trains.py" + on("draws_in_a_wrong_backward")), "gradients");
}

TEST_F(Programs, TheyAreCompiledAsTheUserSaysAndTheReproIsToo) {
  const std::string sizes = "(torch.ones(3),), (torch.ones(4),)";
  write_program("auto.py", "", "return x + 1", sizes);
  write_program("static.py", "DYNAMIC = False", "return x + 1", sizes);
  write_program("whole.py", "FULLGRAPH = True", "y = x + 1\ntorch._dynamo.graph_break()\nreturn y");
  EXPECT_EQ(outcomes("auto.py static.py whole.py" + on("wrong_once_dynamic")), "values agreed error");

  const std::string settings =
      " --mode max-autotune --option specialize_int=true --option inductor.cpp.threads=3";
  const std::string said = "{'mode': 'max-autotune'} True 3";
  expect(1, "stridefuzz triage static.py --out o" + on("shows_its_settings") + settings, said);
  expect(1, "python o/findings/*/repro.py", said);
  expect(0, "cat o/findings/*/finding.json", "--mode max-autotune --option");
  expect(2, std::string("stridefuzz replay static.py --option fallback_randm=1") + kAotEager,
         "the nearest is 'fallback_random'");
}

TEST_F(Programs, VariationsFindWhatTheGivenCallsMissAndReduceWritesOne) {
  write("p.py",
        "import torch\ndef fn(x, y):\n    x.add_(y)\n    return x * 2\ndef calls():\n    return "
        "[(torch.randn(4, 6), torch.randn(4, 6))]\n");
  const Json sound = run("stridefuzz replay p.py --vary 40 --json --target torch:eager").json();
  EXPECT_EQ(sound["cases"], 41);
  EXPECT_EQ(sound["failed"], 0);
  EXPECT_GT(sound["agreed"], 25);
  for (const char* kind : {"transposed", "offset", "overlapping", "a batch of 0", "inference_mode", "again"})
    EXPECT_THAT(sound["files"].dump(), HasSubstr(kind));

  expect(2, "stridefuzz reduce p.py -o small.py" + on("assumes_contiguous"), "nothing to reduce");
  expect(0, "stridefuzz reduce p.py -o small.py --vary 12" + on("assumes_contiguous"), "Reduced");
  expect(1, "stridefuzz replay small.py" + on("assumes_contiguous"));
}

TEST_F(Programs, ReduceGetsPastAnEditThatMakesALoopEndless) {
  write_program("p.py", "", "n = 1\nwhile n:\n    x = x.flip(0)\n    n = 0\nreturn x", "(torch.randn(16),)");
  // The timeout alone would use up the time, before the last step shrinks the numbers.
  expect(0, "stridefuzz reduce p.py -o small.py --timeout 1000 --time 500" + on("four_faults"), "Reduced");
  EXPECT_THAT(read("small.py"), testing::Not(HasSubstr("16")));
}

TEST_F(Programs, ReduceKeepsInPythonWhatAnImportWouldLose) {
  write("parts.py",
        "import torch\ndef stack():\n    return torch.nn.Sequential(torch.nn.ReLU(), "
        "torch.nn.BatchNorm1d(6), torch.nn.Tanh())\n");
  write_program("p.py", "import parts\nnet = parts.stack()\nunused = 5",
                "y = x.sin() * 2\nwith torch.no_grad():\n    z = net(y)\nreturn z + 1, y",
                "(torch.randn(16, 6),) for _ in range(3)");
  expect(0, "stridefuzz reduce p.py -o out/small.py" + on("forgets_buffers"), "Reduced");
  for (const char* gone : {"unused", "sin()", "no_grad", "16", "range(3)"})
    EXPECT_THAT(read("out/small.py"), testing::Not(HasSubstr(gone)));
  EXPECT_THAT(read("out/small.py"), HasSubstr("del net["));
  expect(1, "cd out; stridefuzz replay small.py --target torch:../backends.py:forgets_buffers",
         "running_mean");

  expect(0, std::string("stridefuzz reduce reports/pt172956.py -o small.case") + kAotEager,
         "as Python, to small.case.py");
  expect(1, std::string("stridefuzz triage small.case.py --out o") + kAotEager, "in AOTAutograd");
  expect(1, "python o/findings/*/repro.py", "DIFFERS");
  expect(0, std::string("stridefuzz replay small.case.py --known o") + kAotEager, "1 known");
  expect(0, std::string("stridefuzz triage small.case.py --known o --out p") + kAotEager, "1 known");
}

TEST_F(Programs, ImportSaysWhatItLeavesOut) {
  write_program("p.py", "from torch.utils.checkpoint import checkpoint\nseen = []",
                "seen.append(1)\nreturn checkpoint(torch.sin, x, use_reentrant=True)");
  const Outcome outcome = run("stridefuzz import p.py");
  for (const char* note : {"line 6: a checkpointed region is left out", "the side effect on seen"})
    EXPECT_THAT(outcome.err, HasSubstr(note));
  write_program("whole.py", "FULLGRAPH = True", "torch._dynamo.graph_break()\nreturn x + 1");
  expect(2, std::string("stridefuzz import whole.py") + kAotEager, "and its case does not");
}

TEST_F(Programs, ImportKeepsRegionsAndControlFlowAsHelpers) {
  write_program("p.py", "from torch._higher_order_ops.scan import scan",
                "y = torch.cond(x.sum() > 0, lambda t: t * x, torch.neg, (x * 2,))\n"
                "last, sums = scan(lambda carry, row: (carry + row, carry * 2), x[0] * 1, y)\n"
                "return torch.vmap(lambda row: row * last)(sums)",
                "(torch.ones(3, 2),), (-torch.ones(3, 2),)");
  const std::string text =
      run("for p in p.py reports/pt{191582,170485,181763}.py; do stridefuzz import $p; done").out;
  for (const char* kept : {"= cond(", "= scan(", "= vmap(", "= while_loop(", "@as=\"checkpoint\"",
                           "register_hook(v0, 4)", "invoke(helper0, v4) @as=\"nested_compile_region\""})
    EXPECT_THAT(text, HasSubstr(kept));
}

TEST_F(Programs, ImportKeepsStateAndAutomaticShapes) {
  expect(0, "stridefuzz import stateful_module_import.py -o c.case && cat c.case", "module_total @buffer");
  EXPECT_EQ(outcomes("c.case"), "agreed");
  write_program("auto.py", "DYNAMIC = None", "return x + 1", "(torch.ones(3),), (torch.ones(4),)");
  expect(0, "stridefuzz import auto.py" + on("wrong_once_dynamic"), "its case has failed in values");
}

TEST_F(Programs, AProgramIsGatedAsItIs) {
  write("pass.py",
        "import torch\ndef run(graph):\n    for node in graph.nodes:\n        if node.target is "
        "torch.ops.aten.mm.default:\n            node.args = (node.args[0], node.args[0])\n");
  expect(1, "stridefuzz replay param_grad.py --pass pass.py:run");
  expect(2, "stridefuzz replay reports/pt193279.py --pass pass.py:run", "it fails without the change too");
}

TEST_F(Programs, GraphsLoadAsPyTorchPrintsAndSavesThem) {
  write("make.py", R"(import torch
def f(x, table, index):
    x.mul_(2)
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), table[index] * torch.tensor([1.0, 2.0])
arguments = torch.ones(5, 3).t(), torch.ones(7, 2, requires_grad=True), torch.arange(4)
torch.compile(f, backend="aot_eager", dynamic=True)(*arguments)[1].sum().backward()
def save(graph, inputs):
    print(graph.print_readable(False, include_stride=True, colored=True), file=open("readable.py", "w"))
    torch._dynamo.repro.after_aot.save_graph_repro(open("fx_graph_runnable.py", "w"), graph, inputs, "inductor")
    return graph
import torch._dynamo.repro.after_aot
from torch._dynamo.backends.common import aot_autograd
torch.compile(lambda x: x.relu() + torch.ones(3), backend=aot_autograd(fw_compiler=save))(torch.ones(2, 3))
)");
  expect(0, "TORCH_LOGS=aot_graphs python make.py 2>log.py; sed 's/$/\\r/' log.py >windows.py");
  const std::string files = "log.py windows.py readable.py fx_graph_runnable.py";
  EXPECT_EQ(outcomes(files + kAotEager), "agreed agreed agreed agreed");
  EXPECT_EQ(outcomes("readable.py fx_graph_runnable.py" + on("all_wrong")), "values values");
}

TEST_F(Programs, ACaseTakesTheSpellingOfGraphsAndSaysWhatElseIsPython) {
  const auto write_body = [&](const std::string& line) {
    write("c.case", "stridefuzz case 1\nfn(a):\n  " + line +
                        "\n  return b\ncall:\n  x = tensor(torch.float32, [2])\n  return x\n");
  };
  write_body("b = torch.ops.aten.sum.default(a, dtype=torch.double)");
  EXPECT_EQ(outcomes("c.case"), "agreed");
  for (const char* python : {"b = torch.sin(a)", "b = a.sin()", "b = a + 1", "for i in a:"}) {
    write_body(python);
    expect(2, "stridefuzz replay c.case", "is Python");
  }
}

TEST_F(Programs, TheSweepFindsEachLieOfAPythonOperator) {
  expect(1,
         "stridefuzz sweep --library python_custom_op.py --out o; grep \"changes 'b'\" "
         "o/findings/*/report.md && "
         "python o/findings/*/repro.py",
         "DIFFERS");
  const Json result = run("stridefuzz sweep --library operators --json").json();
  std::set<std::string> found;
  for (const Json& finding : result["findings"])
    found.insert(finding.value("kind", "") + ": " + finding.value("title", ""));
  EXPECT_THAT(found,
              testing::ElementsAre("aliasing: other aliasing than the schema says in mine::returns_its_input",
                                   "shape: a difference on Meta in mine::fake_sizes",
                                   "strides: a difference on Meta in mine::fake_strides",
                                   "values: a write that the schema hides in mine::picky"));
  EXPECT_EQ(result["agreed"], 1);
  expect(2, "stridefuzz sweep --library param_grad.py", "registers no operator");
  expect(2, "stridefuzz sweep --library no_such_module", "No module named");
}

TEST_F(Programs, APythonOperatorIsImportedReplayedFuzzedAndGated) {
  expect(0, "stridefuzz import python_custom_op.py -o c.case && grep mine::bump_both c.case",
         "needs --library");
  const std::string library = " --library python_custom_op.py";
  EXPECT_EQ(outcomes("c.case" + library + kAotEager), "agreed");
  const Json fuzzed =
      run("stridefuzz fuzz --runs 12 --seed 1 --unguided --json --target torch:eager" + library).json();
  EXPECT_GT(fuzzed["operators"]["mine::bump_both"], 0);
  write_case("sum.case",
             "fn(a, b):;mine::honest(a, [b], 2.0);c = clone(a);return c;call:;x = tensor(float32, [2]);y = "
             "tensor(float32, [2]);return x, y");
  expect(1,
         "stridefuzz gate --pass $ROOT/examples/fx_pass.py:drop_clones --seeds sum.case --seed 1 --library "
         "operators.py",
         "FAILED");
}

TEST_F(Programs, TheEngineTakesAContextAndAnOperatorThatTheProgramDefines) {
  write("context.py",
        "import torch\ndef fn(x):\n    return x + 1\ndef calls():\n    return [(torch.ones(2, "
        "requires_grad=True),)]\n"
        "def CALL_CONTEXT(call):\n    return torch.no_grad()\n");
  expect(0, "stridefuzz replay context.py python_custom_op.py", "2 agreed");
}

/// These need what requirements-test.txt lists.
class WithPackages : public Programs {
 protected:
  void SetUp() override {
    if (std::getenv("STRIDEFUZZ_TEST_PACKAGES") == nullptr)
      GTEST_SKIP() << "scripts/test installs what it needs";
    Programs::SetUp();
  }

  const std::string packages =
      "PYTHONPATH=$STRIDEFUZZ_TEST_PACKAGES:$ROOT/oracle/python PYTHONDONTWRITEBYTECODE=1 ";
};

TEST_F(WithPackages, AssertMatchesEagerWorksInAnyTest) {
  expect(0, packages + "python -m pytest -q package_test.py", " passed");
}

TEST_F(WithPackages, PytestCollectsCasesWhenAskedAndHoldsKnownBugsToFailing) {
  const std::string pytest = packages + "python -m pytest -q -p stridefuzz.pytest_plugin cases ";
  expect(
      0,
      "mkdir -p cases/known; cp $ROOT/corpus/pytorch/198102-* $ROOT/corpus/eager/negative-size.case cases");
  write_case("cases/fine.case", "fn(a):;b = neg(a);return b;call:;x = tensor(float32, [2]);return x");
  expect(5, pytest, "no tests ran");
  expect(0, pytest + "--stridefuzz-target functionalize --stridefuzz-target engine",
         "3 passed, 2 skipped, 1 xfailed");
  expect(1,
         "mv cases/fine.case cases/known; sed -i /Expect/d cases/198102-*; " + pytest +
             "--stridefuzz-target functionalize --stridefuzz-known cases/known",
         "2 failed");
}

TEST_F(WithPackages, RealModelsGetAVerdictAndAFaultIsNamedByItsPath) {
  const std::string models = "$ROOT/examples/models/{llama_static_cache,resnet_training}.py";
  EXPECT_EQ(outcomes(models + " --target torch:inductor", packages), "agreed agreed");
  const Json files =
      run(packages + "stridefuzz replay --json " + models + on("forgets_buffers")).json()["files"];
  EXPECT_THAT(files[0]["mismatches"].dump(), HasSubstr("cache.layers[0].keys"));
  EXPECT_THAT(files[1]["mismatches"].dump(), HasSubstr("normalization.running_mean"));
}

}  // namespace
}  // namespace stridefuzz::cli
