#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

/// The pass gets neg wrong. A night on abs only replays what is known.
std::string night(const char* fault, const char* op = "abs") {
  return fmt::format(
      "FAULT={} stridefuzz nightly --state s --pass $LIBRARIES/bad_pass.so --allow-op {} --gradients 0 "
      "--seed 1 "
      "--runs 5 --json",
      fault, op);
}

class Marks : public Shell {
 protected:
  void SetUp() override {
    write_case("neg.case", "fn(a):;b = neg(a);return b;call:;x = tensor(float32, [2]);return x");
    id = run("FAULT=values stridefuzz triage neg.case --pass $LIBRARIES/bad_pass.so --out s --json")
             .json()["findings"][0]["id"];
    expect(1, night("values"));
  }

  std::string mark(const std::string& decision) const {
    return fmt::format("stridefuzz mark {} --state s {}", id, decision);
  }

  std::string id;
};

TEST_F(Marks, AFindingWithAnIssueFailsANightOnlyWhenItReturns) {
  expect(0, mark("--issue 'https://example.org/7?a=1&b=\"2\"'"));
  EXPECT_THAT(read("s/report/index.html"), HasSubstr("https://example.org/7?a=1&#38;b="));
  expect(0, night("values"));
  expect(0, night("none"));
  expect(1, night("values"));
}

TEST_F(Marks, WhatIsAcceptedFailsNoNightUntilItIsReopened) {
  expect(0, mark("--wont-fix '<b>nobody</b> writes\nthis, für 1 €'"));
  EXPECT_THAT(read("s/report/index.html"), HasSubstr("writes this, für 1 €"));
  EXPECT_THAT(read("s/report/index.html"), HasSubstr("&#60;b&#62;nobody"));
  expect(0, night("none"));
  expect(0, night("values"));
  expect(0, mark("--reopen"));
  expect(1, night("values"));
  expect(0, night("values"));
}

TEST_F(Marks, ACommittedMarkOutlivesTheRestOfTheState) {
  expect(0, mark("--wont-fix accepted"));
  expect(0, "mv s/marks . && rm -r s && mkdir s && mv marks s/ && sed -i 's/$/\\r/' s/marks/*");
  expect(0, night("values", "neg --deny-op neg_,neg.out"));
  expect(0, "FAULT=values stridefuzz replay neg.case --pass $LIBRARIES/bad_pass.so --known s/marks",
         "1 known");
  expect(1, "rm -r s; " + night("values", "neg --deny-op neg_,neg.out"));
}

TEST_F(Marks, ADuplicateStandsInsideItsOriginal) {
  expect(0, fmt::format("cp -r s/findings/{} s/findings/twin", id));
  expect(0, "stridefuzz mark twin --state s --duplicate-of " + id);
  expect(0, night("values"));
  EXPECT_THAT(read("s/report/index.html"), testing::ContainsRegex("id=\"twin\".*</details>\n+</details>"));
  expect(2, mark("--duplicate-of twin"), "a duplicate of itself");
}

TEST_F(Marks, AMistakeIsNamedAndNothingIsWritten) {
  expect(2, mark("--issue javascript:1"), "takes a URL");
  expect(2, mark("--wont-fix ' '"), "takes a reason");
  expect(2, "stridefuzz mark values --state s --reopen", "the nearest is '" + id + "'");
  expect(1, "test -e s/marks");
}

}  // namespace
}  // namespace stridefuzz::cli
