// What hunts can write, by the faults that they then find.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

class Generation : public Shell {
 protected:
  bool is_the_pinned_release() const { return contains(run("stridefuzz --version").out, "PyTorch 2.14.1"); }
};

constexpr const char* kGrowCopyFree = R"(import torch
def fn(shard, whole):
    shard.untyped_storage().resize_(12)
    shard.copy_(whole)
    doubled = shard * 2
    shard.untyped_storage().resize_(0)
    return doubled
def calls():
    shard = torch.empty(3)
    shard.untyped_storage().resize_(0)
    return [(shard, torch.arange(3.0))]
)";

TEST_F(Generation, TheEngineCompilesAStorageThatIsGrownAndFreed) {
  write("fsdp.py", kGrowCopyFree);
  EXPECT_EQ(outcomes("fsdp.py"), "agreed");
  EXPECT_EQ(outcomes("fsdp.py --target engine:host"), "agreed");
}

TEST_F(Generation, AHuntFindsThatGrowingAndFreeingAStorageCrashes) {
  if (!is_the_pinned_release()) GTEST_SKIP() << "it is a bug of PyTorch 2.14.1";
  const Json json =
      run("stridefuzz fuzz --target torch:aot_eager --allow-op resize_storage,copy_,mul --constructs 0 "
          "--runs 60 --seed 1 --json; stridefuzz triage stridefuzz-out >&2")
          .json();
  EXPECT_GT(json["failed"], 0);
  expect(0, "grep -l resize_storage stridefuzz-out/findings/crash-*/reduced.case");
}

TEST_F(Generation, AWriteAfterSetThatMovesNoCounterIsListed) {
  if (!is_the_pinned_release()) GTEST_SKIP() << "it is a bug of PyTorch 2.14.1";
  write("set.py",
        "import torch\ndef fn(a, b):\n    a.set_(b)\n    b.add_(1)\n    return a * 2\n"
        "def calls():\n    return [(torch.zeros(2), torch.ones(2))]\n");
  const Json json = run("stridefuzz triage set.py --target torch:aot_eager --known builtin --json").json();
  EXPECT_EQ(json["findings"].size(), 0);
  EXPECT_EQ(json["known"].size(), 1);
}

TEST_F(Generation, TheGateTriesTheConstantsInAPassesSource) {
  expect(1,
         "stridefuzz gate --pass $ROOT/fuzzers/cli/testdata/passes/slices.py:drop_whole_slices --stage "
         "post-grad "
         "--runs 400 --seed 1",
         "FAILED");
}

TEST_F(Generation, PythonProgramsAreValidAndTheSameForOneSeed) {
  expect(
      0,
      "for out in a b; do stridefuzz generate --target torch:eager --python-programs 1 --count 25 --seed 3 "
      "--out $out; done; diff -r a b");
  const Json json = run("stridefuzz replay a --target torch:eager --json").json();
  EXPECT_EQ(json["cases"], 25);
  EXPECT_EQ(json["invalid"], 0);
  EXPECT_GE(json["agreed"], 17);
}

TEST_F(Generation, ASweepOnACompilerGoesOnWhereItHasStopped) {
  write("wrong.py",
        "import torch\ndef backend(graph, inputs):\n"
        "    return lambda *args: [t + 1 if t.dtype == torch.int8 else t for t in graph(*args)]\n");
  const std::string sweep = "stridefuzz sweep --allow-op bitwise_not --jobs 1 --json --target torch:";
  const Json first = run(sweep + "eager").json();
  EXPECT_GT(first["agreed"], 0);
  EXPECT_EQ(first["interrupted"], false);
  EXPECT_EQ(run(sweep + "eager").json()["cases"], 0);
  expect(1, sweep + "wrong.py:backend", "wrong values");
  expect(2, "echo '{' > stridefuzz-out/swept.json; " + sweep + "eager", "swept.json cannot be read");
}

}  // namespace
}  // namespace stridefuzz::cli
