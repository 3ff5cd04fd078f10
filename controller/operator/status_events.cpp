#include "controller/operator/status_events.h"

#include <algorithm>

#include "common/crypto.h"

namespace muster {
namespace {

constexpr std::size_t kLongestMessage = 1000;

Event event_of_verdict(const Verdict& verdict, Timestamp time) {
  Event event = Event::warning(verdict, time);
  if (!verdict.location.empty())
    event.message += formatted(" At {}: {}", verdict.location, verdict.source);
  return event;
}

}  // namespace

std::vector<Event> events_between(const JobResource& before, const JobStatus& after,
                                  Timestamp time) {
  const JobStatus& known = before.status();
  std::vector<Event> events;
  for (const Attempt& attempt : after.attempts) {
    const auto was_judged = [&](const Attempt& old) {
      return old.number == attempt.number && old.verdict;
    };
    if (attempt.verdict && std::none_of(known.attempts.begin(), known.attempts.end(), was_judged)) {
      events.push_back(event_of_verdict(*attempt.verdict, time));
    }
  }
  for (std::size_t i = known.warnings.size(); i < after.warnings.size(); ++i) {
    events.push_back(event_of_verdict(after.warnings[i], time));
  }
  if (after.verdict && !known.verdict) {
    events.push_back(event_of_verdict(*after.verdict, time));
  } else if (after.phase != known.phase) {
    events.push_back(Event::of_phase(after, time));
  }
  return events;
}

Value render_event(const JobResource& job, const Event& event) {
  const std::string time = format_timestamp(event.time);
  // Events' own times are in whole seconds, so the name keeps their order.
  const std::string name = formatted("{}.{:x}{}", job.status().id,
                                     wall_clock().time_since_epoch().count(), random_name(4));
  return Value::map({{"metadata", Value::map({{"name", name}})},
                     {"involvedObject", Value::map({{"apiVersion", name_of(job.job.api_version)},
                                                    {"kind", name_of(job.job.kind)},
                                                    {"namespace", job.name_space},
                                                    {"name", job.name},
                                                    {"uid", job.uid}})},
                     {"type", event.type},
                     {"reason", event.reason},
                     {"message", shorten(event.message, kLongestMessage)},
                     {"source", Value::map({{"component", "muster"}})},
                     {"firstTimestamp", time},
                     {"lastTimestamp", time},
                     {"count", 1}});
}

}  // namespace muster
