#pragma once

#include <map>

#include "oracle/runner/runner.h"
#include "repro/report/finding.h"

namespace stridefuzz::repro {

/// All that triage runs besides the target itself: its earlier stage, a clean process, and whatever it asks
/// for to locate a fault.
class Trials {
 public:
  Trials(oracle::TargetOptions target, std::function<bool()> should_stop)
      : target_(std::move(target)), should_stop_(std::move(should_stop)) {}

  /// It starts on first use, and is kept.
  oracle::Runner& runner_for(const oracle::TargetOptions& other);

  /// Of its reduced case or program, on `runner`. A program takes none of a hunt's shortcuts.
  oracle::Verdict check(const Evidence& evidence, oracle::Runner& runner);
  oracle::Blame inspect(const Evidence& evidence, oracle::Runner& runner, const oracle::Inquiry& inquiry);

  /// In a process that has run nothing, and takes none of a hunt's shortcuts.
  oracle::Verdict check_cleanly(const Evidence& evidence) const;
  /// Likewise. The verdict is on the last.
  oracle::Verdict check_in_turn(std::span<const Case> cases) const;

  /// Whether the reduced case or program fails in a clean process. Where repro.py runs the target itself,
  /// that is what is run, and it becomes a brief or a standalone one if that shows the failure.
  bool confirm(Evidence& evidence) const;

  /// `runner` is the target's, and `blamed` is as in an Inquiry.
  oracle::Blame locate(const Evidence& evidence, oracle::Runner& runner,
                       std::vector<std::string> blamed = {});

  /// What PyTorch's issue template asks for, or "" if the finding is not PyTorch's.
  const std::string& environment();

 private:
  oracle::Runner clean_runner() const;
  oracle::Runner& for_programs(const oracle::Runner& runner);
  bool is_shown_by(const std::string& script, Evidence& evidence) const;
  bool is_shown_by_a_script(Evidence& evidence) const;

  oracle::TargetOptions target_;
  std::function<bool()> should_stop_;
  std::map<std::pair<std::string, bool>, oracle::Runner> runners_;  // By their flags, and whether they hunt.
  std::optional<std::string> environment_;
};

}  // namespace stridefuzz::repro
