// Stands in for database.cpp where the build found no SQLite.

#include "fuzzers/nightly/database.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {

Database::Database(Path file) : file_(std::move(file)) {
  throw EnvironmentError(
      "nightly needs SQLite, and this build found none; install libsqlite3-dev and build again");
}

// No object exists to call these on.
std::vector<Json> Database::query(std::string_view /*sql*/, std::initializer_list<Json> /*parameters*/) {
  std::abort();
}
Json Database::value(std::string_view /*sql*/, std::initializer_list<Json> /*parameters*/) { std::abort(); }
void Database::run_script(const std::string& /*sql*/) { std::abort(); }
void Database::transaction(const std::function<void()>& /*steps*/) { std::abort(); }

}  // namespace stridefuzz::fuzzers
