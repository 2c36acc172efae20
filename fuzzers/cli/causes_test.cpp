// A known bug excuses only itself, and a finding in Python is one like any other.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

class Causes : public Shell {
 protected:
  void SetUp() override { expect(0, "cp $ROOT/fuzzers/cli/testdata/two_bugs.py ."); }

  void write_on_a_vector(const std::string& name, const std::string& body) const {
    write_case(name, "fn(a):;" + body + ";call:;x = tensor(float32, [2]);return x");
  }
};

TEST_F(Causes, AMildBugInAPassDoesNotExcuseAWorseOne) {
  write_on_a_vector("known/old.case", "b = clone(a) @python;return b");
  expect(0, "sed -i '1a # torch:aot_eager: wrong sharing of memory from clone' known/old.case");
  expect(1, "NEW_BUG=1 stridefuzz gate --pass two_bugs.py:drop_clones --runs 40 --seed 1 --known known",
         "FAILED");
}

TEST_F(Causes, AnotherExceptionIsAnotherBug) {
  write_on_a_vector("known/flip.case", "b = flip(a, [0]);return b");
  write_on_a_vector("flip.case", "b = neg(a);c = flip(b, [0]);return c");
  const std::string replay = "stridefuzz replay flip.case --target torch:two_bugs.py:raises --known known";
  expect(0, replay, "1 known");
  expect(1, "NEW_BUG=1 " + replay, "IndexError");
}

TEST_F(Causes, ABugBehindAKnownOneIsFoundOrLeftPendingAndNeverPasses) {
  write_on_a_vector("known/flip.case", "b = flip(a, [0]);c = add.Tensor(b, 1);return c");
  write_on_a_vector("both.case", "b = flip(a, [0]);n = neg(b);c = add.Tensor(n, 1);return c");
  const std::string flags = " --target torch:two_bugs.py:leaves_out --known known";
  expect(0, "stridefuzz triage both.case" + flags, "1 known");
  expect(1, "NEW_BUG=1 stridefuzz fuzz --seeds both.case --time 1 --seed 1" + flags, "wrong values from neg");
  expect(4, "NEW_BUG=1 stridefuzz triage both.case --out short --time 0.01" + flags, "1 failure pending");
}

TEST_F(Causes, AFindingInPythonIsQueuedGroupedReplayedAndMarked) {
  const std::string program =
      "import torch\nkept = {{}}\ndef fn(x):\n    kept['{}'] = -x\ndef calls():\n    return "
      "[(torch.ones(1),)]\n";
  write("p.py", fmt::format(fmt::runtime(program), "one"));
  write("q.py", fmt::format(fmt::runtime(program), "other"));
  const std::string stridefuzz = "XDG_CACHE_HOME=$PWD/cache stridefuzz ";
  const std::string target = " --target torch:two_bugs.py:adds_one";
  expect(4, stridefuzz + "triage p.py q.py --out s --time 0.01" + target, "2 failures pending");
  expect(1, stridefuzz + "triage s" + target, "seen 2x");

  const std::string night = "nightly --state s --runs 1 --seed 1 --allow-op neg --json" + target;
  const auto finding_after = [&](const std::string& command) {
    const Json findings = run(command).json()["findings"];
    return *std::ranges::find_if(findings,
                                 [](const Json& one) { return one.value("case", "").ends_with(".py"); });
  };
  expect(0, "stridefuzz mark s/findings/* --state s --wont-fix rare", ".py, which you can commit");
  expect(0, "stridefuzz replay q.py --known s/marks" + target, "1 known");
  EXPECT_EQ(finding_after("MENDED=1 XDG_CACHE_HOME=$PWD/strangers stridefuzz " + night)["checked"], false);
  const Json finding = finding_after("MENDED=1 " + stridefuzz + night);
  EXPECT_EQ(finding["status"], "fixed");
  EXPECT_EQ(finding["mark"]["text"], "rare");
  EXPECT_THAT(read("s/report/index.html"), HasSubstr("def calls():"));
}

}  // namespace
}  // namespace stridefuzz::cli
