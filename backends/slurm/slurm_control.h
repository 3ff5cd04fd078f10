#pragma once

#include <optional>
#include <string>

#include "jobspec/api/status.h"

namespace muster {

// Command lines from the backend. Any may be empty.
struct SlurmCommands {
  Strings ask = {};  // prints STATE|REASON|RESTARTS|PREEMPT_TIME|TIME_LIMIT|TIME_LEFT
  Strings requeue = {};
  Strings cancel = {};
  Strings list_down = {};  // prints those of the job's nodes that are down, one to a line
  int restarts = 0;        // how often the scheduler had requeued the job when this launch began
  std::string job = {};    // as a batch job is named in commands

  // Makes them name `task` wherever they name the job `number`.
  void confine_to(const std::string& number, const std::string& task);
};

// What the scheduler says that it is doing to the job.
struct SlurmJobState {
  bool answered = false;
  std::optional<Outcome> outcome = {};  // none: it lets the job run
  bool requeued = false;
};

// `suspect` is the verdict on a node that has gone quiet, since Slurm does not say why it requeues.
SlurmJobState read_job_state(std::string_view answer, int restarts,
                             const std::optional<Verdict>& suspect);

struct SlurmTime {
  std::optional<Duration> limit = {};  // none: unlimited
  Duration left = 0s;
};

// From the same answer. Nothing if it does not say.
std::optional<SlurmTime> read_job_time(std::string_view answer);

// Slurm signals the ranks before their leader, so how they end proves nothing until it is asked.
class SlurmControl {
 public:
  explicit SlurmControl(SlurmCommands commands) : commands_(std::move(commands)) {}

  [[nodiscard]] const SlurmCommands& commands() const { return commands_; }
  [[nodiscard]] bool can_requeue() const { return !commands_.requeue.empty(); }
  [[nodiscard]] SlurmJobState ask(const std::optional<Verdict>& suspect) const;
  [[nodiscard]] std::optional<SlurmTime> ask_time() const;
  [[nodiscard]] Strings hosts_down() const;
  // Returns why it was refused, if it was.
  [[nodiscard]] std::optional<std::string> requeue() const;
  // As for --exclude. The second works only once the job has been requeued.
  [[nodiscard]] std::string excluded_hosts() const;
  void exclude_hosts(const std::string& list) const;
  // Whether Slurm has taken `host` from a job that it lets run on.
  [[nodiscard]] bool runs_without(const std::string& host) const;
  // So that the scheduler's record, too, says cancelled.
  void cancel() const;

 private:
  SlurmCommands commands_;
};

}  // namespace muster
