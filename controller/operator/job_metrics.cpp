#include "controller/operator/job_metrics.h"

#include <algorithm>
#include <array>

#include "common/sequences.h"
#include "controller/server/rest_api.h"

namespace muster {
namespace {

// Reports come about once a second, so a shorter span would be mostly rounding.
constexpr Duration kShortestSpan = 10s;

using Reading = std::optional<double>;

double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

bool is_stalled(const JobStatus& status) {
  return status.time_spent && status.time_spent->current == TimeUse::Stalled;
}

int urgency_of(const MeasuredJob& job) {
  if (is_stalled(job.status)) return 0;
  if (job.status.phase == Phase::Failed) return 1;
  return is_final(job.status.phase) ? 4 : job.status.phase == Phase::Pending ? 3 : 2;
}

struct Gauge {
  const char *name, *help;
  Reading (*read)(const MeasuredJob&);
};

constexpr std::array kGauges{
    Gauge{"muster_job_step", "The lowest step that a rank has reported.",
          [](const MeasuredJob& job) -> Reading { return job.status.step; }},
    Gauge{"muster_job_step_seconds", "The mean time of the latest steps.",
          [](const MeasuredJob& job) {
            return job.status.phase == Phase::Running ? job.step_seconds : Reading();
          }},
    Gauge{"muster_job_stalled", "1 while the job is held up.",
          [](const MeasuredJob& job) -> Reading { return is_stalled(job.status) ? 1 : 0; }},
    Gauge{"muster_job_stalled_seconds", "All the time that it has spent held up.",
          [](const MeasuredJob& job) {
            const auto& account = job.status.time_spent;
            return account ? in_seconds(account->stalled) : Reading();
          }},
    Gauge{"muster_job_useful_ratio", "The share of its time that went into training.",
          [](const MeasuredJob& job) {
            const auto& account = job.status.time_spent;
            return account ? account->useful_share : std::nullopt;
          }},
    Gauge{"muster_job_restarts", "Restarts after a rank's failure.",
          [](const MeasuredJob& job) -> Reading { return job.status.restarts; }},
    Gauge{"muster_job_disruptions", "Launches lost through no fault of the job.",
          [](const MeasuredJob& job) -> Reading { return job.status.disruptions; }}};

std::string head_of_gauge(const char* name, const char* help) {
  return formatted("# HELP {0} {1}\n# TYPE {0} gauge\n", name, help);
}

// Kubernetes allows no character in a name that a label would have to escape. `job` is
// Prometheus' own label.
std::string labels_of_job(const MeasuredJob& job) {
  return formatted(R"(namespace="{}",trainingjob="{}")", job.name_space, job.name);
}

}  // namespace

void StepTimer::saw(const JobStatus& status, Timestamp time) {
  const int attempt = status.attempts.empty() ? 0 : status.attempts.back().number;
  if (std::exchange(attempt_, attempt) != attempt || !step_ || !status.step ||
      *status.step < *step_) {
    seconds_.reset();
  } else if (*status.step == *step_ || time - since_ < kShortestSpan) {
    return;
  } else {
    seconds_ = in_seconds(time - since_) / static_cast<double>(*status.step - *step_);
  }
  step_ = status.step;
  since_ = time;
}

std::string metrics_of_jobs(std::vector<MeasuredJob> jobs, std::size_t most, Timestamp time) {
  std::ranges::stable_sort(jobs, {}, urgency_of);
  const std::size_t all = jobs.size();
  keep_first(jobs, most);
  std::string text = metric("muster_jobs_left_out", "gauge",
                            "Jobs that have no series of their own, for the limit on them.",
                            static_cast<std::int64_t>(all - jobs.size()));
  text += head_of_gauge("muster_job_phase", "1 for the job's phase, with its verdict's reason.");
  for (MeasuredJob& job : jobs) {
    job.status.update_time_spent(time);
    const auto& verdict = job.status.verdict;
    text += formatted("muster_job_phase{{{},phase=\"{}\",reason=\"{}\"}} 1\n", labels_of_job(job),
                      name_of(job.status.phase), verdict ? name_of(verdict->reason) : "");
  }
  for (const Gauge& gauge : kGauges) {
    text += head_of_gauge(gauge.name, gauge.help);
    for (const MeasuredJob& job : jobs) {
      if (const Reading value = gauge.read(job))
        text += formatted("{}{{{}}} {}\n", gauge.name, labels_of_job(job), *value);
    }
  }
  return text;
}

}  // namespace muster
