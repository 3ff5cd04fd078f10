#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "controller/controller.h"

namespace muster {

class Database;

struct JobQuery {
  std::optional<std::string> name = {};
  std::optional<Phase> phase = {};
  std::optional<BackendKind> backend = {};
  Labels labels = {};
  int limit = 100;
  std::string after = {};  // a page's `next`
};

struct JobPage {
  Words documents;   // in JSON, newest first
  std::string next;  // empty on the last page
};

// An SQLite copy of the job directories, for queries. It is never the truth: each query first
// catches up with the directories, and a file that is damaged or of another format is rebuilt.
class JobIndex {
 public:
  explicit JobIndex(Controller& controller);
  ~JobIndex();

  JobPage list(const JobQuery& query);
  std::map<std::string, std::int64_t> count_by_phase();
  std::optional<std::string> find_by_idempotency_key(const std::string& key);

 private:
  template <class Query>
  auto fresh(const Query& query);
  void open();
  void rebuild();
  void catch_up();
  void update(const std::string& id);
  void forget(const std::string& id);

  Controller& controller_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::map<std::string, bool> has_ended_;  // for every job known
  std::optional<fs::file_time_type> listed_at_;
};

}  // namespace muster
