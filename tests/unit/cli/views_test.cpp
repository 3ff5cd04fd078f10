#include "cli/output/views.h"

#include <gtest/gtest.h>

namespace muster {
namespace {

const Timestamp kNow(1h + 192s);

JobStatus running() {
  return {
      .id = "net-k3f9a",
      .dir = "/jobs/net-k3f9a",
      .phase = Phase::Running,
      .message = "Running 2 ranks.",
      .submit_time = Timestamp(59min),
      .start_time = Timestamp(1h),
      .step = 1200,
      .metrics = {{"loss", 0.312345}, {"rate", 45678.9}},
      .ranks = {{.rank = 0, .node = "a", .pid = 7, .phase = RankPhase::Running, .gpus = {"4", "5"}},
                {.rank = 1, .node = "b"}}};
}

TEST(Views, ShowARunningJob) {
  const TrainingJob job{.spec = {.nodes = 2}, .status = running()};
  EXPECT_EQ(job_table({job}, kNow),
            "ID         PHASE    BACKEND  RANKS  STEP  TIME   AGE    MESSAGE\n"
            "net-k3f9a  Running  local    2      1200  3m12s  4m12s  Running 2 ranks.\n");
  EXPECT_EQ(job_details(job, kNow), R"(id:         net-k3f9a
phase:      Running
message:    Running 2 ranks.
backend:    local
time:       3m12s
progress:   step 1200  loss=0.3123  rate=45679
directory:  /jobs/net-k3f9a

RANK  NODE  PID  PHASE    STEP  GPUS
0     a     7    Running  -     4,5
1     b     -    Pending  -     -
)");
}

TEST(Views, TheProgressLineIsOneLine) {
  EXPECT_EQ(progress_line(running(), kNow),
            "Running 2 ranks  3m12s  step 1200  loss=0.3123  rate=45679");
  EXPECT_EQ(progress_line({.message = "Waiting\x1b[2J.\n"}, kNow), "Pending: Waiting.");
  EXPECT_EQ(progress_line({.phase = Phase::Running, .start_time = kNow + 5s, .ranks = {{}}}, kNow),
            "Running 1 rank  0s");
}

TEST(Views, AFailureIsExplainedVerdictFirst) {
  JobStatus status = running();
  status.ranks[1] = {.rank = 1, .phase = RankPhase::Failed, .exit_code = 1};
  status.attempts = {{.number = 1, .verdict = Verdict{.message = "Rank 0 died."}}, {.number = 2}};
  status.warnings = {{.reason = Reason::Leftovers, .message = "sleep was left."}};
  status.end(
      Outcome::failure({.reason = Reason::RankFailed,
                        .location = "train.py:42 in save",
                        .source = "dist.barrier()",
                        .message = "Rank 1 failed.",
                        .hint = "Look.",
                        .evidence = {{.title = "Last output", .lines = {"\x1b[31mboom\a"}}}}),
      kNow);
  EXPECT_EQ(explanation(status, kNow + 1h), R"(net-k3f9a failed after 3m12s: RankFailed
  Rank 1 failed.
  at train.py:42 in save
    dist.barrier()
  hint: Look.

  Last output:
  | boom

  step 1200  loss=0.3123  rate=45679
  ranks: 1 Failed (exit 1); 0 Stopped
  attempt 1: Rank 0 died.
  logs: muster logs net-k3f9a
warning (Leftovers): sleep was left.
)");
}

TEST(Views, EveryPhaseIsExplained) {
  const struct {
    Phase phase;
    const char* want;
  } cases[] = {{Phase::Pending, "a is Pending\n  Why.\n"},
               {Phase::Succeeded, "a succeeded\n"},
               {Phase::Failed, "a failed\n  Why.\n"},
               {Phase::Cancelled, "a was cancelled\n  Why.\n"}};
  for (const auto& c : cases) {
    EXPECT_EQ(explanation({.id = "a", .phase = c.phase, .message = "Why."}, kNow), c.want);
  }
}

TEST(Views, ManyRanksAreSummedUp) {
  JobStatus status;
  for (int rank = 0; rank < 64; ++rank)
    status.ranks.push_back({.rank = rank, .phase = RankPhase::Stopped});
  status.ranks[9] = {.rank = 9, .phase = RankPhase::Failed, .signal = "SIGKILL"};
  EXPECT_TRUE(job_details({.status = status}, kNow)
                  .ends_with("\nranks: 9 Failed (SIGKILL); 0-8, 10-63 Stopped\n"));
}

}  // namespace
}  // namespace muster
