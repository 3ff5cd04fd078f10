// The agent's half of the checks. It runs one at a time, as a child with a deadline.
#pragma once

#include "common/os/network.h"
#include "worker/agent/machine_check.h"
#include "worker/protocol/messages.h"

namespace muster {

class NodeChecker {
 public:
  // Starts the first check. `job` and `facts` must outlive it, and `node` is ready but for this.
  NodeChecker(const Briefing& job, int number, const NodeFacts& facts, const NodeReport& node,
              std::optional<Verdict> without_folder);

  // Whether the job has other machines to compare this one with.
  static bool has_other_machines(const JobSpec& spec, const NodeReport& node);

  void apply(const DesiredState& desired);
  void watch(Poller& poller);
  void on_exit(pid_t pid, ExitStatus exit);
  // Returns whether a check has ended since the last call.
  bool take_news();
  [[nodiscard]] Instant deadline() const { return running_ ? running_->deadline : Instant::max(); }
  [[nodiscard]] const CheckReport& report() const { return report_; }
  // Those that have not ended, even if they were killed. They are no rank's leftovers.
  [[nodiscard]] const std::vector<pid_t>& pids() const { return pids_; }

 private:
  struct Running {
    CheckOrder order;
    Instant deadline;
    pid_t pid = 0;
    Fd output = {};
    std::string text = {};
  };

  [[nodiscard]] Spawn as_a_rank(const std::string& interface) const;
  [[nodiscard]] Strings command_for(const CheckOrder& order, const Environment& environment) const;
  void start(const CheckOrder& order, const std::string& interface);
  void drop();
  void read_output();
  // With no `exit`, its time is up.
  void finish(std::optional<ExitStatus> exit);
  void note_machine(const std::string& answer, bool is_late);

  const Briefing& job_;
  int number_;
  const NodeFacts& facts_;
  Strings gpus_;
  ReservedPort port_, pair_port_;
  CheckReport report_;
  std::optional<Running> running_;
  std::vector<pid_t> pids_;
  int round_ = 0;
  bool has_news_ = false;
};

}  // namespace muster
