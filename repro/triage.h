#pragma once

#include "repro/causes.h"
#include "repro/stages.h"

namespace stridefuzz::repro {

/// From a failing case to its cause, reducing no further than it takes to recognise one.
class Triage {
 public:
  struct Diagnosis {
    Pattern pattern;
    std::optional<Failure> reduced;  // Set only for a cause that is new.
  };

  /// `should_stop` cuts a reduction short.
  Triage(oracle::Sandbox& sandbox, Causes& causes, std::function<bool()> should_stop = {});

  /// Runs the cases in `folder`, and takes each that fails as a known cause.
  void learn_known(const Path& folder);

  Symptom symptom(const Failure& failure);

  /// A cause that is new joins the others.
  Diagnosis diagnose(const Failure& failure);

  /// Confirms a new cause in a fresh process, finds the stage at fault, and writes its folder below `out`.
  Finding report(const Case& original, const Diagnosis& diagnosis, const Path& out);

  /// As far as it goes, whatever is known.
  Failure reduce(const Failure& failure);

 private:
  bool fails_before_inductor(const Failure& failure);
  std::optional<Failure> unexplained_part_of(const Failure& failure, bool before_inductor);
  Diagnosis reduce_until_explained(const Failure& failure, bool before_inductor, oracle::Sandbox& sandbox);
  bool confirm(Evidence& evidence);

  oracle::Sandbox& sandbox_;
  const oracle::TargetOptions& target_;
  Causes& causes_;
  Stages stages_;
  std::function<bool()> should_stop_;
  std::optional<std::string> environment_;
};

}  // namespace stridefuzz::repro
