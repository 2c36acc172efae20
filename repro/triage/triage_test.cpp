#include "repro/triage/triage.h"

#include "oracle/targets/testing.h"
#include "repro/translate/load.h"

namespace stridefuzz::repro {
namespace {

Case on_a_vector(const std::string& body) {
  return brief_case("fn(a):;" + body + ";call:;x = tensor(float32, [3]);return x");
}

class Triaging : public testing::Test {
 protected:
  void begin(const oracle::Tampering& tampering, const std::function<bool()>& should_stop = {}) {
    triage.emplace(runner.emplace(oracle::tampered_engine(tampering)), causes, should_stop);
  }

  Failure failure_of(const Case& program) {
    const oracle::Verdict verdict = runner->check(program);
    EXPECT_TRUE(verdict.failed()) << print_case(program);
    return {program, verdict.mismatches.at(0)};
  }

  Finding see_through(const std::string& body) {
    Evidence evidence = evidence_of(failure_of(on_a_vector(body)));
    return triage->see_through(evidence, {out.path()}, checked);
  }

  TemporaryFolder out;
  Causes causes{out.path() / "causes"};
  std::optional<oracle::Runner> runner;
  std::optional<Triage> triage;
  CheckedCases checked;
};

TEST_F(Triaging, OneFaultIsOneFindingAndAFaultBehindItAnother) {
  begin(oracle::mistaking({{"floor", "neg"}, {"abs", "neg"}}));
  const Finding first = see_through("b = mul.Tensor(a, 2);c = floor(b);return b, c");
  EXPECT_THAT(first.title, testing::EndsWith("] wrong values from floor"));
  EXPECT_EQ(first.stage, "the tampering");

  const Finding again = see_through("v = alias(a);c = floor(v);d = add.Tensor(c, a);return d");
  EXPECT_EQ(again.id, first.id);
  EXPECT_EQ(again.title, "");

  EXPECT_THAT(see_through("b = floor(a);c = abs(a);return b, c").title, testing::EndsWith("from abs"));
  EXPECT_EQ(entries_of(out.path() / "findings").size(), 2);
}

TEST_F(Triaging, AKnownCaseExplainsItsCauseAlone) {
  begin(oracle::mistaking({{"floor", "neg"}, {"abs", "neg"}}));
  triage->learn_known({{"floor.case", oracle::case_of("floor")}, {"fine.case", oracle::case_of("ceil")}});
  EXPECT_EQ(see_through("b = ceil(a);c = floor(b);return c").case_file, "floor.case");
  EXPECT_THAT(see_through("b = floor(a);c = abs(a);d = add.Tensor(b, c);return d").title,
              testing::EndsWith("from abs"));
}

TEST_F(Triaging, WhatDoesNotRepeatIsNoFindingAndExplainsNothing) {
  begin({.before_judging = [is_first = true](Case& program) mutable {
    if (!std::exchange(is_first, false)) oracle::mistaking({{"floor", "neg"}}).before_judging(program);
  }});
  runner->check(oracle::case_of("ceil"));
  EXPECT_FALSE(triage->repeats_cleanly(evidence_of(failure_of(oracle::case_of("floor")))));
  const Finding finding = see_through("b = floor(a);return b");
  EXPECT_EQ(finding.status, Finding::Status::Flaky);
  EXPECT_THAT(finding.case_file, HasSubstr("/flaky/"));
  EXPECT_TRUE(causes.all().empty());
}

TEST_F(Triaging, TheEarlierCaseThatSetsAFailureOffIsFoundAndReduced) {
  begin({.before_judging = [is_armed = false](Case& program) mutable {
    if (is_armed) oracle::mistaking({{"floor", "neg"}}).before_judging(program);
    is_armed = is_armed || oracle::uses(program, "ceil");
  }});
  for (const char* body : {"b = abs(a);return b", "b = abs(a);c = ceil(b);return c", "b = neg(a);return b"}) {
    runner->check(on_a_vector(body));
    checked.add(on_a_vector(body));
  }
  const Finding finding = see_through("b = floor(a);return b");
  EXPECT_THAT(finding.title, testing::EndsWith("from floor, after another case"));
  const std::vector<Path> earlier = earlier_cases_in(Path(finding.case_file).parent_path());
  ASSERT_EQ(earlier.size(), 1);
  EXPECT_EQ(read_case(earlier[0]).fn.statements.size(), 1);
  EXPECT_TRUE(oracle::uses(read_case(earlier[0]), "ceil"));
}

TEST_F(Triaging, ACancelledReductionKeepsItsProgressAndClaimsNoCause) {
  const Case original = on_a_vector("b = mul.Tensor(a, 2);c = floor(b);d = ceil(a);return b, c, d");
  Evidence evidence;
  const Failure& smallest = evidence.reduced;
  begin(oracle::mistaking({{"floor", "neg"}}), [&] { return smallest.program.fn.statements.size() < 3; });
  evidence = evidence_of(failure_of(original));
  EXPECT_THROW(triage->see_through(evidence, {out.path()}), Cancelled);
  EXPECT_LT(smallest.program.fn.statements.size(), 3);
  EXPECT_TRUE(runner->check(smallest.program).failed());
  EXPECT_TRUE(causes.all().empty());
}

}  // namespace
}  // namespace stridefuzz::repro
