#include "fuzzers/nightly/database.h"

#include <sqlite3.h>
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

int bind_value(sqlite3_stmt* statement, int place, const Json& value) {
  if (value.is_string())
    return sqlite3_bind_text(statement, place, value.get_ref<const std::string&>().c_str(), -1,
                             SQLITE_STATIC);
  if (value.is_number_float()) return sqlite3_bind_double(statement, place, value.get<double>());
  if (value.is_boolean()) return sqlite3_bind_int(statement, place, value.get<bool>() ? 1 : 0);
  return value.is_null() ? sqlite3_bind_null(statement, place)
                         : sqlite3_bind_int64(statement, place, value.get<std::int64_t>());
}

Json column_of(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER: return sqlite3_column_int64(statement, column);
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    case SQLITE_TEXT: return reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
    default: return nullptr;
  }
}

}  // namespace

Database::Database(Path file) : file_(std::move(file)) {
  constexpr int kMillisecondsForAReader = 60'000;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open(file_.c_str(), &opened);
  connection_.reset(opened, sqlite3_close);
  check(status);
  check(sqlite3_busy_timeout(opened, kMillisecondsForAReader));
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const char* reason = sqlite3_errmsg(connection_.get());
  if (status != SQLITE_CORRUPT && status != SQLITE_NOTADB)
    throw EnvironmentError("{}: {}", file_.string(), reason);
  throw InputError(
      "{}: {}. Move it away: the findings and the corpus stay, and only their history begins again",
      file_.string(), reason);
}

std::vector<Json> Database::query(std::string_view sql, std::initializer_list<Json> parameters) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
  const std::shared_ptr<sqlite3_stmt> owner(statement, sqlite3_finalize);
  int place = 0;
  for (const Json& parameter : parameters) check(bind_value(statement, ++place, parameter));
  std::vector<Json> rows;
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    Json& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column)
      row[sqlite3_column_name(statement, column)] = column_of(statement, column);
  }
  check(status);
  return rows;
}

Json Database::value(std::string_view sql, std::initializer_list<Json> parameters) {
  const std::vector<Json> rows = query(sql, parameters);
  return rows.empty() ? Json() : rows.front().front();
}

void Database::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::transaction(const std::function<void()>& steps) {
  run_script("BEGIN IMMEDIATE");
  try {
    steps();
    run_script("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace stridefuzz::fuzzers
