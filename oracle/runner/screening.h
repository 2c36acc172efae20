#pragma once

#include "oracle/runner/runner.h"

namespace stridefuzz::oracle {

/// Checks a share of the cases on the target's screen, if it has one, and the others on the target itself.
/// What fails on the screen joins those others, and the target's verdict stands.
class Screening {
 public:
  explicit Screening(Runner& runner, std::function<bool()> should_stop = {})
      : runner_(runner), should_stop_(std::move(should_stop)) {}

  /// A failure on the screen for which `is_familiar` holds is not worth the target's time, and stands.
  using Familiarity = std::function<bool(const Case&, const Mismatch&)>;
  /// Those that `need_code` go to the target itself.
  std::vector<Verdict> check(std::span<const Case> batch, const Familiarity& is_familiar = {},
                             const std::vector<bool>& need_code = {});
  /// In processes of their own, since a case changes PyTorch's settings.
  Verdict check(const PythonProgram& program, bool needs_code);

 private:
  bool goes_to_the_screen(const Case& program);

  Runner& runner_;
  std::function<bool()> should_stop_;
  std::optional<Runner> screen_;
  std::array<std::optional<Runner>, 2> for_programs_;  // The target, and its screen.
  double owed_to_the_screen_ = 0;
};

}  // namespace stridefuzz::oracle
