// What each release has stored opens whole. testdata/release/ has a folder for each, named after its commit.

#include "fuzzers/cli/testing.h"
#include "support/version.h"

namespace stridefuzz::cli {
namespace {

class Stored : public Shell, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { expect(0, "cp -r $ROOT/fuzzers/cli/testdata/release/" + GetParam() + "/* ."); }

  Json night(const std::string& flags) const {
    const Outcome outcome =
        run("stridefuzz nightly --state state --runs 5 --seed 1 --allow-op add_ --json " + flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.json();
  }

  static Json finding_in(const Json& report, const Json& id) {
    const auto found =
        std::ranges::find(report["findings"], id, [](const Json& finding) { return finding["id"]; });
    return found == report["findings"].end() ? Json() : *found;
  }
};

TEST_P(Stored, ItsCasesLoad) {
  const Json result = run("stridefuzz replay --json $(find . -name '*.case')").json();
  EXPECT_EQ(result["errors"], Json::array());
  EXPECT_GE(result["agreed"], 10);
  EXPECT_EQ(result["failed"], 0);
}

TEST_P(Stored, ItsStateGoesOnToAnotherNight) {
  const Json before = Json::parse(read("state/report/report.json"));
  const std::string findings = "cat state/findings/*/* state/marks/* | sha256sum";
  const std::string stored = run(findings).out;
  const Json after = night("--target functionalize");
  EXPECT_EQ(after["run"]["id"], before["run"].value("id", 0) + 1);
  EXPECT_EQ(after["warnings"], Json::array());
  EXPECT_EQ(after["unreadable"], 0);
  ASSERT_GE(before["findings"].size(), 3);
  ASSERT_EQ(after["findings"].size(), before["findings"].size());
  for (const Json& old : before["findings"]) {
    const Json now = finding_in(after, old["id"]);
    EXPECT_EQ(now["status"], now["builtin"].is_null() ? "still-failing" : "known") << old["id"];
    EXPECT_EQ(now["first_seen"], old["first_seen"]);
    EXPECT_EQ(now["title"], old["title"]);
    EXPECT_EQ(now["mark"], old.value("mark", Json()));
  }
  EXPECT_EQ(run(findings).out, stored);
}

INSTANTIATE_TEST_SUITE_P(Release, Stored, testing::Values("f8a1707", "419bd2a"),
                         [](const auto& release) { return "of_" + release.param; });

class StoredWithAQueue : public Stored {};

TEST_P(StoredWithAQueue, ItsPendingFailuresAreFinished) {
  const int pending = std::stoi(run("ls state/pending/*/*-* | wc -l").out);
  ASSERT_GT(pending, 0);
  const Json result = run("stridefuzz triage state --json").json();
  EXPECT_EQ(result["failed"], pending);
  EXPECT_EQ(result["pending"], 0);
}

TEST_P(StoredWithAQueue, ItsMarksAndItsFindingInPythonStillApply) {
  expect(1, "stridefuzz replay state/findings/*/reduced.case --target functionalize --known state/marks",
         "1 finding, besides 3 known");
  const Json report = night("--target torch:aot_eager");
  EXPECT_EQ(report["warnings"], Json::array());
  EXPECT_EQ(std::ranges::count_if(report["findings"], [](const Json& one) { return !one["mark"].is_null(); }),
            3);
  const Json python =
      finding_in(report, first_line(run("basename $(dirname state/findings/*/reduced.py)").out));
  expect(1, python.value("replay", ""), "gradients");
}

INSTANTIATE_TEST_SUITE_P(Release, StoredWithAQueue, testing::Values("419bd2a"),
                         [](const auto& release) { return "of_" + release.param; });

using Release = Shell;

TEST_F(Release, TheChangelogBeginsWithThisVersion) {
  EXPECT_EQ(run("grep -m 1 '^## ' $ROOT/CHANGELOG.md").out, fmt::format("## {}\n", kVersion));
}

TEST_F(Release, ANodeWithAnotherBuildIsRefused) {
  write("request.json", dump({{"release", kVersion}, {"shard", nullptr}}));
  expect(3, "stridefuzz shard <request.json", fmt::format("this node has stridefuzz {}+", kVersion));
}

TEST_F(Release, APluginBuildsAgainstTheInstalledHeaders) {
  expect(
      0,
      "cmake --install $LIBRARIES/.. --prefix $PWD/usr && cmake -S usr/share/stridefuzz/examples/engine-pass "
      "-B build -G Ninja -DCMAKE_CXX_COMPILER=" STRIDEFUZZ_CXX
      " -Dstridefuzz_DIR=$PWD/usr/lib/cmake/stridefuzz && cmake --build build");
  expect(0, "usr/bin/stridefuzz gate --pass build/my_pass.so --runs 600 --seed 1", "PASSED");
}

}  // namespace
}  // namespace stridefuzz::cli
