#include "fuzzers/cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

namespace stridefuzz::cli {

std::string in_red(std::FILE* file, std::string_view text) {
  const bool has_colour = isatty(fileno(file)) != 0 && std::getenv("NO_COLOR") == nullptr;
  return has_colour ? fmt::format("\x1b[1;31m{}\x1b[m", text) : std::string(text);
}

Progress::Progress() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::operator()(const repro::Summary& summary, double seconds) {
  using oracle::Status;
  const std::vector<repro::Finding> findings = summary.findings_that_are(repro::Finding::Standing::New);
  for (const repro::Finding& finding : findings) {
    if (announced_.insert(finding.id).second)
      fmt::print(stderr, "{}[{:.0f} s] {} {}\n", clear(), seconds, in_red(stderr, "found"), finding.title);
  }
  if (!is_terminal_ && seconds < next_line_) return;
  next_line_ = summary.cases() == 0 ? seconds + 1 : seconds + 10;
  if (summary.cases() == 0 && !is_terminal_) return;
  fmt::print(
      stderr,
      "{}[{:.0f} s] {} cases, {:.0f} a second: {} agreed, {} failed, {} refused, {} invalid; {} findings{}",
      clear(), seconds, summary.cases(), static_cast<double>(summary.cases()) / std::max(seconds, 0.1),
      summary.count(Status::Agreed), summary.count(Status::Failed), summary.count(Status::Refused),
      summary.count(Status::Invalid), findings.size(), is_terminal_ ? "" : "\n");
}

}  // namespace stridefuzz::cli
