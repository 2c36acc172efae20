#include "oracle/runner/screening.h"

#include "corpus/format/constructs.h"
#include "oracle/checks/evidence.h"

namespace stridefuzz::oracle {

bool Screening::goes_to_the_screen(const Case& program) {
  const std::optional<Screen>& screen = runner_.target().screen;
  if (!screen) return false;
  owed_to_the_screen_ += screen->share;
  const bool needs_the_target = program.warm_cache || has_options_for_graphs(program);
  if (owed_to_the_screen_ < 1 || needs_the_target) return false;
  --owed_to_the_screen_;
  if (!screen_) screen_.emplace(screen->options, should_stop_);
  return true;
}

std::vector<Verdict> Screening::check(std::span<const Case> batch, const Familiarity& is_familiar,
                                      const std::vector<bool>& need_code) {
  if (!runner_.target().screen) return runner_.check(batch);
  std::vector<Verdict> verdicts(batch.size());
  std::vector<Case> rest;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if ((need_code.empty() || !need_code[i]) && goes_to_the_screen(batch[i])) {
      Verdict& verdict = verdicts[i] =
          screen_->check(batch[i]);  // NOLINT(bugprone-unchecked-optional-access)
      verdict.is_screened = true;
      verdict = decided(std::move(verdict));
      if (!verdict.failed() || (is_familiar && is_familiar(batch[i], verdict.worst()))) continue;
    }
    rest.push_back(batch[i]);
    places.push_back(i);
  }
  std::vector<Verdict> confirmed = runner_.check(rest);
  for (std::size_t i = 0; i < places.size(); ++i) verdicts[places[i]] = std::move(confirmed[i]);
  return verdicts;
}

Verdict Screening::check(const PythonProgram& program, bool needs_code) {
  const auto check_on = [&](std::optional<Runner>& runner, const TargetOptions& options) {
    return (runner ? *runner : runner.emplace(options, should_stop_)).check(program);
  };
  if (const std::optional<Screen>& screen = runner_.target().screen; screen && !needs_code) {
    Verdict verdict = check_on(for_programs_[1], screen->options);
    verdict.is_screened = true;
    if (!verdict.failed()) return decided(std::move(verdict));
  }
  return check_on(for_programs_[0], runner_.options());
}

}  // namespace stridefuzz::oracle
