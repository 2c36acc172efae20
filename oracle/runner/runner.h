#pragma once

#include "oracle/client/fork_server.h"
#include "oracle/runner/supervised.h"
#include "oracle/targets/registry.h"

namespace stridefuzz::oracle {

Limits limits_of(const TargetOptions& options);

/// Gets verdicts from a target in a long-lived supervised process, so that a crash or a hang costs one case.
class Runner {
 public:
  /// Starts the target, and throws what that throws. Once `should_stop` says so, any wait throws Cancelled.
  explicit Runner(TargetOptions options, std::function<bool()> should_stop = {});
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  /// A case that kills the process is run again, alone in a fresh one, before it is blamed.
  std::vector<Verdict> check(std::span<const Case> batch);
  Verdict check(const Case& program);
  /// Each file gets a process of its own, which keeps what that imports. Throws InputError if it does not
  /// load.
  Verdict check(const PythonProgram& program);

  /// Target::inspect. It finds nothing if the target does not locate its faults, or crashes at it.
  Blame inspect(const Case& program, const Mismatch& failure, const Inquiry& inquiry = {});
  Blame inspect(const PythonProgram& program, const Mismatch& failure, const Inquiry& inquiry = {});

  const TargetOptions& options() const { return options_; }
  const Description& target() const { return target_; }
  const About& about() const { return about_; }

 private:
  void serve(const Link& link) const;
  void start();
  std::variant<Json, Death> ask(const Json& request);
  Verdict judge(Json request);
  Blame find_blame(Json request, const Mismatch& failure, const Inquiry& inquiry);
  /// Stops a process that has run another file, or cases. `file` is "" for a case.
  void switch_to_file(const std::string& file);
  /// How many cases from the front are ready.
  std::size_t prepare(std::span<const Case> batch);

  TargetOptions options_;
  Description target_;
  std::function<bool()> should_stop_;
  std::shared_ptr<void> shared_;
  Supervised process_;
  About about_;
  std::string file_;      // Of the last Python program, or "" after a case.
  bool is_fresh_ = true;  // It has run nothing yet.
};

/// A supervised worker of the target's Python, for requests about one file that need no compiler.
class PythonHelper {
 public:
  explicit PythonHelper(const TargetOptions& options);

  /// Throws InputError if the program does not load, or kills it.
  Json ask(const PythonProgram& program, Json request);

 private:
  std::shared_ptr<ForkServer> server_;
  Supervised process_;
};

/// One request to a new worker of the target's Python, which has no compiler and no library. `doing` is for
/// the user. Throws Refusal if the worker dies of it.
Json ask_python(const TargetOptions& options, const Json& request, const std::string& doing);

struct ScriptResult {
  int status = 0;  // Or minus the signal.
  std::string output;
};

/// Runs a file or a module in a clean process of the target's Python, within the target's limits.
ScriptResult run_python_script(const TargetOptions& options, const std::string& name,
                               const std::function<bool()>& should_stop = {});

}  // namespace stridefuzz::oracle
