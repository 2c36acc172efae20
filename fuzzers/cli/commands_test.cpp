#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kVector = ";call:;x = tensor(float32, [3]);return x";
constexpr const char* kUnfoldAmongOthers =
    "fn(a, b):;c = mul.Tensor(a, b);s = slice.Tensor(a, 0, 0);v = unfold(s, 0, 2, 2);d = "
    "sum(c);sub_.Tensor(v, 3);return c, d"
    ";call:;x = tensor(float64, [5]);y = tensor(float64, [5]);return x, y";

using Commands = Shell;

TEST_F(Commands, FuzzPrintsOneObjectAndStopsOnTime) {
  const Outcome outcome = run("stridefuzz fuzz --time 1 --seed 1 --json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json json = outcome.json();
  EXPECT_GT(json["cases"], 0);
  EXPECT_EQ(json["cases"], json.value("agreed", 0) + json.value("refused", 0) + json.value("invalid", 0));
  EXPECT_GT(json["cpu_seconds"], 0);
  EXPECT_EQ(json["findings"], Json::array());
  EXPECT_GT(run("stridefuzz fuzz --runs 200 --seed 1 --json").json()["operators"]["add"], 0);
}

TEST_F(Commands, GenerateWritesValidCasesAndNothingElse) {
  expect(0,
         "stridefuzz generate --count 50 --seed 3 --out a && stridefuzz generate --count 50 --seed 3 --out b "
         "&& diff -r a b");
  EXPECT_EQ(run("ls -A a | wc -l").out, "50\n");
  EXPECT_EQ(run("stridefuzz replay a --json").json()["agreed"], 50);
}

TEST_F(Commands, BadUsageExitsWithTwoAndSuggests) {
  expect(2, "stridefuzz fuz", "the nearest is 'fuzz'");
  expect(2, "stridefuzz fuzz --tagret engine", "the nearest is --target");
  expect(2, "stridefuzz fuzz --target engin", "the nearest is 'engine'");
  expect(2, "stridefuzz fuzz --runs -1", "not a whole number");
  expect(2, "stridefuzz fuzz --deny-op unflod", "the nearest is 'unfold'");
  expect(2, "stridefuzz fuzz --skip-check valeus", "the nearest is 'values'");
  expect(2, "stridefuzz fuzz --target torch:eager --python no-such-python", "no such program");
  expect(2, "stridefuzz replay missing.case", "missing.case");
}

TEST_F(Commands, ARunThatCheckedNothingDoesNotPass) {
  expect(2, "mkdir empty && stridefuzz replay empty", "nothing was checked");
  write_case("refused.case", std::string("fn(a):;b = lgamma(a);return b") + kVector);
  expect(2, "stridefuzz replay refused.case", "the engine has no operator lgamma");
}

TEST_F(Commands, OneBrokenFileDoesNotHideTheOthers) {
  write_case("cases/good.case", std::string("fn(a):;neg_(a)") + kVector);
  write("cases/broken.case", "stridefuzz case 1\nfn(a):\n  neg_(b)\n");
  const Outcome outcome = run("stridefuzz replay cases --json");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.json()["agreed"], 1);
  EXPECT_THAT(outcome.err, HasSubstr("cases/broken.case:3:8: 'b' is not defined"));
}

TEST_F(Commands, TheGpuTargetRunsOrSaysWhatIsMissing) {
  const Outcome outcome = run("stridefuzz replay $ROOT/corpus/seeds --target engine:cuda");
  if (outcome.status == 0) return;
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("needs an NVIDIA GPU"));
}

TEST_F(Commands, ADriverThatCannotLoadKernelsIsTheMachinesFault) {
  if (contains(run("stridefuzz --version").out, "without CUDA")) GTEST_SKIP() << "it needs CUDA's headers";
  const std::string driver = "LD_LIBRARY_PATH=$LIBRARIES/old_driver ";
  for (const char* command : {"replay $ROOT/corpus/seeds", "fuzz --runs 5"})
    expect(3, driver + "stridefuzz " + command + " --target engine:cuda",
           "Its driver is for CUDA 11.8, and NVRTC is 1");

  expect(1, driver + "STRIDEFUZZ_BUILD=$LIBRARIES/.. STRIDEFUZZ_OUT=out $ROOT/scripts/gpu corpus engine",
         "engine: FAILED with status 3");
  expect(0, "tar -xOf out/gpu-results.tar.gz gpu-results/corpus.log", "CUDA_ERROR_INVALID_IMAGE");
}

std::string with_the_stand_in(const std::string& command) {
  return "LD_LIBRARY_PATH=$LIBRARIES/stand_in STRIDEFUZZ_NVRTC=libcuda.so.1 " + command;
}

TEST_F(Commands, TheGpuTargetAndTheTimingsRunAgainstAStandInDriver) {
  if (contains(run("stridefuzz --version").out, "without CUDA")) GTEST_SKIP() << "it needs CUDA's headers";
  expect(0, with_the_stand_in("stridefuzz replay $ROOT/corpus/seeds --target engine:cuda"), "agreed");
  expect(0, with_the_stand_in("engine_times workloads 64"), "15 workloads agree with eager");
}

TEST_F(Commands, CudaEagerIsTheReferenceAgainstAStandIn) {
  const std::string version = run("stridefuzz --version").out;
  if (contains(version, "without CUDA")) GTEST_SKIP() << "it needs CUDA's headers";
  if (contains(version, "+cu")) GTEST_SKIP() << "this PyTorch's own CUDA part would be loaded";
  const Json on_the_device =
      run(with_the_stand_in("stridefuzz fuzz --target engine:cuda --device cuda --runs 200 --seed 1 --json"))
          .json();
  EXPECT_EQ(on_the_device["failed"], 0);
  EXPECT_GE(on_the_device["agreed"], 190);
  EXPECT_FALSE(on_the_device["invalid_codes"].contains("eager-crash"));
  expect(0,
         with_the_stand_in("stridefuzz replay --target engine:cuda --device cuda "
                           "$ROOT/corpus/regressions/growing-a-storage-on-a-gpu.case"),
         "1 agreed");
  EXPECT_GT(on_the_device["features"]["gradients"], 0);
  // A finding is confirmed in a new process, which must get the GPU after its parent has run a backward.
  expect(1,
         with_the_stand_in("FAULT=values stridefuzz fuzz --target engine:cuda --device cuda --runs 60 --seed "
                           "1 --allow-op neg --pass $LIBRARIES/bad_pass.so"),
         "wrong values from neg");
}

TEST_F(Commands, TheBuildRefusesAnIncludeAcrossTheLayersAndATestOfATargetsName) {
  const std::string check = "cmake -P $ROOT/cmake/CheckLayers.cmake";
  write("oracle/checks/a.cpp", "#include \"oracle/eager/frame.h\"\n");
  expect(0, check);
  write("oracle/checks/a.cpp", "#include \"engine/ir/graph.h\"\n");
  expect(1, check, "reaches across the layers");
  write("oracle/checks/a.cpp", "bool is_it = name == \"engine\";\n");
  expect(1, check, "tests a target's name");
}

TEST_F(Commands, CompileShowsEachStage) {
  write_case(
      "c.case",
      "dynamic;fn(a):;b = sin(a);return b;call:;x = tensor(float32, [3], requires_grad=True);return x");
  for (const auto& [stage, sign] : {std::pair{"analysis", "non_alias"},
                                    {"functional", "result storage1"},
                                    {"backward", "cos %"},
                                    {"kernels", "kernel over [a.size0]"},
                                    {"cuda", "__global__"},
                                    {"ptx", ".entry map_"}}) {
    expect(0, fmt::format("stridefuzz compile c.case --emit {}", stage), sign);
  }
}

TEST_F(Commands, AFailureIsReducedAndItsCppShowsItWithLibTorchAlone) {
  write_case("big.case", kUnfoldAmongOthers);
  const Outcome replayed = run("stridefuzz replay big.case --target functionalize --json");
  EXPECT_EQ(replayed.status, 1);
  EXPECT_EQ(replayed.json()["findings"][0]["case"], "big.case");
  expect(0, "stridefuzz reduce big.case --target functionalize -o small.case", "Reduced 5 statements to 2");
  expect(0, "stridefuzz export small.case --to cpp -o repro.cpp && " STRIDEFUZZ_LINK_LIBTORCH);
  expect(1, "./a.out", "DIFFERS");
  expect(2, "stridefuzz reduce big.case -o never.case", "nothing to reduce");
}

TEST_F(Commands, FunctionalizeSeesIndicesAndLiteralsAsItsOwnTensors) {
  write_case("c.case", std::string("fn(a):;i = tensor(int64, [2], [2, 0]);b = index.Tensor(a, [i]);c = "
                                   "tensor(float32, [2]);add_.Tensor(c, b);return c") +
                           kVector);
  expect(0, "stridefuzz replay c.case --target functionalize", "1 agreed");
}

TEST_F(Commands, NoNameOrCommentBecomesCodeInAnExport) {
  write("evil.case",
        "stridefuzz case 1\n# coding: utf-7 */ \"\"\" \\\n# \f\x85 open('pwned', 'w')\n"
        "fn(torch, import):\n  lambda = add.Tensor(torch, import) @note=\"\\nopen('pwned', 'w') # \\\\\"\n  "
        "return lambda\n"
        "call:\n  calls = tensor(float32, [2])\n  return calls, calls\n");
  expect(0,
         "stridefuzz export evil.case --to python --target torch:eager -o evil.py && python evil.py && test "
         "! -e pwned");
  expect(0, "stridefuzz export evil.case --to cpp | grep pwned | grep -vc '^ *//' | grep -x 0");
}

TEST_F(Commands, TheLibFuzzerProgramsAreOrdinaryOnes) {
  if (contains(run("stridefuzz --version").out, "without libFuzzer")) GTEST_SKIP() << "it needs libFuzzer";
  expect(0, "mkdir corpus && fuzz_engine -runs=300 -seed=1 corpus && stridefuzz replay corpus");
  expect(1, "! fuzz_functionalize -runs=100000 -seed=1 && stridefuzz replay crash-* --target functionalize",
         "1 failed");
}

}  // namespace
}  // namespace stridefuzz::cli
