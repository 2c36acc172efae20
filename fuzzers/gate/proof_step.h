#pragma once

#include "fuzzers/gate/gate.h"

namespace stridefuzz::fuzzers {

/// Proves an engine pass on the programs that it has changed, and checks the calls that the solver comes up
/// with.
class ProofStep {
 public:
  /// `check` counts a case and triages its failure, like any other of the gate's.
  using Check = std::function<oracle::Verdict(const Case&)>;

  ProofStep(const CampaignOptions& options, GateResult& result, Check check, std::function<bool()> is_over);

  void offer(const Case& program, const oracle::Verdict& verdict);
  /// Goes on while `has_room` says so, with the programs that are least like those before.
  void run(const std::function<bool()>& has_room);

 private:
  struct Candidate {
    Case program;
    bool meets_the_pass;  // It has changed the graph, or left a guard.
    bool overlaps;
    bool is_solved;
    std::size_t twins;  // Earlier ones with its operators and its kinds of input.
  };

  std::optional<Candidate> candidate_for(const Case& program, const oracle::Verdict& verdict, bool is_solved);
  void explore(Case edge, const Candidate& parent, bool has_fired);
  void prove(const Candidate& candidate, const std::function<bool()>& has_room);
  void report_without_a_run(const Case& program, const oracle::Claim& claim);

  const CampaignOptions& options_;
  GateResult& result_;
  Check check_;
  std::function<bool()> is_over_;
  bool is_possible_;
  std::vector<Candidate> waiting_;
  std::map<std::string, std::size_t> twins_;
  std::set<std::string> explored_;
};

}  // namespace stridefuzz::fuzzers
