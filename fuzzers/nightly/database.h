#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>
#include "support/files.h"
#include "support/json.h"

struct sqlite3;

namespace stridefuzz::fuzzers {

/// An SQLite file, with rows and parameters as JSON. It throws EnvironmentError, or InputError if the file is
/// damaged.
class Database {
 public:
  explicit Database(Path file);

  /// One statement. Each row is an object, by the names of its columns.
  std::vector<Json> query(std::string_view sql, std::initializer_list<Json> parameters = {});
  /// The first column of the first row, or null.
  Json value(std::string_view sql, std::initializer_list<Json> parameters = {});
  void run_script(const std::string& sql);
  /// All of `steps` reaches the disk, or none.
  void transaction(const std::function<void()>& steps);

 private:
  void check(int status) const;

  Path file_;
  std::shared_ptr<sqlite3> connection_;
};

}  // namespace stridefuzz::fuzzers
