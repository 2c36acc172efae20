#pragma once

#include "fuzzers/gate/gate.h"

namespace stridefuzz::fuzzers {

/// A finding, with what its folder has.
struct GateFinding : repro::Finding {
  std::string cases;  // The reduced one, after those that set it off.
  std::string graphs;
  std::string replay;
};

/// A gate's outcome, for a person and for CI.
class GateReport {
 public:
  /// A pass that has fired on fewer programs than `min_fired` does not pass.
  GateReport(const GateResult& result, const CampaignOptions& options, std::uint64_t min_fired);

  /// 0 if it passes, 1 for a finding, and 3 if it has shown neither.
  int exit_status() const;
  std::string text() const;
  Json json() const;

  /// junit.xml, gate.sarif and summary.md. `diff` is that of the pull request, or "".
  void write(const Path& folder, const std::string& diff) const;
  /// So that a gate which never gets to write them leaves no earlier verdict behind. Throws InputError if
  /// a file of the user's has one of their names.
  static void remove_from(const Path& folder);

 private:
  bool is_of_a_pass() const { return !result_.target.pass.empty(); }
  bool lacks_real_code() const;
  std::string verdict() const;
  std::string extent() const;
  std::string evidence() const;
  std::string markdown() const;
  std::string junit() const;

  const GateResult& result_;
  const CampaignOptions& options_;
  std::uint64_t min_fired_;
  std::string subject_;
  std::vector<GateFinding> findings_;
};

/// sarif.cpp
Json sarif_of(const GateResult& result, const std::vector<GateFinding>& findings, bool has_a_verdict,
              const std::string& diff);

}  // namespace stridefuzz::fuzzers
