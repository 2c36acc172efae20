#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// A note. With another call, the pass would have decided otherwise.
inline constexpr std::string_view kPassGuarded = "the pass left a guard";

Verdict catching_refusals(const std::function<Verdict()>& judge);

/// A target with a change in it, such as a pass. A case counts only if it is right without the change.
/// If the change makes the target refuse such a case, or leave a call uncompiled, that is a failure too.
class Gate : public Target {
 public:
  std::optional<Verdict> excuse(const Case& program, const Reference& reference) final;
  Verdict judge(const Case& program, const Reference& reference) final;

 protected:
  virtual Verdict with_change(const Case& program, const Reference& reference) = 0;
  virtual Verdict without_change(const Case& program, const Reference& reference) = 0;

  /// Empty if the program is right without the change.
  static std::optional<Verdict> excuse_for(const Verdict& before);
  /// The verdict with the change. It fails too if less is compiled than without.
  static Verdict held_to_baseline(const std::function<Verdict()>& with,
                                  const std::function<Verdict()>& without);
};

/// Turns `target` into a gate on it, which blames the change. `start` must make a `Gate`.
Description gated(Description target, const TargetOptions& options,
                  std::function<std::unique_ptr<Target>()> start);

}  // namespace stridefuzz::oracle
