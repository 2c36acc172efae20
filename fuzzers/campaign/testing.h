#pragma once

#include "fuzzers/campaign/campaign.h"
#include "oracle/runner/runner.h"
#include "oracle/targets/testing.h"
#include "repro/translate/load.h"

namespace stridefuzz::fuzzers {

/// A campaign with a fixed seed and an empty corpus, whose findings last as long as it does.
struct TestCampaign {
  std::vector<repro::Finding> run() {
    summary = run_campaign(options);
    return summary.findings_that_are(repro::Finding::Status::New);
  }

  TemporaryFolder folder;
  CampaignOptions options{.runs = 300, .seed = 1, .out = folder.path()};
  repro::Summary summary;
};

}  // namespace stridefuzz::fuzzers
