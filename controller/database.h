#pragma once

#include <stdexcept>
#include <string>

#include "common/files.h"
#include "common/text.h"

struct sqlite3;

namespace muster {

struct DatabaseError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An SQLite file. Values are bound and read as text, and columns' types convert them.
class Database {
 public:
  explicit Database(const fs::path& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  std::vector<Words> run(const std::string& statement, const Words& values = {});

 private:
  sqlite3* handle_ = nullptr;
};

}  // namespace muster
