#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kBackends = "torch:$ROOT/fuzzers/cli/testdata/backends.py";

using Torch = Shell;

TEST_F(Torch, AWorkerThatCrashesHangsOrPrintsCostsOneCase) {
  for (const std::string op : {"abs", "cos", "neg", "sin", "tanh"})
    write_case("cases/" + op + ".case",
               "fn(a):;b = " + op + "(a);return b;call:;x = tensor(float32, [2]);return x");
  const Json json =
      run(fmt::format("stridefuzz replay cases --target {}:unruly --timeout 2 --json", kBackends)).json();
  EXPECT_EQ(json["agreed"], 3);
  ASSERT_EQ(json["findings"].size(), 2);
  EXPECT_EQ(json["findings"][0]["kind"], "crash");
  EXPECT_EQ(json["findings"][0]["case"], "cases/sin.case");
  EXPECT_EQ(json["findings"][1]["kind"], "timeout");
}

TEST_F(Torch, APythonProgramHasTheSameLimitsAndAProcessOfItsOwn) {
  const auto write_program = [&](const std::string& name, const std::string& setup, const std::string& op) {
    write("p/" + name, "import torch\n" + setup + "\ndef fn(a):\n    return a." + op +
                           "()\ndef calls():\n    return [(torch.ones(2),)]\n");
  };
  write_program("1.py", "", "sin");
  write_program("2.py", "", "cos");
  write_program("3.py", "torch.Tensor.tanh = None", "abs");
  write_program("4.py", "", "tanh");
  const Json json =
      run(fmt::format("stridefuzz replay p --target {}:unruly --timeout 2 --json", kBackends)).json();
  EXPECT_EQ(json["agreed"], 2) << json["files"];
  EXPECT_EQ(json["files"][0]["mismatches"][0]["message"], "the target's process was killed by SIGSEGV");
  EXPECT_EQ(json["files"][1]["mismatches"][0]["kind"], "timeout");
}

TEST_F(Torch, AWorkerWhoseDeviceHasFailedIsReplaced) {
  for (const std::string op : {"cos", "neg"})
    write_case("cases/" + op + ".case",
               "fn(a):;b = " + op + "(a);return b;call:;x = tensor(float32, [2]);return x");
  const Json json =
      run(fmt::format("stridefuzz replay cases --target {}:loses_its_device --json", kBackends)).json();
  EXPECT_EQ(json["files"][0]["status"], "failed");
  EXPECT_EQ(json["files"][1]["status"], "agreed");
}

/// Each Python that imports torch for itself leaves a line in `imports`. With $THREAD, that starts a thread.
constexpr const char* kCountImports = R"(import os, sys, threading, time
def note(event, arguments):
    if event == "import" and arguments[0] == "torch._C":
        print(os.getpid(), file=open("imports", "a"))
        if os.environ.get("THREAD"):
            threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
sys.addaudithook(note)
)";

TEST_F(Torch, OneImportOfTorchServesAWholeTriageUnlessForkingIsUnsafe) {
  write("site/sitecustomize.py", kCountImports);
  const std::string count = "; sort -u imports | wc -l; rm imports";
  const std::string finding =
      "$ROOT/corpus/pytorch/found/write-before-set-is-lost.case --target torch:aot_eager";
  // Among those packages is tqdm, which most users have, and which would start a thread.
  const Outcome forked = run("PYTHONPATH=site:$STRIDEFUZZ_TEST_PACKAGES stridefuzz triage " + finding +
                             " --verbose >&2" + count);
  EXPECT_EQ(forked.out, "1\n");
  for (const char* part : {"starting Python", "it repeats in a clean process", "in AOTAutograd", "DIFFERS"})
    EXPECT_THAT(forked.err, HasSubstr(part));

  const Outcome unforked = run("THREAD=1 PYTHONPATH=site stridefuzz replay " + finding + " >&2" + count);
  EXPECT_EQ(unforked.out, "2\n");
  EXPECT_THAT(unforked.err, HasSubstr("1 failed"));
}

TEST_F(Torch, AHuntBlamesTheBackendOnceAndItsReproShowsTheBug) {
  const std::string hunt = fmt::format(
      "stridefuzz fuzz --target {}:four_faults --runs 40 --seed 1 --gradients 0 --allow-op flip,add.Tensor "
      "--json",
      kBackends);
  const Outcome outcome = run(hunt);
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json findings = outcome.json()["findings"];
  ASSERT_EQ(findings.size(), 1) << findings;
  EXPECT_EQ(findings[0]["kind"], "values");
  EXPECT_EQ(findings[0]["statements"], 1);
  EXPECT_GT(outcome.json()["agreed"], 20);
  expect(0, "cat stridefuzz-out/findings/*/report.md", "Stock PyTorch does not fail");
  expect(1, "python " + findings[0].value("python", ""), "DIFFERS");
  expect(0,
         fmt::format("stridefuzz replay stridefuzz-out/findings/*/original.case --target {}:four_faults "
                     "--known stridefuzz-out",
                     kBackends),
         "1 known");
}

TEST_F(Torch, AKnownBugOfInductorGetsItsPassItsLinkAndABriefRepro) {
  if (!contains(run("stridefuzz --version").out, "PyTorch 2.14.1"))
    GTEST_SKIP() << "it is a bug of PyTorch 2.14.1";
  const std::string bug = "$ROOT/corpus/pytorch/found/copy-from-a-shifted-clone.case --target torch:inductor";
  const Outcome outcome = run("stridefuzz triage --json " + bug);
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json finding = outcome.json()["findings"][0];
  EXPECT_EQ(finding["stage"], "Inductor (reinplace_inplaceable_ops)");
  EXPECT_EQ(finding["location"][0]["file"], "torch/_inductor/fx_passes/reinplace.py");
  EXPECT_EQ(finding["upstream"], "https://github.com/pytorch/pytorch/issues/197829");
  expect(0, "cat stridefuzz-out/findings/*/graphs.txt", "Before reinplace_inplaceable_ops");
  EXPECT_LE(std::stoi(run("grep -c '^ *[a-z]' stridefuzz-out/findings/*/repro.py").out), 30);
  expect(0, "stridefuzz replay --known builtin " + bug, "1 known");
}

TEST_F(Torch, AKnownBugIsOneFindingInAllItsVariantsAndWithOtherInputs) {
  if (!contains(run("stridefuzz --version").out, "PyTorch 2.14.1"))
    GTEST_SKIP() << "these are bugs of PyTorch 2.14.1";
  write_case("transposed.case",
             "fn(a):;v = detach(a);add_.Tensor(v, 1);call:;"
             "x = tensor(float32, [2, 2], requires_grad=True);y = t(x);return y");
  const Json findings =
      run("stridefuzz triage transposed.case $ROOT/corpus/pytorch/found/variants/lift-fresh-copies-*.case "
          "--target torch:aot_eager --json")
          .json()["findings"];
  std::vector<std::string> titles;
  for (const Json& finding : findings) titles.push_back(finding["builtin"]);
  EXPECT_THAT(titles, testing::ElementsAre(HasSubstr("lift_fresh gives a copy"),
                                           HasSubstr("through detach to a view of a leaf")));
}

TEST_F(Torch, InductorsPassesAloneRunABackward) {
  EXPECT_EQ(outcomes("$ROOT/corpus/seeds/gradients/new-leaf.case --target torch:inductor_passes"), "agreed");
}

TEST_F(Torch, ADeliberateRefusalIsCountedAndTheSpellingDecidesWhatIsCompiled) {
  const std::string call = ";call:;x = tensor(float32, [2, 2]);y = tensor(float32, [2, 2]);return x, y";
  write_case("cases/frozen.case", "fn(a, b):;v = t(a);set_.source_Tensor(a, b);neg_(v)" + call);
  write_case("cases/aten.case", "fn(a, b):;t_(a);c = neg(b);return c" + call);
  write_case("cases/python.case", "fn(a, b):;c = neg(b) @python;t_(a) @python;return c" + call);
  const Outcome outcome = run("stridefuzz replay cases --target torch:aot_eager --json");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.json()["refusals"], (Json{{"cannot mutate tensors with frozen storage", 1}}));
  EXPECT_EQ(outcome.json()["notes"],
            (Json{{"compiled whole", 1}, {"compiled in part, around graph breaks", 1}}));
}

TEST_F(Torch, CompiledAutogradRunsTheBackward) {
  write_case(
      "c.case",
      "fn(a):;b = mul.Tensor(a, a);return b;call:;x = tensor(float32, [2], requires_grad=True);return x");
  expect(0,
         "stridefuzz export c.case --to python --target torch:aot_eager --compiled-autograd -o c.py && "
         "TORCH_LOGS=compiled_autograd python c.py",
         "Compiled autograd graph");
  expect(0, "stridefuzz replay c.case --target torch:aot_eager --compiled-autograd", "1 agreed");
}

TEST_F(Torch, EachConstructIsReallyCompiled) {
  const Json json =
      run(fmt::format("stridefuzz replay $ROOT/corpus/constructs --target {}:all_wrong --json", kBackends))
          .json();
  EXPECT_GT(json["cases"], 10);
  for (const Json& file : json["files"]) EXPECT_EQ(outcome_of(file), "values") << file["path"];
}

TEST_F(Torch, TheReproOfACaseWithStateNeedsOnlyTorch) {
  const std::string target = fmt::format(" --target {}:all_wrong", kBackends);
  expect(0,
         "stridefuzz export $ROOT/corpus/constructs/state-of-every-kind.case --to python -o p.py" + target);
  expect(1, "python p.py", "DIFFERS");
  EXPECT_EQ(outcomes("p.py --target torch:aot_eager"), "agreed");
}

TEST_F(Torch, ASpareCallIsMadeOnlyIfTheGuardsAcceptIt) {
  write("c.case", R"(stridefuzz case 2
fn(a):
  b = neg(a)
  return b
call:
  x = tensor(float32, [2])
  return x
call spare:
  x = tensor(float32, [3])
  return x
call spare:
  x = tensor(float32, [2], offset=1)
  return x
)");
  const Json json = run("stridefuzz replay c.case --target torch:aot_eager --json").json();
  EXPECT_EQ(json["agreed"], 1);
  EXPECT_EQ(json["calls"], 2);
}

TEST_F(Torch, AHuntTakesAnyOperatorFromPyTorchsOwnDatabase) {
  const Json json =
      run("stridefuzz fuzz --target torch:eager --harvested 1 --runs 30 --seed 1 --json").json();
  const std::string engine = run("stridefuzz operators").out;
  int foreign = 0;
  for (const auto& [name, count] : json["operators"].items())
    foreign += contains(engine, "`" + name + "`") ? 0 : 1;
  EXPECT_GE(foreign, 10) << json["operators"];
}

TEST_F(Torch, AnUnknownBackendIsBadUsage) {
  expect(2, "stridefuzz fuzz --target torch:aot_eagr", "the nearest is 'aot_eager'");
}

TEST_F(Torch, ImportKeepsAliasingScopesAndSizes) {
  write("p.py", R"(import torch
DYNAMIC = True
def fn(a, b):
    with torch.no_grad():
        a[a.shape[0] - 1 :].mul_(2)
    b.data.add_(1)
    return torch.nn.Parameter(a + b)
def calls():
    x, y = torch.arange(4.0), torch.arange(6.0)
    return [(x[:3], x[1:]), (y, y)]
)");
  const std::string text = run("stridefuzz import p.py -o p.case && cat p.case").out;
  for (const char* kept : {"dynamic", "with no_grad:", "sym_size.int(a, 0)", " - 1", "data(b)",
                           "requires_grad_(", "return x0, x0"})
    EXPECT_THAT(text, HasSubstr(kept));
  expect(0, "stridefuzz export p.case --to python -o again.py && stridefuzz replay p.py p.case again.py",
         "3 agreed");
}

TEST_F(Torch, ImportSaysWhatItCannotKeep) {
  write("branch.py",
        "import torch\ndef fn(a):\n    return a + 1 if a.sum() > 0 else a - 1\n"
        "def calls():\n    return [(torch.ones(2),), (-torch.ones(2),)]\n");
  expect(2, "stridefuzz import branch.py", "line 3: the result of bool() is fixed");
  expect(0, "stridefuzz replay branch.py --target torch:eager", "1 agreed");
  write("half.py", "def fn(a):\n    return a\n");
  expect(2, "stridefuzz import half.py", "must define the function calls");
}

}  // namespace
}  // namespace stridefuzz::cli
