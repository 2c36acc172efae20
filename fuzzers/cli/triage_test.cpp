#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kVector = ";call:;x = tensor(float32, [5]);return x";
constexpr const char* kPass = " --pass $LIBRARIES/bad_pass.so";

class Triage : public Shell {
 protected:
  void SetUp() override {
    write_case("seeds/unfold.case",
               std::string("fn(a):;b = neg(a);v = unfold(a, 0, 2, 2);sub_.Tensor(v, 3);return b") + kVector);
    write_case("neg.case", std::string("fn(a):;b = mul.Tensor(a, 3);c = neg(b);return c") + kVector);
  }

  /// Runs `command` with a wrong pass, and sends `signal` while triage has the first failure.
  Outcome stop_in_triage(const std::string& command, const std::string& signal) const {
    return run(fmt::format(
        "set -m; FAULT=values STALL=1 {}{} --timeout 100 & until test -e stalled; do sleep 0.05; done; "
        "kill -{} $!; wait $!; status=$?; rm stalled; exit $status",
        command, kPass, signal));
  }
};

TEST_F(Triage, FailingProgramsBecomeOneFindingForEachCause) {
  write_case("seeds/again.case", std::string("fn(a):;v = unfold(a, 0, 2, 2);mul_.Tensor(v, 3)") + kVector);
  const std::string triage = "stridefuzz triage seeds neg.case --target functionalize --out out";
  const Outcome outcome = run(triage + " --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json result = outcome.json();
  EXPECT_EQ(result["agreed"], 1);
  EXPECT_EQ(result["pending"], 0);
  ASSERT_EQ(result["findings"].size(), 1);
  EXPECT_EQ(result["findings"][0]["count"], 2);
  EXPECT_EQ(result["findings"][0]["statements"], 2);
  expect(0, triage, "besides 1 known");
  expect(0, "stridefuzz triage out", "Nothing is pending");
  expect(2, "stridefuzz triage missing.case", "missing.case");
}

TEST_F(Triage, AFailureOutlivesAKillAndIsFinishedFromAnyFolder) {
  stop_in_triage("stridefuzz fuzz --seeds neg.case --no-seeds --time 600 --out out", "KILL");
  expect(0, "FAULT=values stridefuzz triage out --target functionalize", "stay pending");
  const Outcome outcome =
      run(std::string("mkdir elsewhere; cd elsewhere; FAULT=values stridefuzz triage ../out --json") + kPass);
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_EQ(outcome.json()["findings"][0]["title"], "[bad_pass.so] wrong values from neg");
  EXPECT_EQ(run("ls out").out, "findings\n");
}

TEST_F(Triage, APendingFailureThatRepeatsGivesOne) {
  const Outcome outcome =
      stop_in_triage("stridefuzz fuzz --seeds neg.case --no-seeds --time 600 --out out --json", "INT");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_EQ(outcome.json()["pending"], 1);
  EXPECT_EQ(outcome.json()["findings"], Json::array());
  EXPECT_THAT(outcome.err, HasSubstr("To finish: stridefuzz triage out --pass /"));
  expect(0, std::string("FAULT=none stridefuzz triage out") + kPass, "1 agreed");
}

TEST_F(Triage, TheNextNightFinishesWhatOneHasLeft) {
  const std::string night = "stridefuzz nightly --state s --seed 1 --json --allow-op ";
  stop_in_triage(night + "neg --time 600", "KILL");
  const Outcome next = run("FAULT=values " + night + "abs --runs 1" + kPass);
  EXPECT_EQ(next.status, 1) << next.err;
  EXPECT_EQ(next.json()["pending"], 0);
  EXPECT_THAT(next.json()["findings"][0].value("title", ""), HasSubstr("neg"));
}

TEST_F(Triage, TheSummaryFitsAScreenAndVerboseHasTheRest) {
  const std::string hunt = "stridefuzz fuzz --target functionalize --runs 3000 --seed 1";
  const Outcome brief = run(hunt);
  EXPECT_LE(split(brief.out, "\n").size(), 24);
  EXPECT_THAT(brief.out, testing::EndsWith("more in stridefuzz-out/findings\n"));
  const Outcome verbose = run(hunt + " --verbose");
  EXPECT_THAT(verbose.out, HasSubstr("Checked cases by operator"));
  EXPECT_THAT(verbose.out, HasSubstr(std::string(first_line(brief.out))));
  EXPECT_THAT(verbose.err, HasSubstr("a new cause"));
  EXPECT_THAT(verbose.err, HasSubstr("it has the signs of"));
}

TEST_F(Triage, AReproRunsTheTargetThatFailed) {
  expect(1, "stridefuzz triage seeds --target functionalize --out f");
  expect(1, "python f/findings/*/repro.py", "DIFFERS");
  expect(1, std::string("FAULT=values stridefuzz triage neg.case --out e") + kPass);
  expect(1, "cd e/findings/*; FAULT=values python repro.py", "DIFFERS");
  expect(0, "cd e/findings/*; FAULT=none python repro.py", "1 agreed");
  expect(0, "stridefuzz replay e/findings/*/repro.py", "1 agreed");
}

TEST_F(Triage, AnOperatorThatWritesPastItsTensorIsStoppedThere) {
  write_case("c.case", std::string("fn(a):;mine::scale_(a, None)") + kVector);
  const std::string replay =
      "stridefuzz replay c.case --library $LIBRARIES/test_operators.so --target functionalize";
  expect(2, "OVERRUN=1 " + replay, "eager itself crashes on it");
}

TEST_F(Triage, AnOperatorThatCrashesTheGeneratorEndsNothing) {
  const std::string flags = " --library $LIBRARIES/test_operators.so --target functionalize --seed 1";
  const Outcome outcome = run("FAULT=crash stridefuzz fuzz --runs 60 --json" + flags);
  EXPECT_EQ(outcome.status, 1) << outcome.err;  // Functionalize rejects these operators.
  EXPECT_EQ(outcome.json()["cases"], 60);
  EXPECT_GT(outcome.json()["invalid_codes"].value("eager-crash", 0), 0);
  expect(0, "FAULT=crash stridefuzz generate --count 20 --out cases" + flags + " && ls cases | wc -l",
         "20\n");
}

}  // namespace
}  // namespace stridefuzz::cli
