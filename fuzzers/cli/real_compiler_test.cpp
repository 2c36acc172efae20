// What is checked is what users run: their settings, their vector code, and a reference that is really eager.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kInductor = " --target torch:inductor";
constexpr const char* kAotEager = " --target torch:aot_eager";

class RealCompiler : public Shell {
 protected:
  void SetUp() override { expect(0, "cp $ROOT/fuzzers/cli/testdata/{real_compiler/*,gelu_backends.py} ."); }

  bool is_the_pinned_release() const { return contains(run("stridefuzz --version").out, "PyTorch 2.14.1"); }
};

TEST_F(RealCompiler, InductorVectorizesWhateverIsInTmpdir) {
  if (run("grep -qw avx2 /proc/cpuinfo").status != 0) GTEST_SKIP() << "this processor has no AVX2";
  const std::string empty = "mkdir -p tmp; unset TORCHINDUCTOR_CACHE_DIR; export TMPDIR=$PWD/tmp; ";
  const Json hunt =
      run(empty +
          "stridefuzz fuzz --runs 20 --seed 1 --json --mode default --allow-op sin,mul --gradients 0 "
          "--allow-dtype float32 --constructs 0 --dynamic off" +
          kInductor)
          .json();
  EXPECT_GT(hunt["generated"].value("C++ with 256-bit vectors", 0), 0) << hunt["generated"];
  EXPECT_GT(hunt["generated"].value("scalar C++", 0), 0) << hunt["generated"];
  expect(0, "grep -rq 'at::vec::Vectorized<float>::loadu(in_ptr' --include '*.cpp' tmp");

  // The probe has now passed, and a Python that cannot load vector code must not believe that.
  write("site/sitecustomize.py",
        "import sys\nif sys.argv == ['-c'] and 'cdll' in open('/proc/self/cmdline').read(): sys.exit(1)\n");
  expect(0, empty + "PYTHONPATH=$PWD/site stridefuzz replay pt191499.py" + kInductor,
         "Generated in 1 case: scalar C++, because Inductor cannot vectorize in this Python.");

  if (!is_the_pinned_release()) return;
  expect(1, empty + "stridefuzz replay pt191499.py" + kInductor,
         "Generated in 1 case: C++ with 256-bit vectors.");
  write_case("minimum.case",
             "option cpp.simdlen=256;fn(a):;b = min(a);c = argmin(a);return b, c;call:;x = tensor(int8, "
             "[20], start=3);return x");
  expect(1, empty + "stridefuzz triage minimum.case --out out" + kInductor);
  expect(0, "cat out/findings/*/report.md", "-bit vectors");
  expect(1, empty + "python out/findings/*/repro.py", "DIFFERS");
}

TEST_F(RealCompiler, AProgramGetsTheDefaultsOfTorchCompile) {
  write("settings.py", R"(import os, torch
def fn(x):
    config = torch._dynamo.config
    assert not config.capture_scalar_outputs and not config.capture_dynamic_output_shape_ops
    return x + 1
def calls():
    assert torch.get_num_threads() == 3
    return [(torch.ones(2),)]
)");
  write_case("first.case", "fn(a):;b = neg(a);return b;call:;x = tensor(float32, [2]);return x");
  EXPECT_EQ(
      outcomes(std::string("first.case settings.py masked_product.py") + kAotEager, "OMP_NUM_THREADS=3 "),
      "agreed agreed agreed");
  if (is_the_pinned_release())
    EXPECT_EQ(outcomes(std::string("item_break.py two_sizes.py") + kAotEager), "gradients values");
}

TEST_F(RealCompiler, TheReferenceIsEagerWhereTheProgramCompilesItself) {
  write("closure.py", R"(import torch
weight = torch.ones(2, requires_grad=True)
@torch.compile(backend="eager")
def fn(x):
    return torch.cond(x.sum() > 0, lambda y: y * weight, lambda y: y + weight, (x,))
def calls():
    return [(torch.ones(2),)]
)");
  EXPECT_EQ(outcomes("regional_compile.py --target torch:gelu_backends.py:wrong_forward"), "values");
  EXPECT_EQ(outcomes(std::string("regional_compile.py closure.py") + kAotEager), "agreed agreed");
  if (is_the_pinned_release()) EXPECT_EQ(outcomes(std::string("already_compiled.py") + kAotEager), "values");
}

TEST_F(RealCompiler, AGateRunsRealCodeBeforeItPasses) {
  expect(1, "stridefuzz gate --pass stage_pass.py:ReluAsThreshold --runs 60 --seed 1", "FAILED");
  const Json engine = run("stridefuzz gate --pass fuse --runs 600 --seed 1 --json").json();
  const auto has_fired = [](const Json& variation) { return variation.at("fired") > 0; };
  EXPECT_GT(std::ranges::count_if(engine["variations"], has_fired), 5);
  EXPECT_GT(engine["built"], std::ranges::count_if(engine["variations"], has_fired));
}

}  // namespace
}  // namespace stridefuzz::cli
