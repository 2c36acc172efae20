#pragma once

#include "fuzzers/gate/gate.h"

namespace stridefuzz::fuzzers {

/// A gate's outcome, for a person and for CI.
class GateReport {
 public:
  GateReport(const GateResult& result, const CampaignOptions& options);

  /// 0 if it passes, 1 for a finding, and 3 if it has shown neither.
  int exit_status() const;
  std::string text() const;
  Json json() const;

  /// junit.xml, gate.sarif and summary.md.
  void write(const Path& folder) const;
  /// So that a gate which never gets to write them leaves no earlier verdict behind.
  static void remove_from(const Path& folder);

 private:
  std::string verdict() const;
  std::string extent() const;
  std::string markdown() const;
  std::string junit() const;
  Json sarif() const;

  const GateResult& result_;
  const CampaignOptions& options_;
  std::string subject_;
  std::optional<repro::Finding> finding_;
  // Of the finding.
  std::string case_;  // After those that set it off.
  std::string graphs_;
  std::string replay_;
};

}  // namespace stridefuzz::fuzzers
