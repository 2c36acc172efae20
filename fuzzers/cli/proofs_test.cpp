// `prove`, and the gate on passes that are wrong only in calls that no generator makes.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

class Proofs : public Shell {
 protected:
  void SetUp() override {
    if (!contains(run("stridefuzz --version").out, "with Z3")) GTEST_SKIP() << "this build has no Z3";
    write_case(
        "apart.case",
        "dynamic;fn(a, b):;add_.Tensor(a, 1);c = mul.Tensor(a, b);return c;call:;x = tensor(float32, [9]);"
        "y = slice.Tensor(x, 0, 0, 4);z = slice.Tensor(x, 0, 5, 9);return y, z");
  }

  static std::string with(const std::string& fault, const std::string& command) {
    return fmt::format("FAULT={} stridefuzz {} --pass " STRIDEFUZZ_LIBRARIES "/rare_faults.so", fault,
                       command);
  }
};

TEST_F(Proofs, EachPassAndKernelGetsAnAnswer) {
  for (const char* said : {"forward, reinplace: proved\n", "forward, fuse: proved\n", "kernel 1: proved\n"})
    expect(0, "stridefuzz prove apart.case", said);
  write_case("square.case", "fn(a):;b = neg(a);return b;call:;x = tensor(float32, [2]);return x");
  expect(0, "stridefuzz prove square.case", "for its static layouts");
  expect(1, "FAULT=values stridefuzz prove square.case --pass " STRIDEFUZZ_LIBRARIES "/bad_pass.so",
         "refuted: a result differs");
}

TEST_F(Proofs, ASuspicionThatNoRunConfirmsIsUnknown) {
  write_case("negative.case", "fn(a):;b = neg(a);return b;call:;x = tensor(float32, [2], [-1, -2]);return x");
  write_case("zeros.case",
             "fn(a):;b = abs(a);c = neg(b);d = abs(c);return d;call:;x = tensor(float32, [2]);return x");
  const std::string prove = "FAULT=values stridefuzz prove --pass " STRIDEFUZZ_LIBRARIES "/bad_pass.so ";
  expect(4, prove + "zeros.case", "unknown: the solver suspects");
  expect(1, prove + "negative.case", "x0 = tensor(float32, [2], strides=[1], offset=0, storage=2)");
}

TEST_F(Proofs, ACounterexampleIsTheSmallestCallAndFailsWhenRun) {
  for (const auto& [fault, call] :
       {std::pair{"offset-of-16-bits", "[4], [1], 65536)"}, {"long-vectors-may-touch", "[200], [1], 199)"}}) {
    const Json claim = run(with(fault, "prove apart.case --json")).json()["files"][0]["claims"][0];
    EXPECT_EQ(claim["answer"], "refuted");
    EXPECT_THAT(claim["counterexample"].get<std::string>(), HasSubstr(call));
    write("witness.case", claim["counterexample"].get<std::string>());
    expect(1, with(fault, "replay witness.case"));
    expect(0, "GUARDED=1 " + with(fault, "prove apart.case"), "1 proved");
  }
  expect(1, with("offset-of-32-bits", "prove apart.case"), "offset 4294967296");
}

TEST_F(Proofs, TheGateStopsEachRareFault) {
  for (const char* fault : {"offset-of-16-bits", "stride-of-12-bits", "constant-offset-of-16-bits",
                            "stride-clamped-by-its-hint", "long-rows-are-aligned", "one-size-is-special",
                            "stride-wraps-with-the-size", "one-gap-is-apart", "long-vectors-may-touch"})
    expect(1, "rm -rf o; " + with(fault, "gate --runs 9000 --seed 1 --out o"), "solved for");
  const Json result = run(with("offset-of-32-bits", "gate --runs 9000 --seed 1 --out large --json")).json();
  EXPECT_THAT(result["findings"][0]["title"].get<std::string>(), HasSubstr("too large to run"));
  expect(1, "FAULT=offset-of-32-bits " + result["replay"].get<std::string>(), "4294967296");
}

TEST_F(Proofs, TheGateSaysHowMuchIsProved) {
  const Json result = run("stridefuzz gate --pass fuse --runs 1500 --seed 1 --out o --json").json();
  EXPECT_GT(result["proved_for_all_sizes"], 0);
  EXPECT_THAT(read("o/summary.md"), HasSubstr("Only tested"));
}

}  // namespace
}  // namespace stridefuzz::cli
