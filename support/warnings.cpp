#include "support/warnings.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>

#include "support/process.h"
#include "support/text.h"

namespace stridefuzz {
namespace {

/// Once it is full, further warnings repeat.
using WarningHashes = std::array<std::atomic<std::uint64_t>, 64>;

std::shared_ptr<WarningHashes> given_warnings;
int warning_output = -1;

}  // namespace

void open_warnings() {
  if (fcntl(STDERR_FILENO, F_GETFD) < 0) return;
  given_warnings = make_shared_with_children<WarningHashes>();
  warning_output = share_with_children(STDERR_FILENO);
}

void warn_once(std::string_view text) {
  if (!given_warnings) return;
  const std::uint64_t hash = stable_hash(text);
  for (std::atomic<std::uint64_t>& slot : *given_warnings) {
    std::uint64_t held = 0;
    if (slot.compare_exchange_strong(held, hash)) break;
    if (held == hash) return;
  }
  const char* over_the_progress_line = isatty(warning_output) != 0 ? "\r\x1b[K" : "";
  dprintf(warning_output, "%sstridefuzz: %.*s\n", over_the_progress_line, static_cast<int>(text.size()),
          text.data());
}

}  // namespace stridefuzz
