// The target triton, as a user meets it. oracle/python/tests/test_triton.py has the executor's own tests.

#include <cstdlib>
#include <set>

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

class Triton : public Shell {
 protected:
  void SetUp() override {
    if (std::getenv("STRIDEFUZZ_TEST_TRITON") == nullptr) GTEST_SKIP() << "scripts/test installs Triton";
    expect(0, "cp $ROOT/fuzzers/cli/testdata/gpu_kernels/* $ROOT/corpus/compilers/triton/*.py .");
  }

  const std::string with_triton = "PYTHONPATH=$STRIDEFUZZ_TEST_TRITON ";
};

TEST_F(Triton, ItsAbsenceGetsTheCommandThatInstallsIt) {
  if (run("python -c 'import triton'").status == 0) GTEST_SKIP() << "this Python has Triton";
  expect(3, "stridefuzz replay own_kernel.py --target triton", "-m pip install 'triton~=");
}

TEST_F(Triton, ARaceBecomesAFindingForARealDevice) {
  write_case("race.case",
             "fn(x):;t = transpose.int(x, 1, 2);u = mul.Tensor(t, 1.0);copy_(x, u);return x;call:;"
             "x = tensor(float32, [40, 5, 5]);return x");
  expect(1, with_triton + "stridefuzz triage race.case --target triton --out o", "a race between blocks");
  const std::string report = run("cat o/findings/*/report.md").out;
  for (const char* said : {"simulated GPU", "tl.store", "aten.copy", "Triton code generation"})
    EXPECT_THAT(report, HasSubstr(said));
  expect(0, "cp o/findings/*/repro.py . && cat repro.py", "device=\"cuda\"");
  expect(1, with_triton + "$(grep -o 'stridefuzz replay .*' repro.py)", "a race between blocks");
}

TEST_F(Triton, AUsersKernelRunsOnBothSidesAndIsSanitized) {
  const std::string replay = with_triton + "stridefuzz replay own_kernel.py --target triton --fullgraph";
  expect(0, replay, "Triton kernels: user's");
  expect(1, "SHIFT=1 " + replay, "in eager too, a race between blocks");
}

TEST_F(Triton, TheSweepFindsEachFaultOfAKernel) {
  const Json result = run(with_triton + "stridefuzz sweep --library kernels.py --json").json();
  std::set<std::string> titles;
  for (const Json& finding : result["findings"]) titles.insert(finding["title"]);
  EXPECT_THAT(titles,
              testing::IsSupersetOf({"a result that is left unwritten in mine::forgets_the_tail",
                                     "a write that the schema hides in mine::hides_a_write",
                                     "an access out of bounds in mine::one_too_far",
                                     "a result that depends on the layout in mine::ignores_strides"}));
  EXPECT_EQ(result["agreed"], 1);
}

TEST_F(Triton, AHuntReachesEveryKindOfKernel) {
  expect(0, "stridefuzz generate --target triton --count 400 --seed 1 --harvested 0 --out all");
  const auto first_with = [](const char* pattern) {
    return fmt::format(" $(grep -lzP {} all/*.case | head -n 2)", shell_word(pattern));
  };
  std::string command = with_triton + "stridefuzz replay --json --target triton";
  for (const char* pattern :
       {"triton_kernel", "(?s)\\A(?!.*persistent_red).*sort\\.stable", "index_add|scatter_reduce",
        "_foreach_m", "cumsum", "(?s)cooperative.*amax", "(?s)combo_kernels.*sum",
        "(?s)padding_stride.*mm\\(", "(?s)mix_order.*mm\\(.*sum.dim_IntList\\(v\\d+, \\[0\\]\\)",
        "(?s)\\A(?!.*cooperative).*floor_divide\\(v\\d+, 1660.*(sum\\.dim|amax)"})
    command += first_with(pattern);
  const Json generated = run(command).json()["generated"];
  for (const char* kind :
       {"user's", "sort", "atomic", "foreach", "scan", "cooperative reduction", "combo", "padded",
        "mix-order reduction", "looped reduction", "split reduction", "misaligned in a later call"})
    EXPECT_TRUE(generated.contains(std::string("Triton kernels: ") + kind))
        << kind << " is not in " << generated;
}

TEST_F(Triton, TheGateAndThePythonFunctionTakeIt) {
  write_case("clone.case",
             "fn(a):;c = clone(a);add_.Tensor(c, 1);d = clone(a);return c, d;call:;x = tensor(float32, "
             "[2]);return x");
  expect(1, with_triton +
                "stridefuzz replay clone.case --target triton --pass $ROOT/examples/fx_pass.py:drop_clones");
  write("test.py",
        "import torch, stridefuzz\n"
        "stridefuzz.assert_matches_eager(lambda x: x.softmax(1), torch.ones(3, 40), backend='triton')\n"
        "stridefuzz.assert_matches_eager(lambda x: x.copy_(x.mT * 1.0), torch.randn(40, 5, 5), "
        "backend='triton')\n");
  expect(1,
         "PYTHONPATH=$STRIDEFUZZ_TEST_TRITON:$ROOT/oracle/python python -B test.py 2>&1 | grep -A 99 'line "
         "3' && false",
         "kernels: a race between blocks");
}

}  // namespace
}  // namespace stridefuzz::cli
