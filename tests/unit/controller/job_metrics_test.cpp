#include "controller/operator/job_metrics.h"

#include <gmock/gmock.h>

namespace muster {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(StepTimer, TimesStepsWithinOneAttempt) {
  StepTimer timer;
  const auto saw = [&](int attempt, int step, Duration time) {
    JobStatus status;
    status.step = step;
    status.attempts = {{.number = attempt, .start_time = {}}};
    timer.saw(status, Timestamp() + time);
    return timer.seconds();
  };
  EXPECT_EQ(saw(1, 10, 60s), std::nullopt);
  EXPECT_EQ(saw(1, 12, 61s), std::nullopt);
  EXPECT_EQ(saw(1, 50, 70s), 0.25);
  EXPECT_EQ(saw(1, 50, 99s), 0.25);
  EXPECT_EQ(saw(2, 60, 120s), std::nullopt);
  EXPECT_EQ(saw(2, 61, 150s), 30);
}

TEST(MetricsOfJobs, KeepsThoseInTroubleWithinTheLimit) {
  std::vector<MeasuredJob> jobs(3);
  for (auto& job : jobs) job.name_space = "team";
  jobs[0].name = "waits";
  jobs[1].name = "failed";
  jobs[1].status.end(Outcome::failure({.reason = Reason::OutOfMemory}), {});
  jobs[2].name = "hangs";
  jobs[2].status.phase = Phase::Running;
  jobs[2].status.time_spent = {.training = 30s, .useful_share = 1, .current = TimeUse::Stalled};
  const std::string text = metrics_of_jobs(jobs, 2, Timestamp() + 90s);
  for (const char* line : {"\nmuster_jobs_left_out 1\n",
                           R"(trainingjob="failed",phase="Failed",reason="OutOfMemory"} 1)",
                           R"(muster_job_stalled{namespace="team",trainingjob="hangs"} 1)",
                           R"(muster_job_useful_ratio{namespace="team",trainingjob="hangs"} 0.25)"})
    EXPECT_THAT(text, HasSubstr(line));
  EXPECT_THAT(text, Not(HasSubstr("waits")));
  EXPECT_THAT(text, Not(HasSubstr("muster_job_step{")));
}

}  // namespace
}  // namespace muster
