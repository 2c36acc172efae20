// The compilers behind adapters.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kPackages = "PYTHONPATH=$STRIDEFUZZ_TEST_PACKAGES ";
constexpr const char* kVector = ";call:;x = tensor(float32, [3]);return x";

class Compilers : public Shell {
 protected:
  void SetUp() override {
    expect(0, "cp $ROOT/fuzzers/cli/testdata/adapters.py .");
    write("state.case", R"(stridefuzz case 2
dynamic
fn(total @buffer, x):
  tail = slice.Tensor(x, 0, 1)
  mul_.Tensor(tail, 2)
  s = sum(x)
  add_.Tensor(total, s)
  y = mul.Tensor(total, 3)
  return y
call:
  total = tensor(float32, [2])
  x = tensor(float32, [4])
  return total, x
call:
  total = kept()
  x = tensor(float32, [6])
  return total, x
)");
  }

  static std::string losing_writes_in(const std::string& function) {
    return fmt::format(
        "LOSES_WRITES={} PYTHONPATH=$ROOT/fuzzers/cli/testdata/lost_write:$STRIDEFUZZ_TEST_PACKAGES ",
        function);
  }
};

TEST_F(Compilers, ExportKeepsStateAndWritesInputsOfCasesAndOfModels) {
  write("model.py", R"(import torch
fn = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
def calls():
    return [(torch.randn(3, 4),), (torch.randn(3, 4),)]
)");
  write_case("aliased.case",
             "fn(a, b):;neg_(a);c = abs(b);return c;call:;x = tensor(float32, [3]);return x, x");
  EXPECT_EQ(outcomes("state.case model.py aliased.case --target export"), "agreed agreed refused");
}

TEST_F(Compilers, AskingADynamicProgramsGuardsLeavesItsBuffersAlone) {
  write("counter.case", R"(stridefuzz case 2
dynamic
fn(count @buffer):
  add_.Tensor(count, 1)
call:
  x = tensor(float32, [2])
  return x
call:
  x = kept()
  return x
)");
  EXPECT_EQ(outcomes("counter.case --target export"), "agreed");
}

TEST_F(Compilers, ALostWriteIsLocatedAndItsReproNeedsOnlyTheCompiler) {
  const std::string planted = losing_writes_in("torch.export:save");
  const Outcome outcome = run(planted + "stridefuzz triage state.case --target export --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json finding = outcome.json()["findings"][0];
  EXPECT_EQ(finding["kind"], "values");
  EXPECT_EQ(finding["stage"], "saving and loading");
  expect(1, planted + "python " + finding.value("python", ""), "DIFFERS");
  expect(0, "python " + finding.value("python", ""));
}

TEST_F(Compilers, OnnxIsHeldToValuesAndRefusesByOperator) {
  if (run(std::string(kPackages) + "python -c 'import onnx'").status != 0)
    GTEST_SKIP() << "it needs the packages of requirements-test.txt";
  write_case("foreach.case", std::string("fn(a):;_foreach_add_.Scalar([a], 1)") + kVector);
  const Json result =
      run(std::string(kPackages) + "stridefuzz replay state.case foreach.case --target onnx --json").json();
  EXPECT_EQ(result["agreed"], 1) << result["files"];
  EXPECT_EQ(result["refusals"], (Json{{"unsupported: aten._foreach_add", 1}}));
  const Json hunt = run(std::string(kPackages) +
                        "stridefuzz fuzz --target onnx --allow-op add_.Tensor --allow-dtype float32 --runs 3 "
                        "--seed 1 --json")
                        .json();
  EXPECT_EQ(hunt["agreed"], 3) << hunt;
  EXPECT_EQ(outcomes("state.case --target onnx", "AT_ONCE=1 " + losing_writes_in("torch.onnx:export")),
            "values");
}

TEST_F(Compilers, AModelThatOnnxRuntimeFindsInvalidIsAFailure) {
  if (run(std::string(kPackages) + "python -c 'import onnx'").status != 0)
    GTEST_SKIP() << "it needs the packages of requirements-test.txt";
  expect(1,
         std::string(kPackages) +
             "stridefuzz replay $ROOT/corpus/compilers/onnx/floor-of-integers.case --target onnx",
         "INVALID_GRAPH");
}

TEST_F(Compilers, OnlyExportItselfMayDeclineAGuardOnData) {
  write("branch.py", R"(import torch
def fn(x):
    return x + 1 if x.sum() > 0 else x
def calls():
    return [(torch.ones(2),)]
)");
  EXPECT_EQ(
      outcomes("branch.py $ROOT/corpus/compilers/export/{masked-select,custom-operator}-* --target export"),
      "refused error error");
}

TEST_F(Compilers, ARuntimeForTheCpuTakesNoOtherDevice) {
  for (const std::string target : {"onnx", "executorch"})
    expect(2, "stridefuzz replay state.case --device cuda --target " + target,
           target + " takes no --device cuda");
}

TEST_F(Compilers, AotInductorRunsACase) { EXPECT_EQ(outcomes("state.case --target aoti"), "agreed"); }

TEST_F(Compilers, AHuntObeysAnAdapterAndListsWhatItDoesNotSupport) {
  const Outcome outcome = run(
      "stridefuzz fuzz --target python:adapters.py:FlipsNothing --runs 60 --seed 1 --constructs 0 --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json result = outcome.json();
  EXPECT_THAT(result["findings"][0].value("title", ""), HasSubstr("[FlipsNothing] wrong values from flip"));
  EXPECT_EQ(result["findings"][0]["stage"], "its kernels");
  for (const auto& [name, count] : result["operators"].items())
    EXPECT_THAT(name, testing::AnyOf("flip", "add_", "add", testing::StartsWith("sym_"), "data", "detach"));
  for (const char* feature : {"zero-size", "gradients", "aliased-inputs", "dynamic"})
    EXPECT_FALSE(result["features"].contains(feature)) << feature;
  EXPECT_THAT(outcome.err, HasSubstr("Unsupported by the target, as shares of all cases:\n  aten.neg"));
}

TEST_F(Compilers, WhatIsWrongWithAnAdapterIsNamed) {
  const std::string replay = "stridefuzz replay state.case --target python:adapters.py:";
  expect(2, replay + "Mistyped", "the nearest is 'input-writes'");
  expect(3, replay + "Absent", "-m pip install a_package_that_nobody_has");
}

TEST_F(Compilers, ABackendIsHeldOnlyToWhatItPromises) {
  write_case("view.case", std::string("fn(a):;b = t(a);return b") + kVector);
  write_case("neg.case", std::string("fn(a):;b = neg(a);return b") + kVector);
  EXPECT_EQ(outcomes("view.case neg.case --target torch:adapters.py:copies_its_results"), "agreed refused");
}

}  // namespace
}  // namespace stridefuzz::cli
