#include <unistd.h>

#include <csignal>
#include <fstream>

#include <fmt/ranges.h>
#include "fuzzers/campaign/testing.h"
#include "oracle/runner/runner.h"

namespace stridefuzz::fuzzers {
namespace {

using oracle::Kind;

using oracle::uses;

/// The engine, which first lets `see` have each case.
oracle::TargetOptions watched_by(const std::function<void(Case&)>& see) {
  return oracle::tampered_engine({see});
}

/// Guided, the engine runs inside libFuzzer. Unguided, it runs in a runner as other targets do.
class EitherLoop : public testing::TestWithParam<bool> {};

TEST_P(EitherLoop, OneSeedGivesTheSameCases) {
  const auto cases_of = [](std::uint64_t seed) {
    TestCampaign campaign;
    const Path log = campaign.folder.path() / "log";
    campaign.options.guided = GetParam();
    campaign.options.seed = seed;
    campaign.options.runs = 1500;
    campaign.options.target =
        watched_by([&](const Case& program) { std::ofstream(log, std::ios::app) << print_case(program); });
    EXPECT_TRUE(campaign.run().empty());
    EXPECT_EQ(campaign.summary.cases(), 1500);
    return stable_hash(read_file(log));
  };
  const std::uint64_t first = cases_of(1);
  EXPECT_EQ(cases_of(1), first);
  EXPECT_NE(cases_of(2), first);
}

TEST_P(EitherLoop, ACrashCostsOneCaseAndIsReduced) {
  TestCampaign campaign;
  campaign.options.guided = GetParam();
  campaign.options.target = watched_by([](const Case& program) {
    if (uses(program, "diagonal")) std::raise(SIGSEGV);
  });
  const std::vector<repro::Finding> findings = campaign.run();
  EXPECT_EQ(campaign.summary.cases(), 300);
  ASSERT_EQ(findings.size(), 1) << repro::closing_text(campaign.summary, {}, "", true);
  EXPECT_EQ(findings[0].kind, Kind::Crash);
  EXPECT_EQ(findings[0].statements, 1);
  EXPECT_GT(findings[0].count, 1);
}

TEST(Campaign, AReductionThatRunsOutOfTimeStillGivesItsFinding) {
  TestCampaign campaign;
  campaign.options.runs = 1;
  campaign.options.seconds_to_reduce = 0;
  campaign.options.seeds = {
      brief_case("fn(a):;b = sin(a);c = erf(b);return c;call:;x = tensor(float32, [2]);return x")};
  campaign.options.target = watched_by([](const Case& program) {
    if (uses(program, "erf")) std::raise(SIGSEGV);
  });
  const std::vector<repro::Finding> findings = campaign.run();
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].status, repro::Finding::Status::New);
  EXPECT_EQ(findings[0].statements, 2);
}

TEST_P(EitherLoop, AHangIsAFinding) {
  TestCampaign campaign;
  campaign.options.guided = GetParam();
  campaign.options.runs = 3;
  campaign.options.seeds = {brief_case("fn(a):;b = erf(a);return b;call:;x = tensor(float32, [2]);return x")};
  campaign.options.target = watched_by([](const Case& program) {
    if (uses(program, "erf")) pause();
  });
  campaign.options.target.timeout = 0.2;
  const std::vector<repro::Finding> findings = campaign.run();
  EXPECT_EQ(campaign.summary.cases(), 3);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].kind, Kind::Timeout);
}

INSTANTIATE_TEST_SUITE_P(Campaign, EitherLoop, testing::Bool());

TEST(Campaign, ReachesEveryFeatureOftenAndWastesLittle) {
  TestCampaign campaign;
  campaign.options.runs = 4000;
  campaign.options.jobs = 2;
  EXPECT_TRUE(campaign.run().empty());
  repro::Summary& summary = campaign.summary;
  EXPECT_GT(summary.checked(), summary.cases() * 0.98);
  const std::set<std::string_view> only_for_torch{"func-grad",        "under-autocast", "subclass",
                                                  "inductor-options", "warm-cache",     "triton-kernel"};
  for (const std::string_view feature : oracle::kFeatureNames)
    EXPECT_NE(summary.features.contains(feature), only_for_torch.contains(feature)) << feature;
  for (const char* feature :
       {"aliased-inputs", "set_", "zero-size-symbolic-strides", "repeated-calls", "gradients"})
    EXPECT_GT(summary.features[feature], summary.checked() / 10) << feature;
}

TEST(Campaign, TheCudaTextAgreesOnTheHost) {
  TestCampaign campaign;
  campaign.options.target.name = "engine:host";
  EXPECT_TRUE(campaign.run().empty());
  EXPECT_GT(campaign.summary.checked(), 290);
}

TEST(Campaign, KernelsThatInductorBuildsInABatchGiveTheSameVerdicts) {
  const std::string leaf = ";call:;x = tensor(float32, [3], requires_grad=True);return x";
  const std::vector<Case> batch{
      brief_case("fn(a):;b = sin(a);return b" + leaf +
                 ";call:;x = tensor(float32, [2, 5], requires_grad=True);return x"),
      brief_case("fn(a):;b = add.Tensor(a, 0);return b;call:;x = tensor(float32, [3]);return x"),
      brief_case(
          "dynamic;fn(a):;v = unfold(a, 0, 2, 2);add_.Tensor(v, 1);call:;x = tensor(float32, [5]);return x"),
      brief_case("dynamic;fn(a):;b = neg(a);c = nonzero(b);d = add.Tensor(c, 1);return d" + leaf)};
  const auto outcomes = [](const std::vector<oracle::Verdict>& verdicts) {
    std::vector<std::string> lines;
    for (const oracle::Verdict& verdict : verdicts)
      lines.push_back(fmt::format("{} {} {}", verdict.status, verdict.notes,
                                  verdict.failed() ? verdict.worst().message : ""));
    return lines;
  };
  oracle::Runner runner({.name = "torch:inductor", .hunting = true});
  const std::vector<oracle::Verdict> together = runner.check(batch);
  std::vector<oracle::Verdict> alone;
  for (const Case& program : batch) alone.push_back(runner.check(program));
  EXPECT_EQ(outcomes(together), outcomes(alone));
  EXPECT_EQ(std::ranges::count_if(together, &oracle::Verdict::failed), 2);
}

TEST(Campaign, FindsThatFunctionalizingAWriteThroughUnfoldLosesElements) {
  TestCampaign campaign;
  campaign.options.target.name = "functionalize";
  campaign.options.runs = 4000;
  EXPECT_TRUE(std::ranges::any_of(campaign.run(), [](const repro::Finding& finding) {
    return finding.kind == Kind::Values && finding.statements == 2 &&
           uses(repro::read_case(finding.case_file), "unfold");
  }));

  campaign.options.known = {campaign.folder.path() / "findings"};
  campaign.options.out = campaign.folder.path() / "again";
  campaign.options.runs = 200;
  campaign.run();
  EXPECT_FALSE(campaign.summary.findings_that_are(repro::Finding::Status::Known).empty());
}

}  // namespace
}  // namespace stridefuzz::fuzzers
