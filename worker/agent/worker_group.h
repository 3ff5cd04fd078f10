#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "store/job_directory.h"
#include "worker/agent/debuggers.h"
#include "worker/agent/metrics_collector.h"
#include "worker/agent/output_capture.h"
#include "worker/agent/process_monitor.h"
#include "worker/agent/rank_socket.h"
#include "worker/agent/standbys.h"

namespace muster {

// One attempt's processes on this node, from their start until the last descendant is gone.
class WorkerGroup {
 public:
  struct Place {
    LaunchDirectory launch;
    bool rank_zero_reads_input = false;
    std::vector<pid_t> spared = {};  // what `setup` left running, which lasts for the whole launch
    fs::path probe = {};             // empty: none
  };

  // It takes its ranks from `standbys` where it can, and starts new ones for the next attempt.
  WorkerGroup(const JobSpec& spec, const DesiredState& desired, NodeFacts facts, Place place,
              Standbys& standbys, ReportCounter::Values counted_values);
  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;

  static Standbys::Requests requests_for(const JobSpec& spec, const AttemptFacts& attempt,
                                         const NodePlan& plan, const NodeFacts& facts,
                                         const Place& place);

  void watch(Poller& poller);
  void on_exit(pid_t pid, ExitStatus exit);
  // A later call changes only the grace period. The native frames of `stalled` are read first.
  void stop(Duration grace, int signal, const std::vector<int>& stalled = {});
  // A grace period does not pass while all are frozen.
  void postpone_stop(Duration pause) {
    if (stop_) stop_->kill_at += pause;
  }
  // Looks at the processes, and carries a stop further. Returns when to call it again. Pauses up to
  // `woke_at` have been told to postpone_stop.
  Instant advance(bool has_children, Instant woke_at);

  enum class News { None, Progress, Urgent };
  News take_news();
  // Without the job's secrets.
  void describe(NodeReport& report) const;
  [[nodiscard]] const ReportCounter::Values& counted_values() const {
    return metrics_.counted_values();
  }

 private:
  struct Process {
    ProcessReport report;
    std::optional<OutputCapture> output = {};
  };
  struct Stop {
    Instant term_at, kill_at;
    bool after_success = false;
    int signal = SIGTERM;
    std::set<pid_t> groups_told = {};
    bool awaits_frames = false;
  };

  [[nodiscard]] Standbys::Requests own_requests(const AttemptFacts& attempt,
                                                const std::string& agent_socket) const;
  void start(Spawn request, Standbys::Handover& handover, Process& process);
  void plan_standbys(const Strings& command);
  [[nodiscard]] bool is_under_way(const ProcessReport& process);
  void start_standbys();
  void look();
  Instant advance_stop(bool has_children, Instant woke_at);
  void on_progress(const Progress& progress);
  [[nodiscard]] bool shares_output() const;
  bool on_own_output(std::int64_t local_rank, Fd pipe);
  void on_debugger(pid_t pid, Fd channel);
  void note(const std::vector<Progress>& reports);
  [[nodiscard]] std::vector<ProcessInfo> find_living() const;
  void tell_to_stop(const std::vector<ProcessInfo>& living);

  const JobSpec& spec_;
  AttemptFacts attempt_;
  NodeFacts facts_;
  Redactor redactor_;
  NodePlan plan_;
  Place place_;
  Standbys& standbys_;
  std::optional<Instant> standbys_due_by_;  // unset once there is none to start
  std::optional<bool> is_warm_;
  std::string why_cold_;
  ProcessMonitor monitor_;
  Instant look_at_ = now();
  std::vector<pid_t> former_standbys_;
  MetricsCollector metrics_;
  Debuggers debuggers_;
  RankSocket socket_;
  std::vector<Process> processes_;
  std::map<int, Progress> progress_;
  std::optional<Progress> logged_;
  std::optional<Stop> stop_;
  Pacer stop_pacer_{100ms};
  Instant next_look_;
  bool swept_ = false;
  bool has_lost_output_ = false;
  Strings leftovers_, unkillable_;
  News news_ = News::Urgent;
};

}  // namespace muster
