#pragma once

#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>

#include "common/os/files.h"
#include "common/text/text.h"

struct sqlite3;
struct sqlite3_stmt;

namespace muster {

struct DatabaseError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An SQLite file. Values are bound and read as text, and columns' types convert them.
// For one thread at a time.
class Database {
 public:
  using Row = std::span<const std::string_view>;

  // With an empty path it is kept in memory.
  explicit Database(const fs::path& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  std::vector<Strings> run(const std::string& statement, const Strings& values = {});
  // A row lasts only as long as the call of `take`, which may not use the database.
  void each_row(const std::string& statement, const Strings& values,
                const std::function<void(Row)>& take);

 private:
  sqlite3_stmt* prepared(const std::string& statement);
  [[noreturn]] void fail() const;

  sqlite3* handle_ = nullptr;
  std::map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace muster
