#include "controller/server/job_index.h"

#include <algorithm>

#include "common/command_line.h"
#include "jobspec/api/sweep.h"
#include "store/database.h"

namespace muster {
namespace {

constexpr const char* kIndexFormat = "1";

const Strings kSchema{
    ("CREATE TABLE jobs (id TEXT PRIMARY KEY, name TEXT, phase TEXT, backend TEXT,"
     " submitted INTEGER, ended INTEGER, idempotency_key TEXT, document TEXT)"),
    "CREATE INDEX by_time ON jobs (submitted, id)",
    "CREATE INDEX by_name ON jobs (name, submitted, id)",
    "CREATE INDEX by_phase ON jobs (phase, submitted, id)",
    "CREATE INDEX by_key ON jobs (idempotency_key)",
    "CREATE TABLE labels (id TEXT, key TEXT, value TEXT, PRIMARY KEY (id, key))"};

// SQLite does not notice damage within a row. A row without its digest, such as one from a release
// that masked no secrets, is read again from its job.
constexpr const char* kDigests =
    "CREATE TABLE IF NOT EXISTS digests (id TEXT PRIMARY KEY, digest TEXT)";

// FNV-1a. Change its start to have all jobs read again, as when more is masked.
std::string digest_of(Database::Row columns) {
  std::uint64_t hash = 0xcbf29ce484222326;
  for (const std::string_view column : columns) {
    for (const char c : column) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  return formatted("{:016x}", hash);
}

}  // namespace

struct JobIndex::Entry {
  Strings row;  // empty if the job cannot be read
  Phase phase = Phase::Pending;
  Labels labels;
};

// Jobs are read with the lock released, because asking a scheduler about one may take a minute.
template <class Query>
auto JobIndex::fresh(Look look, const Query& query) {
  Entries entries;
  std::unique_lock lock(mutex_);
  for (int failures = 0;;) {
    try {
      if (!database_) open();
      if (was_tampered_with()) throw DatabaseError("it has been changed or deleted");
      notice_added_and_deleted();
      Strings unread;
      for (const auto& [id, phase] : unsettled_) {
        if ((look == Look::AtAllChanges || !phase) && !entries.contains(id)) unread.push_back(id);
      }
      if (!unread.empty()) {
        const std::int64_t before = generation_;
        lock.unlock();
        for (const auto& id : unread) entries[id] = read(id);
        lock.lock();
        if (generation_ != before || !database_ || was_tampered_with()) continue;
      }
      store(entries);
      return query(entries);
    } catch (const DatabaseError& error) {
      if (++failures > 3) throw;
      in_memory_ |= failures > 1;  // A new file has failed too, as on a full disk.
      rebuild(error.what());
    }
  }
}

JobIndex::JobIndex(Controller& controller)
    : controller_(controller),
      path_(controller.store().home() / "index.sqlite"),
      jobs_(controller.store().jobs()) {
  fresh(Look::AtAllChanges, [](const Entries&) {});
}

JobIndex::~JobIndex() = default;

std::pair<FileStamp, FileStamp> JobIndex::stamp_of_files() const {
  return {FileStamp::of(path_), FileStamp::of(path_ + "-wal")};
}

bool JobIndex::was_tampered_with() const {
  return !in_memory_ && stamp_of_files() != as_we_left_it_;
}

void JobIndex::open() {
  ++generation_;
  ended_.clear();
  unsettled_.clear();
  listed_ = {};
  list_until_ = now();
  database_ = std::make_unique<Database>(in_memory_ ? "" : path_);
  // With one user, the log needs no shared memory, which network file systems lack.
  database_->run("PRAGMA locking_mode = EXCLUSIVE");
  database_->run("PRAGMA journal_mode = WAL");
  database_->run("PRAGMA synchronous = NORMAL");
  if (database_->run("SELECT name FROM sqlite_master").empty()) {
    database_->run("BEGIN");
    for (const auto& statement : kSchema) database_->run(statement);
    database_->run(formatted("PRAGMA user_version = {}", kIndexFormat));
    database_->run("COMMIT");
  }
  if (database_->run("PRAGMA user_version").at(0).at(0) != kIndexFormat) {
    throw DatabaseError("it is of another format");
  }
  if (database_->run("PRAGMA integrity_check(1)").at(0).at(0) != "ok")
    throw DatabaseError("it is damaged");
  database_->run(kDigests);
  database_->each_row(
      "SELECT digest, jobs.* FROM jobs LEFT JOIN digests USING (id)", {}, [&](Database::Row row) {
        if (row.size() > 6 && row[6] == "1" && row[0] == digest_of(row.subspan(1))) {
          ended_.emplace(row[1]);
        } else {
          unsettled_[std::string(row[1])];
        }
      });
  as_we_left_it_ = stamp_of_files();
}

void JobIndex::rebuild(const std::string& why) {
  print_error(
      formatted("muster: rebuilding the index{} ({})\n", in_memory_ ? " in memory" : "", why));
  database_.reset();
  std::error_code ignored;
  for (const char* suffix : {"", "-wal", "-journal"}) fs::remove(path_ + suffix, ignored);
}

void JobIndex::notice_added_and_deleted() {
  if (const FileStamp stamp = FileStamp::of(jobs_); stamp != listed_) {
    listed_ = stamp;
    list_until_ = now() + (stamp.nanoseconds == 0 ? Duration(2s) : 20ms);
  }
  if (!list_until_) return;
  if (now() >= *list_until_) list_until_.reset();
  const Strings ids = controller_.store().ids();
  Strings added, deleted;
  std::ranges::set_difference(ids, ended_, std::back_inserter(added));
  std::ranges::set_difference(ended_, ids, std::back_inserter(deleted));
  for (const auto& id : added) unsettled_[id];
  for (const auto& [id, phase] : unsettled_) {
    if (!std::ranges::binary_search(ids, id)) deleted.push_back(id);
  }
  if (deleted.empty()) return;
  database_->run("BEGIN");
  for (const auto& id : deleted) {
    forget(id);
    ended_.erase(id);
    unsettled_.erase(id);
  }
  database_->run("COMMIT");
  as_we_left_it_ = stamp_of_files();
}

JobIndex::Entry JobIndex::read(const std::string& id) const {
  try {
    const std::string key = controller_.store().record(id).idempotency_key;
    const TrainingJob job = controller_.get(id);
    const JobStatus& status = *job.status;
    return {{id, job.metadata.name, name_of(status.phase), name_of(job.spec.backend),
             std::to_string(status.submit_time->time_since_epoch().count()),
             is_final(status.phase) ? "1" : "0", key, to_json(job)},
            status.phase,
            job.metadata.labels};
  } catch (const std::exception&) {
    // A damaged job is left out until it can be read. Asking for it by its id says what is wrong.
    return {};
  }
}

// A running job's row is written only when its phase changes. Its document comes from its entry.
void JobIndex::store(const Entries& entries) {
  if (entries.empty()) return;
  database_->run("BEGIN");
  for (const auto& [id, entry] : entries) {
    const auto known = unsettled_.find(id);
    if (known == unsettled_.end()) continue;  // Another thread has seen it end, or go.
    if (!entry.row.empty() && known->second == entry.phase) continue;
    forget(id);
    known->second.reset();
    if (entry.row.empty()) continue;
    database_->run("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entry.row);
    const std::vector<std::string_view> columns(entry.row.begin(), entry.row.end());
    database_->run("INSERT INTO digests VALUES (?, ?)", {id, digest_of(columns)});
    for (const auto& [name, value] : entry.labels)
      database_->run("INSERT INTO labels VALUES (?, ?, ?)", {id, name, value});
    known->second = entry.phase;
    if (!is_final(entry.phase)) continue;
    unsettled_.erase(known);
    ended_.insert(id);
  }
  database_->run("COMMIT");
  as_we_left_it_ = stamp_of_files();
}

void JobIndex::forget(const std::string& id) {
  for (const char* table : {"jobs", "labels", "digests"})
    database_->run(formatted("DELETE FROM {} WHERE id = ?", table), {id});
}

Page JobIndex::list(const ListQuery& query) {
  std::string statement = "SELECT document, submitted, id FROM jobs WHERE 1";
  Strings values;
  const auto require = [&](const char* condition, const Strings& operands) {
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
  if (!query.with_trials)
    require("NOT EXISTS (SELECT 1 FROM labels WHERE labels.id = jobs.id AND key = ?)",
            {kSweepLabel});
  if (!query.after.empty()) {
    const auto dot = query.after.find('.');
    require("(submitted, id) < (CAST(? AS INTEGER), ?)",
            {query.after.substr(0, dot), query.after.substr(dot + 1)});
  }
  statement += " ORDER BY submitted DESC, id DESC LIMIT ?";
  values.push_back(std::to_string(query.limit + 1));

  return fresh(Look::AtAllChanges, [&](const Entries& entries) {
    Page page;
    std::string last;
    database_->each_row(statement, values, [&](Database::Row row) {
      if (std::ssize(page.documents) == query.limit) {
        page.next = last;
        return;
      }
      const auto live = entries.empty() ? entries.end() : entries.find(std::string(row[2]));
      const bool is_live =
          live != entries.end() && !live->second.row.empty() && !ended_.contains(live->first);
      page.documents.emplace_back(is_live ? live->second.row.back() : row[0]);
      if (std::ssize(page.documents) == query.limit) last = formatted("{}.{}", row[1], row[2]);
    });
    return page;
  });
}

std::map<std::string, std::int64_t> JobIndex::count_by_phase() {
  std::map<std::string, std::int64_t> counts;
  const auto count = [&](const Entries&) {
    return database_->run("SELECT phase, count(*) FROM jobs GROUP BY phase");
  };
  for (const auto& row : fresh(Look::AtAllChanges, count))
    counts[row[0]] = parse_integer(row[1]).value_or(0);
  return counts;
}

Strings JobIndex::find_by_idempotency_key(const std::string& key) {
  return fresh(Look::AtNewJobs, [&](const Entries&) {
    Strings ids;
    database_->each_row("SELECT id FROM jobs WHERE idempotency_key = ? ORDER BY submitted DESC",
                        {key}, [&](Database::Row row) { ids.emplace_back(row[0]); });
    return ids;
  });
}

std::optional<std::string> JobIndex::latest_named(const std::string& name) {
  const auto rows = fresh(Look::AtNewJobs, [&](const Entries&) {
    return database_->run("SELECT id FROM jobs WHERE name = ? ORDER BY submitted DESC LIMIT 1",
                          {name});
  });
  return rows.empty() ? std::nullopt : std::optional(rows[0][0]);
}

}  // namespace muster
