#include <gtest/gtest.h>

#include "common/doc/codec.h"
#include "jobspec/api/status.h"

namespace muster {
namespace {

TEST(Status, ItsCountsCannotOverflow) {
  JobStatus status{.id = "job-abcde", .disruptions = 1'000'000'000};
  status.end(Outcome::disruption({.reason = Reason::Preempted, .message = "Preempted."}), {});
  EXPECT_EQ(from_json<JobStatus>(to_json(status)).disruptions, 1'000'000'000);

  for (int JobStatus::*count : {&JobStatus::restarts, &JobStatus::disruptions}) {
    JobStatus huge = status;
    huge.*count = INT32_MAX;
    EXPECT_THROW(from_json<JobStatus>(to_json(huge)), InvalidDocument);
  }
}

}  // namespace
}  // namespace muster
