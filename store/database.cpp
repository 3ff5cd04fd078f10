#include "store/database.h"

#include <sqlite3.h>

#include <memory>

#include "common/error.h"

namespace muster {

Database::Database(const fs::path& path) {
  try {
    if (!path.empty()) open_for_append(path);  // so that it is private
  } catch (const Error& error) {
    throw DatabaseError(error.what());
  }
  const int result = sqlite3_open_v2(path.empty() ? ":memory:" : path.c_str(), &handle_,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  if (result == SQLITE_OK) return;
  sqlite3_close(handle_);
  throw DatabaseError(formatted("cannot open {}: {}", path.string(), sqlite3_errstr(result)));
}

Database::~Database() {
  for (const auto& [text, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

void Database::fail() const {
  throw DatabaseError(formatted("SQLite: {}", sqlite3_errmsg(handle_)));
}

sqlite3_stmt* Database::prepared(const std::string& statement) {
  sqlite3_stmt*& known = statements_[statement];
  if (known == nullptr &&
      sqlite3_prepare_v2(handle_, statement.c_str(), -1, &known, nullptr) != SQLITE_OK)
    fail();
  return known;
}

void Database::each_row(const std::string& statement, const Strings& values,
                        const std::function<void(Row)>& take) {
  sqlite3_stmt* query = prepared(statement);
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> in_use(query, sqlite3_reset);
  for (int i = 0; i < std::ssize(values); ++i) {
    const auto size = static_cast<int>(values[i].size());
    if (sqlite3_bind_text(query, i + 1, values[i].data(), size, nullptr) != SQLITE_OK) fail();
  }
  std::vector<std::string_view> row;
  int result = sqlite3_step(query);
  for (; result == SQLITE_ROW; result = sqlite3_step(query)) {
    row.resize(sqlite3_column_count(query));
    for (int column = 0; column < std::ssize(row); ++column) {
      const auto* text = static_cast<const char*>(sqlite3_column_blob(query, column));
      row[column] = {text, static_cast<std::size_t>(sqlite3_column_bytes(query, column))};
    }
    take(row);
  }
  if (result != SQLITE_DONE) fail();
}

std::vector<Strings> Database::run(const std::string& statement, const Strings& values) {
  std::vector<Strings> rows;
  each_row(statement, values, [&](Row row) { rows.emplace_back(row.begin(), row.end()); });
  return rows;
}

}  // namespace muster
