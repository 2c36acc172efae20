#pragma once

#include "oracle/targets/target.h"
#include "support/process.h"

namespace stridefuzz::oracle {

/// Checks cases in a long-lived child process, so that a crash or a hang costs one case.
class Sandbox {
 public:
  /// `make` runs in the child. Throws at once if it does.
  explicit Sandbox(TargetOptions options, TargetFactory make = make_target);

  /// A case that kills the child is run again, alone in a fresh one, before it is blamed.
  std::vector<Verdict> check(std::span<const Case> batch);
  Verdict check(const Case& program) { return check(std::span(&program, 1)).front(); }

  /// Another process for the same target, in which no case has run yet.
  Sandbox fresh(TargetOptions options) const { return Sandbox(std::move(options), make_); }

  const TargetOptions& options() const { return options_; }
  const About& about() const { return about_; }

 private:
  void start();
  /// Appends a verdict for each case until the child fails, and then returns a verdict on that.
  std::optional<Verdict> attempt(std::span<const Case> batch, std::vector<Verdict>& verdicts);

  TargetOptions options_;
  TargetFactory make_;
  About about_;
  std::unique_ptr<Child> child_;
};

/// Ends a child that has stopped answering, and says what happened as a crash or a timeout.
Mismatch post_mortem(Child& child, double timeout);

/// If a forked child exited over bad input or its environment, throws what it threw.
void rethrow_from(Child& child);

}  // namespace stridefuzz::oracle
