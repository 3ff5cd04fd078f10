#include "controller/database.h"

#include <sqlite3.h>

#include <memory>

namespace muster {

Database::Database(const fs::path& path) {
  open_for_append(path);  // so that it is private
  const int result = sqlite3_open(path.c_str(), &handle_);
  if (result == SQLITE_OK) return;
  sqlite3_close(handle_);
  throw DatabaseError(formatted("cannot open {}: {}", path.string(), sqlite3_errstr(result)));
}

Database::~Database() { sqlite3_close(handle_); }

std::vector<Words> Database::run(const std::string& statement, const Words& values) {
  sqlite3_stmt* raw = nullptr;
  int result = sqlite3_prepare_v2(handle_, statement.c_str(), -1, &raw, nullptr);
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> prepared(raw, sqlite3_finalize);
  for (int i = 0; result == SQLITE_OK && i < std::ssize(values); ++i) {
    result = sqlite3_bind_text(raw, i + 1, values[i].data(), static_cast<int>(values[i].size()),
                               nullptr);
  }
  std::vector<Words> rows;
  if (result == SQLITE_OK) result = sqlite3_step(raw);
  for (; result == SQLITE_ROW; result = sqlite3_step(raw)) {
    Words& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(raw); ++column) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(raw, column));
      row.emplace_back(text != nullptr ? text : "");
    }
  }
  if (result != SQLITE_DONE) throw DatabaseError(formatted("SQLite: {}", sqlite3_errmsg(handle_)));
  return rows;
}

}  // namespace muster
