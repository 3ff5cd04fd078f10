#pragma once

#include "store/job_directory.h"
#include "worker/leader/notification.h"

namespace muster {

// Decides what is news to `notify` in a launch's statuses, and has each piece of it sent once.
class Notifier {
 public:
  Notifier(const LaunchPlan& plan, int launch);

  // What earlier launches have already told.
  void take_as_known(const JobStatus& status);
  void observe(const JobStatus& status);
  // For a leader that knows how the job will end, and may be killed before it has.
  void anticipate(const JobStatus& status, const Outcome& outlook);
  // Gives senders a little time, before what would kill them: a clean-up, or the end of a pod or an
  // allocation. Only a job whose ending is recorded waits longer than a moment.
  void await_senders();

 private:
  void send(NotifyEvent event, const JobStatus& status, const std::optional<Verdict>& verdict);

  const LaunchPlan& plan_;
  const std::optional<NotifySpec>& notify_;
  LaunchDirectory directory_;
  std::vector<Verdict> warnings_;
  int attempt_ = 1;
  int sent_ = 0;
  bool has_told_of_a_stall_ = false, has_ended_ = false;
  std::optional<Pipe> senders_;  // each holds its write end
};

}  // namespace muster
