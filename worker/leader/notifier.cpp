#include "worker/leader/notifier.h"

#include "common/os/background.h"
#include "common/os/process.h"
#include "worker/leader/warnings.h"

namespace muster {
namespace {

// A job that restarts all night does not fill a channel. Its ending is told even so.
constexpr int kMostNotifications = 20;
// Here senders outlive the leader. On a cluster they go with its pod or its allocation.
constexpr Duration kWaitForSenders = 2s, kLastWaitOnACluster = 15s;

}  // namespace

Notifier::Notifier(const LaunchPlan& plan, int launch)
    : plan_(plan),
      notify_(plan.job.spec.notify),
      directory_(JobDirectory(plan.dir).launch(launch)) {}

void Notifier::take_as_known(const JobStatus& status) {
  warnings_ = status.warnings;
  if (!status.attempts.empty()) attempt_ = status.attempts.back().number;
}

void Notifier::observe(const JobStatus& status) {
  using enum NotifyEvent;
  if (!notify_ || has_ended_) return;
  const auto& attempts = status.attempts;
  if (attempts.size() > 1 && attempts.back().number > attempt_) {
    attempt_ = attempts.back().number;
    if (notify_->wants(Restarted)) send(Restarted, status, attempts[attempts.size() - 2].verdict);
  }
  for (const Verdict& warning : status.warnings) {
    if (!add_warning(warnings_, warning)) continue;
    const bool is_stall = is_about_a_hang(warning) && notify_->wants(Stalled);
    has_told_of_a_stall_ |= is_stall;
    if (is_stall || notify_->wants(Warning)) send(is_stall ? Stalled : Warning, status, warning);
  }
  has_ended_ = is_final(status.phase);
  const auto ending = event_of_ending(*notify_, status);
  if (ending && !(ending == Stalled && has_told_of_a_stall_)) send(*ending, status, status.verdict);
}

void Notifier::anticipate(const JobStatus& status, const Outcome& outlook) {
  if (!notify_ || has_ended_ || !is_final(outlook.phase)) return;
  JobStatus ended = status;
  ended.end(outlook, wall_clock());
  observe(ended);
  disk_queue().post([mark = directory_.notified()] { touch(mark); });
}

void Notifier::send(NotifyEvent event, const JobStatus& status,
                    const std::optional<Verdict>& verdict) {
  if (++sent_ > kMostNotifications && !has_ended_) return;
  Notification notification{event, plan_.job, verdict, directory_.events()};
  notification.job.status = status;
  if (!senders_) senders_ = make_pipe();
  start_sending(notification, own_program_path(), false, senders_->write.get());
}

void Notifier::await_senders() {
  if (!senders_) return;
  senders_->write.close();
  const Capabilities& backend = plan_.job.spec.backend.capabilities();
  const bool is_last_chance = has_ended_ && (backend.has_allocations || backend.uses_images);
  const Instant deadline = now() + (is_last_chance ? kLastWaitOnACluster : kWaitForSenders);
  for (std::string nothing;
       now() < deadline && read_some(senders_->read.get(), nothing) != ReadResult::Closed;) {
    Poller poller;
    poller.watch(senders_->read.get(), [] {});
    poller.wait_until(deadline);
  }
  senders_.reset();
}

}  // namespace muster
