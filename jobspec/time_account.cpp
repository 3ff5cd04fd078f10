#include "jobspec/time_account.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace muster {
namespace {

void work_out_share(TimeAccount& account) {
  const Duration on_nodes = account.total() - account.queued;
  account.useful_share =
      on_nodes == 0s ? 0 : std::round(1000 * (1.0 * account.training / on_nodes)) / 1000;
}

}  // namespace

const Words& names_of(TimeUse /*unused*/) {
  static const Words names{"queued", "starting", "training", "stalled", "restarting"};
  return names;
}

void TimeAccount::turn_to(std::optional<TimeUse> next, Timestamp time) {
  // Another machine's clock may be behind the last writer's.
  if (time > as_of) {
    if (current) under(*current) += time - as_of;
    if (current || next) as_of = time;
  }
  current = next;
  work_out_share(*this);
}

void TimeAccount::rebook(Duration amount, TimeUse from, TimeUse to) {
  amount = std::clamp<Duration>(amount, 0s, under(from));
  under(from) -= amount;
  under(to) += amount;
  work_out_share(*this);
}

void TimeAccount::open_at(Timestamp submit_time) {
  queued += std::max<Duration>(as_of - submit_time - total(), 0s);
}

Duration& TimeAccount::under(TimeUse use) {
  return *std::array{&queued, &starting, &training, &stalled, &restarting}.at(
      static_cast<std::size_t>(use));
}

Duration TimeAccount::total() const { return queued + starting + training + stalled + restarting; }

Type TimeAccount::describe() {
  using S = TimeAccount;
  return record<S>(
      "TimeAccount", "Where a job's time has gone, from its submission.",
      {field("queued", &S::queued, "Waiting for nodes or GPUs, or suspended."),
       field("starting", &S::starting, "The roll call, `setup`, and the script's way to a step."),
       field("training", &S::training, "Running, and none of the others."),
       field("stalled", &S::stalled, "Standing still for `stallWarning` or longer."),
       field("restarting", &S::restarting, "From a failure to the next attempt's first step."),
       field("usefulShare", &S::useful_share, "`training`, as a share of all but `queued`."),
       field("current", &S::current, "The one that is growing, unless the job has ended."),
       field("asOf", &S::as_of, "The moment up to which the figures count.")});
}

}  // namespace muster
