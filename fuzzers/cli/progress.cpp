#include "fuzzers/cli/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/console.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::cli {

std::string in_red(std::FILE* file, std::string_view text) {
  const bool has_colour = isatty(fileno(file)) != 0 && std::getenv("NO_COLOR") == nullptr;
  return has_colour ? fmt::format("\x1b[1;31m{}\x1b[m", text) : std::string(text);
}

Progress::Progress()
    : is_terminal_(isatty(STDERR_FILENO) != 0 && !console::is_verbose()),
      start_(now_seconds()),
      drawn_at_(start_) {
  console::on_tick([this] { redraw(); });
}

Progress::~Progress() {
  console::on_tick({});
  clear();
}

void Progress::clear() const {
  if (is_terminal_) std::fputs("\r\x1b[K", stderr);
}

void Progress::redraw() {
  constexpr double kSecondsOfSilence = 0.4;  // A command that is over by then needs no progress.
  constexpr double kSecondsBetweenLines = 10;
  const double now = now_seconds();
  if (now - drawn_at_ < kSecondsOfSilence) return;
  const std::string step = console::present_step();
  if (step.empty()) return;
  const bool is_a_new_step = steps_shown_.emplace(split(step, " ").front()).second;
  if (!is_terminal_ && !is_a_new_step && now - drawn_at_ < kSecondsBetweenLines) return;
  drawn_at_ = now;

  const std::string line =
      fmt::format("[{:.0f} s] {}{}{}", now - start_, step, counts_.empty() ? "" : "; ", counts_);
  if (!is_terminal_) return fmt::print(stderr, "{}\n", line);
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  clear();
  fmt::print(stderr, "{}", line.substr(0, window.ws_col - 1U));  // A line that wraps cannot be redrawn.
}

void Progress::show_counts(const repro::Summary& summary) {
  if (summary.cases() == 0) return;
  counts_ =
      fmt::format("{} cases: {}; {} findings, {} pending", summary.cases(), repro::verdicts_text(summary),
                  summary.findings_that_are(repro::Finding::Status::New).size(), summary.pending);
}

void Progress::operator()(const repro::Summary& summary, double /*seconds*/) {
  show_counts(summary);
  for (const repro::Finding& finding : summary.findings_that_are(repro::Finding::Status::New)) {
    if (!announced_.insert(finding.id).second) continue;
    clear();
    fmt::print(stderr, "[{:.0f} s] {} {}\n", now_seconds() - start_, in_red(stderr, "found"), finding.title);
  }
}

}  // namespace stridefuzz::cli
