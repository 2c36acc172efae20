#pragma once

#include "oracle/targets/python_program.h"
#include "oracle/targets/target.h"
#include "support/json.h"
#include "support/process.h"

namespace stridefuzz::oracle {

/// The persistent Python process of oracle/targets/worker. It is started again whenever it has died.
class PythonWorker {
 public:
  /// For a target that is no torch target it only imports and runs in eager.
  explicit PythonWorker(TargetOptions options) : options_(std::move(options)) {}

  /// Throws InputError for a bad --python or backend, and EnvironmentError when torch cannot work.
  void start();
  void stop() { child_.reset(); }

  void ask(std::string_view action, const PythonProgram& program);
  /// The same as "check" for each, in one reply. It is null for a program that has to be checked alone.
  void ask_about_all(const std::vector<std::string>& sources);
  void answer(bool value) { child_->channel().send(value ? "true" : "false"); }
  /// Empty if the process died or hung; `death` then says which. Throws InputError for a bad program.
  std::optional<Json> reply();
  const Mismatch& death() const { return death_; }

  /// The versions of torch and Python, and the device.
  const Json& about() const { return about_; }
  const TargetOptions& options() const { return options_; }

 private:
  TargetOptions options_;
  std::unique_ptr<Child> child_;
  Json about_;
  Mismatch death_;
  bool is_tainted_ = false;
};

std::string python_of(const TargetOptions& options);
/// What that Python's environment needs besides ours, as "NAME=value".
std::vector<std::string> python_environment(const TargetOptions& options);

Run run_from(const Json& calls);

}  // namespace stridefuzz::oracle
