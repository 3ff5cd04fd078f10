#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "controller/home/controller.h"
#include "store/file_stamp.h"

namespace muster {

class Database;

// An SQLite copy of the job directories, for queries. It is never the truth: each query first
// catches up with the directories, and a file that is damaged or of another format is rebuilt.
// A query costs as much as there are jobs that have not ended, however many have.
class JobIndex {
 public:
  explicit JobIndex(Controller& controller);
  ~JobIndex();

  Page list(const ListQuery& query);
  std::map<std::string, std::int64_t> count_by_phase();
  // These two are not slowed by running jobs. Newest first.
  Strings find_by_idempotency_key(const std::string& key);
  std::optional<std::string> latest_named(const std::string& name);

 private:
  enum class Look { AtNewJobs, AtAllChanges };
  struct Entry;
  using Entries = std::map<std::string, Entry>;

  template <class Query>
  auto fresh(Look look, const Query& query);
  void open();
  void rebuild(const std::string& why);
  void notice_added_and_deleted();
  [[nodiscard]] Entry read(const std::string& id) const;
  void store(const Entries& entries);
  void forget(const std::string& id);
  [[nodiscard]] std::pair<FileStamp, FileStamp> stamp_of_files() const;
  [[nodiscard]] bool was_tampered_with() const;

  Controller& controller_;
  const std::string path_, jobs_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::int64_t generation_ = 0;  // grows with each database that is opened
  bool in_memory_ = false;
  std::pair<FileStamp, FileStamp> as_we_left_it_;

  std::set<std::string> ended_;
  // The others, each with the phase in its row if it has one.
  std::map<std::string, std::optional<Phase>> unsettled_;
  FileStamp listed_;
  // Two changes within one tick of the file system's clock look like one, so `jobs` is listed again
  // until one tick after a change was first seen.
  std::optional<Instant> list_until_;
};

}  // namespace muster
