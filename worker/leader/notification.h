// Each notification is sent by a `muster-agent notify` of its own, so that nothing waits for it.
#pragma once

#include "common/os/fd.h"
#include "jobspec/api/job.h"

namespace muster {

struct Notification {
  NotifyEvent event = NotifyEvent::Failed;
  TrainingJob job;  // with its status
  std::optional<Verdict> verdict = {};
  std::string events_log = {};  // is told whether it was sent

  static Type describe();
};

// The event under which `notify` asks to hear of how a job has ended, if it does.
std::optional<NotifyEvent> event_of_ending(const NotifySpec& notify, const JobStatus& status);
bool is_about_a_hang(const Verdict& verdict);

// In Slack's form, with the verdict beside it for other receivers.
Value webhook_body(const Notification& notification);

// Starts a sender for the webhook and one for the command. Each holds `alive`, if given, until it
// is done. With `detach` they are not our children. A failure goes to the events' log.
void start_sending(const Notification& notification, const std::string& agent_program, bool detach,
                   int alive = -1);

// What a sender does.
void send_notification(const Notification& notification, bool to_webhook);

}  // namespace muster
