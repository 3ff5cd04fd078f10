#include "worker/leader/notification.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/command_line.h"
#include "common/doc/codec.h"
#include "common/doc/json.h"
#include "common/os/process.h"
#include "jobspec/plan/masking.h"
#include "jobspec/plan/secrets.h"
#include "store/job_directory.h"
#include "store/sealing.h"
#include "worker/devices/check_scripts.h"

namespace muster {
namespace {

constexpr struct {
  const char *name, *text;
} kWebhookScript[] = {
#include "webhook_script.inc"
};

constexpr Duration kLongestSending = 60s;
constexpr std::size_t kLongestComplaint = 300;

// Unlike a pipe, it takes any amount at once.
Fd input_of(std::string_view text) {
  Fd file(memfd_create("notification", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), text)) throw system_error("hold a notification");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

const char* headline_of(const Notification& notification) {
  if (notification.event == NotifyEvent::Restarted) return "was restarted";
  if (notification.event == NotifyEvent::Warning) return "has a warning";
  if (notification.event == NotifyEvent::Succeeded) return "succeeded";
  return notification.job.status->phase == Phase::Failed ? "failed" : "has stalled";
}

// Or a script's "<!channel>" would ring for everyone.
std::string escaped_for_slack(std::string_view text) {
  return replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

void record_sending(const Notification& notification, bool to_webhook, const std::string& failure) {
  const std::string what = formatted("`notify.{}`", to_webhook ? "webhook" : "command");
  const std::string name = name_of(notification.event);
  Event event = Event::normal("Notified", formatted("{} was told: {}.", what, name), wall_clock());
  if (!failure.empty()) {
    event.type = "Warning";
    event.reason = "NotNotified";
    event.message = sentence(formatted("{} failed for {}: {}", what, name, failure));
    print_error("muster: " + event.message + "\n");
  }
  try {
    append_event(notification.events_log, event);
  } catch (const Error&) {
    // The job may have been deleted since.
  }
}

// Returns why it failed, if it did.
std::string run_sender(const Notification& notification, bool to_webhook) {
  const JobSpec& spec = notification.job.spec;
  const JobStatus& status = *notification.job.status;
  unseal_secrets(JobDirectory(status.dir));
  Spawn request{.environment = spec.env,
                .directory = is_folder(spec.working_dir) ? spec.working_dir : "/"};
  request.environment.merge(current_environment());
  request.environment["MUSTER_JOB"] = status.id;
  request.environment["MUSTER_EVENT"] = name_of(notification.event);
  request.command = spec.notify->command;
  if (to_webhook) {
    const std::string python = python_in_path(request.environment);
    if (python.empty()) return "Python sends it, and there is none in PATH";
    request.command = {python, "-I", "-c", kWebhookScript[0].text, spec.webhook_variable()};
  }
  const Value document = to_webhook ? webhook_body(notification) : encode(masked(notification.job));
  const Fd input = input_of(write_json(document, Layout::Indented));
  request.input = input.get();
  const Captured result = capture(request, kLongestSending);
  if (result.status.ok()) return {};
  std::string said(trim(result.errors));
  redactor_for(spec, request.environment).redact(said);
  said = shorten(printable(said.substr(said.rfind('\n') + 1)), kLongestComplaint);
  return said.empty() ? "it " + result.status.describe() : said;
}

}  // namespace

MUSTER_RECORD(Notification, event, job, verdict, events_log);

bool is_about_a_hang(const Verdict& verdict) {
  return verdict.reason == Reason::RankStalled || verdict.reason == Reason::CollectiveMismatch;
}

std::optional<NotifyEvent> event_of_ending(const NotifySpec& notify, const JobStatus& status) {
  using enum NotifyEvent;
  if (status.phase == Phase::Succeeded && notify.wants(Succeeded)) return Succeeded;
  if (status.phase != Phase::Failed) return std::nullopt;
  if (notify.wants(Failed)) return Failed;
  // A hang that is proven ends the job before it is a warning.
  if (notify.wants(Stalled) && status.verdict && is_about_a_hang(*status.verdict)) return Stalled;
  return std::nullopt;
}

Value webhook_body(const Notification& notification) {
  TrainingJob job = notification.job;
  job.status->verdict = notification.verdict;
  JobStatus status = *masked(std::move(job)).status;
  std::string text = formatted("{} {}", status.id, headline_of(notification));
  if (auto& verdict = status.verdict) {
    verdict->evidence.clear();  // The ranks' output is not for a third party.
    text += formatted(" ({}): {}", name_of(verdict->reason), verdict->message);
    if (!verdict->location.empty()) text += "\nAt " + verdict->location;
    if (!verdict->source.empty()) text += ": " + verdict->source;
    if (!verdict->hint.empty()) text += "\n" + verdict->hint;
  } else {
    text += ".";
  }
  Value body = Value::map({{"text", escaped_for_slack(text)},
                           {"event", name_of(notification.event)},
                           {"id", status.id},
                           {"phase", name_of(status.phase)}});
  if (status.verdict) body["verdict"] = encode(*status.verdict);
  return body;
}

void start_sending(const Notification& notification, const std::string& agent_program, bool detach,
                   int alive) {
  const NotifySpec& notify = *notification.job.spec.notify;
  for (const bool to_webhook : {true, false}) {
    if (to_webhook ? !notify.webhook : notify.command.empty()) continue;
    try {
      const Fd input = input_of(to_json(notification));
      Spawn sender{.command = {agent_program, "notify"},
                   .environment = current_environment(),
                   .directory = "/",
                   .input = input.get(),
                   .errors = detach ? -1 : STDERR_FILENO};
      if (to_webhook) sender.command.emplace_back("--webhook");
      if (detach) sender.command.emplace_back("--detach");
      if (alive >= 0) {
        sender.command.insert(sender.command.end(), {"--alive", std::to_string(alive)});
        sender.inherit = {alive};
      }
      const pid_t pid = spawn(sender);
      if (detach) wait_for(pid);
    } catch (const Error& error) {
      record_sending(notification, to_webhook, error.what());
    }
  }
}

void send_notification(const Notification& notification, bool to_webhook) {
  std::string failure;
  try {
    failure = run_sender(notification, to_webhook);
  } catch (const Error& error) {
    failure = error.what();
  }
  record_sending(notification, to_webhook, failure);
}

}  // namespace muster
