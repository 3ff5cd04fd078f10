// The part of the Supervisor that follows the steps, and what they cost.
#include <algorithm>
#include <cmath>

#include "worker/leader/resumed_step.h"
#include "worker/leader/supervisor.h"

namespace muster {

void Supervisor::note_steps(const NodeReport& report, Moment time) {
  const auto has_step = [](const Progress& it) { return it.step > 0; };
  const auto has_steps = [](const ProcessSnapshot& it) { return it.steps > 0; };
  const auto first = std::ranges::find_if(report.snapshots, has_steps);
  const bool is_seen = first != report.snapshots.end();
  if (!is_seen && std::ranges::none_of(report.progress, has_step)) return;
  job_has_stepped_ = true;
  const auto& times = is_seen ? first->times : std::nullopt;
  goodput_.saw_step(account(), times ? from_seconds(times->trained_for) : 0s, time.wall);
  if (is_seen && !std::exchange(knows_first_step_, true)) note_resume(*first);

  Attempt& attempt = status_.attempts.back();
  for (const ProcessSnapshot& seen : report.snapshots) {
    if (seen.times) goodput_.saw_pauses(account(), *seen.times, time.wall);
    if (seen.pace) attempt.step_seconds = std::round(seen.pace->step_seconds * 1e6) / 1e6;
    if (seen.times && seen.times->steps > 0) attempt.step_seconds = mean_step(*seen.times);
    if (const auto saved = seen.resume ? seen.resume->saved_step : std::nullopt)
      attempt.saved_step = std::max(attempt.saved_step.value_or(0), first_step() + *saved);
  }
}

std::int64_t Supervisor::first_step() const {
  return status_.attempts.empty() ? 0 : status_.attempts.back().resumed_step.value_or(0);
}

// The steps between the checkpoint and the failure are made again, so they were lost.
void Supervisor::note_resume(const ProcessSnapshot& seen) {
  const Resume resume = seen.resume.value_or(Resume{});
  std::optional<std::int64_t> from = resumed_step(resume, status_.attempts);
  status_.attempts.back().resumed_step = from;
  if (seen.native) from = seen.steps;  // It counts for itself, and has made a few by now.
  const auto before = std::find_if(status_.attempts.rbegin() + 1, status_.attempts.rend(),
                                   [](const Attempt& it) { return it.step_seconds.has_value(); });
  if (before == status_.attempts.rend()) return;
  // It may have resumed in a way of its own, unless there was nothing to resume from.
  if (!from && before->launch == launch_.number && !has_saved_) from = 0;
  const std::int64_t reached = before->step.value_or(status_.step.value_or(0));
  if (!from || reached <= *from) return;
  const double lost = static_cast<double>(reached - *from) * before->step_seconds.value_or(0);
  account().rebook(from_seconds(lost), TimeUse::Training, TimeUse::Lost);
}

void Supervisor::update_profile(const AttemptSnapshot& now, Moment time) {
  if (auto profile = profiler_.look(now, first_step(), time.wall)) {
    profile->attempt = attempt_;
    status_.profile = std::move(profile);
  }
}

}  // namespace muster
