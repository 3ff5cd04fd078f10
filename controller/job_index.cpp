#include "controller/job_index.h"

#include <algorithm>

#include "common/command_line.h"
#include "controller/database.h"

namespace muster {
namespace {

constexpr const char* kIndexFormat = "1";

const Words kSchema{("CREATE TABLE jobs (id TEXT PRIMARY KEY, name TEXT, phase TEXT, backend TEXT,"
                     " submitted INTEGER, ended INTEGER, idempotency_key TEXT, document TEXT)"),
                    "CREATE INDEX by_time ON jobs (submitted, id)",
                    "CREATE INDEX by_name ON jobs (name, submitted, id)",
                    "CREATE INDEX by_phase ON jobs (phase, submitted, id)",
                    "CREATE INDEX by_key ON jobs (idempotency_key)",
                    "CREATE TABLE labels (id TEXT, key TEXT, value TEXT, PRIMARY KEY (id, key))"};

fs::path index_path(const Controller& controller) {
  return controller.store().home() / "index.sqlite";
}

}  // namespace

template <class Query>
auto JobIndex::fresh(const Query& query) {
  const std::lock_guard lock(mutex_);
  try {
    if (!database_) open();
    catch_up();
    return query();
  } catch (const DatabaseError& error) {
    print_error(formatted("muster: rebuilding the index ({})\n", error.what()));
    rebuild();
    catch_up();
    return query();
  }
}

JobIndex::JobIndex(Controller& controller) : controller_(controller) {
  fresh([] { return 0; });
}

JobIndex::~JobIndex() = default;

void JobIndex::open() {
  database_ = std::make_unique<Database>(index_path(controller_));
  // With one user, the log needs no shared memory, which network file systems lack.
  database_->run("PRAGMA locking_mode = EXCLUSIVE");
  database_->run("PRAGMA journal_mode = WAL");
  database_->run("PRAGMA synchronous = NORMAL");
  if (database_->run("SELECT name FROM sqlite_master").empty()) {
    for (const auto& statement : kSchema) database_->run(statement);
    database_->run(formatted("PRAGMA user_version = {}", kIndexFormat));
  }
  if (database_->run("PRAGMA user_version").at(0).at(0) != kIndexFormat) {
    throw DatabaseError("it is of another format");
  }
  for (const auto& row : database_->run("SELECT id, ended FROM jobs"))
    has_ended_[row[0]] = row[1] == "1";
}

void JobIndex::rebuild() {
  database_.reset();
  has_ended_.clear();
  listed_at_.reset();
  for (const char* suffix : {"", "-wal", "-journal"})
    fs::remove(index_path(controller_).string() + suffix);
  open();
}

void JobIndex::catch_up() {
  database_->run("BEGIN");
  std::error_code missing;
  const auto changed_at = fs::last_write_time(controller_.store().jobs(), missing);
  if (listed_at_ != changed_at) {
    // Two changes within one tick of the file system's clock look like one.
    const bool settled = !missing && fs::file_time_type::clock::now() - changed_at > 2s;
    listed_at_ = settled ? std::optional(changed_at) : std::nullopt;
    const Words ids = controller_.store().ids();
    for (const auto& id : ids) has_ended_.try_emplace(id, false);
    for (auto& [id, ended] : has_ended_) ended &= std::binary_search(ids.begin(), ids.end(), id);
  }
  Words changing;
  for (const auto& [id, ended] : has_ended_) {
    if (!ended) changing.push_back(id);
  }
  for (const auto& id : changing) update(id);
  database_->run("COMMIT");
}

void JobIndex::update(const std::string& id) {
  try {
    const std::string key = controller_.store().record(id).idempotency_key;
    const TrainingJob job = controller_.get(id);
    const JobStatus& status = *job.status;
    has_ended_[id] = is_final(status.phase);
    database_->run("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                   {id, job.metadata.name, name_of(status.phase), name_of(job.spec.backend),
                    std::to_string(status.submit_time->time_since_epoch().count()),
                    is_final(status.phase) ? "1" : "0", key, to_json(job)});
    for (const auto& [name, value] : job.metadata.labels) {
      database_->run("INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", {id, name, value});
    }
  } catch (const Error& error) {
    // A damaged job is left out until it can be read. Asking for it by its id says what is wrong.
    forget(id);
    if (error.fault() == Fault::NotFound) has_ended_.erase(id);
  }
}

void JobIndex::forget(const std::string& id) {
  database_->run("DELETE FROM jobs WHERE id = ?", {id});
  database_->run("DELETE FROM labels WHERE id = ?", {id});
}

JobPage JobIndex::list(const JobQuery& query) {
  std::string statement = "SELECT document, submitted, id FROM jobs WHERE 1";
  Words values;
  const auto require = [&](const char* condition, const Words& operands) {
    statement.append(" AND ").append(condition);
    values.insert(values.end(), operands.begin(), operands.end());
  };
  if (query.name) require("name = ?", {*query.name});
  if (query.phase) require("phase = ?", {name_of(*query.phase)});
  if (query.backend) require("backend = ?", {name_of(*query.backend)});
  for (const auto& [key, value] : query.labels) {
    require("EXISTS (SELECT 1 FROM labels WHERE labels.id = jobs.id AND key = ? AND value = ?)",
            {key, value});
  }
  if (!query.after.empty()) {
    const Words position = split(query.after, '.');
    if (position.size() != 2 || !parse_integer(position[0])) {
      throw Error(Fault::Usage, "`continue` is not from an earlier page",
                  "leave it out to start again");
    }
    require("(submitted, id) < (CAST(? AS INTEGER), ?)", position);
  }
  statement += formatted(" ORDER BY submitted DESC, id DESC LIMIT {}", query.limit + 1);

  std::vector<Words> rows = fresh([&] { return database_->run(statement, values); });
  JobPage page;
  if (std::ssize(rows) > query.limit) {
    rows.pop_back();
    page.next = rows.back()[1] + "." + rows.back()[2];
  }
  for (auto& row : rows) page.documents.push_back(std::move(row[0]));
  return page;
}

std::map<std::string, std::int64_t> JobIndex::count_by_phase() {
  std::map<std::string, std::int64_t> counts;
  for (const auto& phase : names_of(Phase{})) counts[phase] = 0;
  const auto count = [&] {
    return database_->run("SELECT phase, count(*) FROM jobs GROUP BY phase");
  };
  for (const auto& row : fresh(count)) counts[row[0]] = parse_integer(row[1]).value_or(0);
  return counts;
}

std::optional<std::string> JobIndex::find_by_idempotency_key(const std::string& key) {
  const auto rows =
      fresh([&] { return database_->run("SELECT id FROM jobs WHERE idempotency_key = ?", {key}); });
  return rows.empty() ? std::nullopt : std::optional(rows[0][0]);
}

}  // namespace muster
