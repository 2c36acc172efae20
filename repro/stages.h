#pragma once

#include <map>

#include "oracle/targets/sandbox.h"
#include "oracle/targets/torch_target.h"
#include "repro/finding.h"

namespace stridefuzz::repro {

/// Finds the stage at fault, by running a case on less than the whole target.
class Stages {
 public:
  explicit Stages(oracle::TargetOptions target) : target_(std::move(target)) {}

  /// The same PyTorch with another backend. Its worker starts on first use.
  oracle::Sandbox& with_backend(const std::string& backend);
  bool fails_with_backend(const std::string& backend, const Failure& failure);

  Blame blame(const Failure& failure);

 private:
  Blame blame_engine(const Failure& failure) const;
  Blame blame_torch(const Failure& failure);

  oracle::TargetOptions target_;
  std::map<std::string, oracle::Sandbox> sandboxes_;
  std::unique_ptr<oracle::TorchTarget> bisector_;
};

}  // namespace stridefuzz::repro
