#include "jobspec/api/notify.h"

#include <algorithm>

namespace muster {

Type Webhook::describe() {
  return record<Webhook>(
      "Webhook", "An address that takes a POST of JSON, in the form of Slack's incoming webhooks.",
      {field("urlEnv", &Webhook::url_env,
             "The name of the variable that holds the URL. It is added to `passEnv`.")
           .required()});
}

bool NotifySpec::wants(NotifyEvent event) const {
  if (events.empty()) return event == NotifyEvent::Failed || event == NotifyEvent::Stalled;
  return std::ranges::count(events, event) > 0;
}

Type NotifySpec::describe() {
  using S = NotifySpec;
  return record<S>(
      "Notify", "Whom to tell, and of what. It needs `command`, `webhook` or both.",
      {field("command", &S::command,
             "A program and its arguments, run on the job's first node with no shell. Its input is "
             "the job's document, and MUSTER_EVENT names the event."),
       field("webhook", &S::webhook, "Gets the verdict."),
       field("events", &S::events, "By default, `Failed` and `Stalled`.")});
}

}  // namespace muster
