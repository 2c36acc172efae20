#pragma once

#include "fuzzers/gate/gate.h"

namespace stridefuzz::fuzzers {

/// Most of a gate's cases go through a stand-in, which interprets the graphs or the kernels. A change can be
/// right there and wrong in generated code, so a sample of the cases that have met it is checked again with
/// that.
class RealCode {
 public:
  RealCode(const CampaignOptions& options, GateResult& result);

  /// Whether this gate has such a stand-in at all.
  static bool is_needed_for(const oracle::TargetOptions& target);

  /// One case of each `kind` is checked. The next two are in reserve, since the real target may refuse one.
  /// Returns whether it has kept the case.
  bool offer(const std::string& kind, const Case& program);
  /// Checks what has been offered, whatever time is left, unless the gate has all the findings that it wants.
  void check_samples();

 private:
  /// Whether it was compared with eager.
  bool record(const Case& program, const oracle::Verdict& verdict);

  const CampaignOptions& options_;
  GateResult& result_;
  oracle::TargetOptions target_;
  std::map<std::string, std::vector<Case>> waiting_;
  std::set<std::string> checked_kinds_;
};

}  // namespace stridefuzz::fuzzers
