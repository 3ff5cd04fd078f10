#pragma once

#include <optional>
#include <string>

#include "jobspec/status.h"

namespace muster {

// Command lines from the backend. Any may be empty.
struct SchedulerCommands {
  Words ask = {};  // prints STATE|REASON|RESTARTS|PREEMPT_TIME
  Words requeue = {};
  Words cancel = {};
  Words list_down = {};  // prints those of the job's nodes that are down, one to a line
  int restarts = 0;      // how often the scheduler had requeued the job when this launch began

  // Makes them name `task` wherever they name the job `number`.
  void confine_to(const std::string& number, const std::string& task);
};

// What the scheduler says that it is doing to the job.
struct Ruling {
  bool answered = false;
  std::optional<Ending> ending = {};  // none: it lets the job run
  bool requeued = false;
};

// `suspect` is the verdict on a node that has gone quiet, since Slurm does not say why it requeues.
Ruling read_ruling(std::string_view answer, int restarts, const std::optional<Verdict>& suspect);

// Slurm signals the ranks before their leader, so how they end proves nothing until it is asked.
class Scheduler {
 public:
  explicit Scheduler(SchedulerCommands commands) : commands_(std::move(commands)) {}

  [[nodiscard]] bool can_requeue() const { return !commands_.requeue.empty(); }
  [[nodiscard]] Ruling ask(const std::optional<Verdict>& suspect) const;
  [[nodiscard]] Words hosts_down() const;
  // Returns why it was refused, if it was.
  [[nodiscard]] std::optional<std::string> requeue() const;
  // So that the scheduler's record, too, says cancelled.
  void cancel() const;

 private:
  SchedulerCommands commands_;
};

}  // namespace muster
