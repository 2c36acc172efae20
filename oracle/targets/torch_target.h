#pragma once

#include <map>
#include "oracle/targets/python_worker.h"

namespace stridefuzz::oracle {

/// What torch.compile promises. docs/oracle.md gives the evidence.
Contract torch_contract();

/// Copies the reference's knowledge of undefined and rounded elements to a run of the same program.
void qualify(Run& run, const Run& reference);

/// torch.compile. The worker observes both eager and compiled, in its own PyTorch.
class TorchTarget : public Target {
 public:
  explicit TorchTarget(const TargetOptions& options);

  About about() const override;
  /// Has Inductor's kernels for all the cases built together.
  void prepare(std::span<const Case> batch) override;
  Verdict judge(const Case& program, const Reference& reference) override;
  /// A user's program as it is. `reference` and `fn` are those of its import, or null.
  Verdict judge(const PythonProgram& program, const Reference* reference, const Block* fn);

  /// The part of Inductor that PyTorch's bisector blames for `failure`, or "".
  std::string bisect(const Case& program, const Mismatch& failure);

  PythonWorker& worker() { return worker_; }

  bool runs_pass = true;  // The FX pass of the options, if they have one.

 private:
  bool is_excused(const Reference* reference) const;
  Verdict attempt(const PythonProgram& program, const Reference* reference, const Block* fn);

  PythonWorker worker_;
  Contract contract_;
  std::map<std::string, Json> prepared_;  // The worker's answers, by source.
};

}  // namespace stridefuzz::oracle
