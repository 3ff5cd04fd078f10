// What is no proof, what the GPU's side adds, and what the watchdog's abort means.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "made_up_job.h"

namespace muster {
namespace {

using namespace made_up;
using testing::HasSubstr;
using testing::Not;

void may_catch(Job& job, const std::vector<int>& ranks) {
  for (const int rank : ranks) job[rank].way_out = WayOut{WayOutKind::Handler, line(22)};
}

RankCall queued(RankCall call) {
  call.queued = true;
  return call;
}

void hang_kernel_of_2(Job& job) {
  job.enqueue(2, {queued(called("all_reduce", 8))});
  job.enqueue_but(2, {called("all_reduce", 8), queued(kGradients)});
}

void is_leaving(Job& job, const std::vector<int>& ranks) {
  for (const int rank : ranks) {
    job[rank].join->state = JoinState::Left;
    job[rank].join->leaving = true;
  }
}

void form_two_worlds(Job& job) {
  for (int rank = 0; rank < 4; ++rank)
    job[rank].join = Join{rank % 2, 2, JoinState::Joined, "a", 4200 + rank / 2};
}

TEST(Proof, NeedsARankWithNoWayOut) {
  check({{"all may catch the mismatch",
          [](Job& job) {
            one_goes_astray(job, called("barrier")), may_catch(job, {0, 1, 2, 3});
          },
          "nothing", "times out CollectiveMismatch [2] train.py:20"},
         {"one cannot",
          [](Job& job) {
            one_goes_astray(job, called("barrier")), may_catch(job, {0, 1, 2});
          },
          "ends CollectiveMismatch [2] train.py:20"},
         {"one rank of a circle may catch",
          [](Job& job) { cross(job, "gloo", Blocked), may_catch(job, {1}); }, "nothing",
          "times out CollectiveMismatch [0-1] train.py:20"},
         {"the survivors may catch",
          [](Job& job) {
            job.enqueue_but(1, {kGradients}), job.leave(1), may_catch(job, {0, 2, 3});
          },
          "nothing", "times out RankLeft [1] train.py:50"},
         {"an uncaught error fails the job, whatever its peers catch",
          [](Job& job) {
            job.enqueue_but(1, {kGradients}), may_catch(job, {0, 2, 3});
            job[1].raised = Raised{"OSError: x", {{line(15)}}, true};
          },
          "nothing", "ends RankFailed [1] train.py:15"},
         {"a suspicion in one group hides no proof in another",
          [](Job& job) {
            job.add_group("a", {0, 1}, "gloo"), job.add_group("b", {2, 3}, "gloo");
            for (int rank = 0; rank < 4; ++rank)
              job.enqueue(rank, {called(rank % 2 == 0 ? "barrier" : "all_gather", {}, Blocked)}, 1);
            may_catch(job, {0, 1});
          },
          "ends CollectiveMismatch [2-3] train.py:20"},
         {"different calls that nobody waits for",
          [](Job& job) {
            one_goes_astray(job, called("barrier", {}, Pending), called("all_gather", 8, Pending));
            for (int rank = 0; rank < 4; ++rank) job[rank].channels[0].calls.edit().resize(1);
          },
          "nothing", "warns RankStalled [0-3] train.py:30"},
         {"a broadcast may not need the rank that has gone",
          [](Job& job) { job.enqueue(0, {called("broadcast", 8)}), job.leave(1); }, "nothing"},
         {"numbers that cannot be compared",
          [](Job& job) {
            one_goes_astray(job, called("barrier")), job[2].channels[0].counted = false;
          },
          "nothing"}});
}

TEST(Proof, ASuspicionIsAStallThatSaysWhyTheJobRunsOn) {
  Job job;
  one_goes_astray(job, called("barrier"));
  may_catch(job, {0, 1, 2, 3});
  ASSERT_EQ(job.after(11s), "warns RankStalled [2] train.py:20");
  EXPECT_THAT(job.found.passing[0].message, HasSubstr("may catch the error (train.py:22)."));
}

TEST(Proof, OnHangWarnEndsNothing) {
  Job proven, stalled;
  one_goes_astray(proven, called("barrier"));
  stalled.enqueue_but(3, {kGradients});
  for (Job* job : {&proven, &stalled}) job->spec.failure_policy.on_hang = HangAction::Warn;
  EXPECT_EQ(proven.after(3s), "warns CollectiveMismatch [2] train.py:20");
  EXPECT_EQ(proven.after(40min), "warns CollectiveMismatch [2] train.py:20");
  EXPECT_EQ(stalled.after(40min), "warns RankStalled [3] train.py:10");
}

TEST(GpuSide, TheRankWhoseGpuHasNotComeIsTheCulprit) {
  Job job;
  hang_kernel_of_2(job);
  ASSERT_EQ(job.after(11s), "warns RankStalled [2] train.py:20");
  EXPECT_EQ(job.found.passing[0].message,
            "Rank 2 is held up by a kernel on GPU 2, while ranks 0-1, 3 wait in all_reduce "
            "(train.py:20) for it.");
}

TEST(GpuSide, HostsThatBlockWithTheGilHeld) {
  const auto silence = [](Job& job, const std::vector<int>& ranks) {
    for (const int rank : ranks) {
      job[rank].silent = true;
      job[rank].channels[0].calls = {};
      job[rank].channels[0].entered = 200 + rank;
    }
  };
  check({{"the victims of a stuck host",
          [&](Job& job) {
            silence(job, {0, 1, 3});
          },
          "nothing", "times out RankStalled [2] train.py:10"},
         {"the victims of a hung kernel",
          [&](Job& job) {
            hang_kernel_of_2(job), silence(job, {0, 1, 3});
          },
          "nothing", "times out RankStalled [2] train.py:20"},
         {"the culprit alone", [&](Job& job) { hang_kernel_of_2(job), silence(job, {2}); },
          "nothing", "times out RankStalled [2] train.py:30"},
         {"the culprit and a victim",
          [&](Job& job) {
            hang_kernel_of_2(job), silence(job, {1, 2});
          },
          "nothing", "times out RankStalled [] train.py:20"}});
}

TEST(GpuSide, RanksThatAreStuckInDestroy) {
  check({{"all of them",
          [](Job& job) {
            is_leaving(job, {0, 1, 2, 3});
          },
          "nothing", "times out RankStalled [0-3] train.py:10"},
         {"while another still works",
          [](Job& job) {
            is_leaving(job, {0, 1, 2});
          },
          "nothing", "warns RankStalled [0-2] train.py:10"},
         {"all of them, in two worlds",
          [](Job& job) {
            form_two_worlds(job), is_leaving(job, {0, 1, 2, 3});
          },
          "nothing", "times out RankStalled [0-3] train.py:10"},
         {"one of two worlds, while the other still works",
          [](Job& job) {
            form_two_worlds(job), is_leaving(job, {0, 1});
            job[2].activity = job[3].activity = Activity::Computing;
          },
          "nothing", "warns RankStalled [0-1] train.py:10"},
         {"helpers, whose parents may be at work",
          [](Job& job) {
            form_two_worlds(job), is_leaving(job, {0, 1, 2, 3});
            for (int rank = 0; rank < 4; ++rank) job[rank].primary = false;
          },
          "nothing", "warns RankStalled [0-3] train.py:10"}});
}

TEST(GpuSide, OnlyMembersOfItsWorldAreLateForADestroy) {
  Job job;
  is_leaving(job, {0, 1, 2});
  ASSERT_EQ(job.after(11s), "warns RankStalled [0-2] train.py:10");
  EXPECT_THAT(job.found.passing[0].message, HasSubstr("which rank 3 has not called"));

  Job apart;
  apart[1].join = Join{0, 1, JoinState::Joined, "a", 4200};
  is_leaving(apart, {1});
  ASSERT_EQ(apart.after(11s), "warns RankStalled [1] train.py:10");
  EXPECT_THAT(apart.found.passing[0].message, HasSubstr("destroy_process_group"));
  EXPECT_THAT(apart.found.passing[0].message, Not(HasSubstr("not called")));
}

TEST(Unobserved, NoHintLeansOnWhatIsMissing) {
  for (const bool is_unobserved : {false, true}) {
    Job job;
    job.enqueue_but(-1, {kGradients});
    if (is_unobserved) job[1].unobserved = "no recorder";
    ASSERT_EQ(job.after(11s), "warns RankStalled [] train.py:30");
    EXPECT_EQ(contains(job.found.passing[0].hint, "All have made the call"), !is_unobserved);
    EXPECT_FALSE(contains(job.found.passing[0].hint, "network"));
    EXPECT_EQ(job.found.lasting.size(), is_unobserved ? 1U : 0U);
  }
}

const Strings kOldWatchdog{"terminate called after throwing an instance of 'c10::DistBackendError'",
                           "  what():  [Rank 0] Watchdog caught collective operation timeout",
                           "Exception raised from run at ProcessGroupNCCL.cpp:2063",
                           "frame #0",
                           "frame #1",
                           "frame #2"};
const Strings kNewWatchdog{
    "[rank0]:[E1231 ProcessGroupNCCL.cpp:720] [TC][rank=0][name=0] Aborting process on rank 0 due "
    "to timeout - timeout watchdog detected operation timeout",
    "[rank0]:[E1231 ProcessGroupNCCL.cpp:725] [TC][rank=0][name=0] Waiting 500ms for health check"};

TEST(Abort, TheWatchdogsIsTheStallThatItWas) {
  for (const auto& [output, quote] : {std::pair(kOldWatchdog, "\"Watchdog caught collective"),
                                      std::pair(kNewWatchdog, "\"Aborting process on rank 0")}) {
    Job job;
    job.enqueue_but(3, {kGradients});
    ASSERT_EQ(job.after(11s), "warns RankStalled [3] train.py:10");
    const ProcessReport victim{.signal = SIGABRT, .last_output = output};
    const Verdict seen = verdict_on_failure(job, victim, job.found.passing[0]);
    EXPECT_EQ(Job::brief(seen), "RankStalled [3] train.py:10");
    EXPECT_THAT(seen.message, HasSubstr("watchdog then ended rank 0"));
    EXPECT_THAT(seen.message, HasSubstr(quote));
    const Verdict unseen = verdict_on_failure(job, victim);
    EXPECT_EQ(Job::brief(unseen), "RankStalled [] ");
    EXPECT_THAT(unseen.hint, Not(HasSubstr("Native")));
  }
}

TEST(Abort, AThreadThatOutlivesPythonIsToldFromOtherAborts) {
  const auto hint = [](ScriptStage stage, const char* last_words) {
    Job job;
    job[0].stage = stage;
    return verdict_on_failure(job, {.signal = SIGABRT, .last_output = {last_words}}).hint;
  };
  const char* terminated = "terminate called without an active exception";
  EXPECT_THAT(hint(ScriptStage::Finished, terminated), HasSubstr("destroy_process_group()"));
  EXPECT_THAT(hint(ScriptStage::Running, terminated), HasSubstr("gdb"));
  EXPECT_THAT(hint(ScriptStage::Finished, "free(): invalid pointer"), HasSubstr("gdb"));
}

TEST(Abort, ItsLastWordsAreQuoted) {
  const std::pair<Strings, const char*> rows[] = {
      {{"epoch 1", "free(): invalid pointer"}, "free(): invalid pointer"},
      {{"terminate called", "  what():  bad frame", "frame #0: f()", "bye"}, "bad frame"},
      {{"no codec", "Fatal Python error: Aborted", "Current thread 0x7f (most recent call first):",
        "  File \"train.py\", line 3 in <module>", "bash: line 1: 7 Aborted"},
       "no codec"},
      {{"no codec", "E0101 torch/distributed/elastic/api.py:9] failed", "====="}, "no codec"}};
  for (const auto& [output, want] : rows) {
    Job job;
    EXPECT_EQ(verdict_on_failure(job, {.signal = SIGABRT, .last_output = output}).message,
              formatted("Rank 0 was killed by SIGABRT after printing \"{}\".", want));
  }
}

}  // namespace
}  // namespace muster
