// The layout of a job's directory, which is the truth about the job. A leader writes only within
// its own launch, and a controller only outside the launches.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "jobspec/api/records.h"

namespace muster {

// How often a leader on a cluster touches its heartbeat.
constexpr Duration kHeartbeat = 2s;

class LaunchDirectory {
 public:
  explicit LaunchDirectory(fs::path path) : path_(std::move(path)) {}

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path report() const { return path_ / "status.json"; }
  [[nodiscard]] fs::path events() const { return path_ / "events.jsonl"; }
  // What muster's own processes print.
  [[nodiscard]] fs::path own_log() const { return path_ / "muster.log"; }
  // Locked while any process of a local launch lives.
  [[nodiscard]] fs::path alive() const { return path_ / "alive"; }
  // On a cluster: the leader's sign of life, where it listens, and an agent's last word to it.
  [[nodiscard]] fs::path heartbeat() const { return path_ / "heartbeat"; }
  [[nodiscard]] fs::path leader_address() const { return path_ / "leader.json"; }
  [[nodiscard]] fs::path node_note(int node) const;
  [[nodiscard]] std::vector<int> nodes_with_notes() const;

  // Exists if `notify` was told how the job ends before the leader could record that.
  [[nodiscard]] fs::path notified() const { return path_ / "notified"; }

  // Room on the disk, which is given up for the status if the disk fills.
  [[nodiscard]] fs::path reserve() const { return path_ / "reserve"; }

  // The code of the probe, for all nodes that do not keep their own.
  [[nodiscard]] fs::path probe() const { return path_ / "probe-0"; }

  [[nodiscard]] fs::path setup_log(int node) const;
  [[nodiscard]] fs::path rank_log(int attempt, int rank) const;
  [[nodiscard]] fs::path metric_log(int attempt, int node = 0) const;
  [[nodiscard]] std::vector<int> nodes_with_setup_logs() const;
  [[nodiscard]] std::vector<int> attempts() const;
  [[nodiscard]] std::vector<int> ranks_with_logs(int attempt) const;

 private:
  fs::path path_;
};

class JobDirectory {
 public:
  explicit JobDirectory(fs::path path) : path_(std::move(path)) {}

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path record() const { return path_ / "job.json"; }
  [[nodiscard]] fs::path token() const { return path_ / "token"; }
  // What the backend rendered, and its handle for it.
  [[nodiscard]] fs::path submitted() const { return path_ / "submitted"; }
  [[nodiscard]] fs::path handle() const { return path_ / "receipt.json"; }
  // Locked while the job is being handed to its backend.
  [[nodiscard]] fs::path submitting() const { return path_ / "submitting"; }
  [[nodiscard]] fs::path cancel_request() const { return path_ / "cancel.json"; }
  // The newest report that came over REST.
  [[nodiscard]] fs::path received_report() const { return path_ / "received.json"; }
  // An ending that no leader recorded.
  [[nodiscard]] fs::path outcome() const { return path_ / "ending.json"; }
  [[nodiscard]] fs::path events() const { return path_ / "events.jsonl"; }
  // Locked while the job's directory on its host is copied here. It stays once there is one.
  [[nodiscard]] fs::path mirror_lock() const { return path_ / "mirroring"; }

  [[nodiscard]] std::string checkpoint_dir(const JobSpec& spec) const;
  [[nodiscard]] LaunchDirectory launch(int number) const;
  [[nodiscard]] std::vector<int> launches() const;
  // From the newest launch that wrote one.
  [[nodiscard]] std::optional<LaunchReport> newest_report() const;

  // Makes the directory, with its record, token and first event, all at once or not at all.
  // Returns the lock on `submitting`, or nothing if the directory exists.
  [[nodiscard]] Fd create(const JobRecord& job, const std::optional<JobHandle>& handle = {}) const;

 private:
  fs::path path_;
};

// When the job's leader last showed that it lives.
std::optional<Timestamp> last_heartbeat(const JobDirectory& directory);
bool is_recent(const std::optional<Timestamp>& heartbeat);

std::string read_token(const fs::path& path);
void append_event(const fs::path& log, const Event& event);

// The last lines of a log, as "Last output of <whose>". Empty if there are none.
std::vector<Evidence> log_evidence(const std::string& whose, const fs::path& log);

}  // namespace muster
