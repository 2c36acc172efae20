#include "repro/translate/own_programs.h"

#include "support/console.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

Path copy_of(const std::string& source) {
  const auto variable = [](const char* name) {
    return Path(std::getenv(name) == nullptr ? "" : std::getenv(name));
  };
  const Path caches = variable("XDG_CACHE_HOME").is_absolute() ? variable("XDG_CACHE_HOME")
                                                               : "/" / variable("HOME") / ".cache";
  return caches / "stridefuzz" / "programs" / fmt::format("{:016x}", stable_hash(source));
}

}  // namespace

void remember_as_own(const std::string& source) try {
  write_file(copy_of(source), source);
} catch (const std::exception& error) {
  console::explain("It will count as a stranger's: {}", error.what());
}

bool is_own(const std::string& source) {
  std::error_code unreadable;
  return is_regular_file(copy_of(source), unreadable) && read_file(copy_of(source)) == source;
}

}  // namespace stridefuzz::repro
