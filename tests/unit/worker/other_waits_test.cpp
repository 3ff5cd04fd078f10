// Waits outside collectives, calls that are out of step, regular pauses, and a script's own ranks.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "made_up_job.h"

namespace muster {
namespace {

using namespace made_up;
using testing::HasSubstr;

RankCall scalar_at(int number, CallState state = Done) {
  return {.op = "all_reduce", .state = state, .bytes = 4, .place = line(number)};
}

// Every rank is in new_group for the whole world, and the last has `name` for it.
void all_make_a_group(Job& job, const char* name) {
  for (int rank = 0; rank < 4; ++rank) {
    job[rank].channels.push_back({.id = "new_group", .kind = ChannelKind::Setup});
    RankCall call = called("new_group", {}, Blocked);
    call.detail = rank == 3 ? name : "2";
    job.enqueue(rank, {call}, 1);
    if (call.detail == "2") job[rank].new_groups.push_back({"1", 3, {0, 1, 2}, line(8)});
    job[rank].new_groups.push_back({call.detail, 4, {0, 1, 2, 3}, line(20), false});
  }
}

TEST(OtherWaits, GroupsThatAreCountedDifferently) {
  check(
      {{"one rank left a call out", [](Job& job) { all_make_a_group(job, "1"); },
        "ends CollectiveMismatch [3] train.py:8"},
       {"all made the same calls", [](Job& job) { all_make_a_group(job, "2"); }, "nothing",
        "times out RankStalled [] train.py:20"},
       {"a rank may catch the error",
        [](Job& job) { all_make_a_group(job, "1"), job[3].way_out = WayOut{WayOutKind::Handler}; },
        "nothing"}});
}

// Rank 1 hangs in a call that rank 0 has made, since rank 2 took its place.
void cross_groups(Job& job, const std::vector<int>& of_rank_2) {
  job.add_group("4.1:1/gloo", {0, 1}, "gloo");
  job.enqueue(0, {called("all_reduce", 4, Done)}, 1);
  job.enqueue(1, {called("all_reduce", 4, Blocked)}, 1);
  job.enqueue_but(1, {called("barrier", {}, Blocked)});
  for (int rank = 0; rank < 4; ++rank) {
    job[rank].activity = Activity::Idle;
    job[rank].new_groups = {{"1", 2, rank == 2 ? of_rank_2 : std::vector{0, 1}, line(8)}};
  }
}

TEST(OtherWaits, GroupsThatAreMadeInDifferentOrders) {
  check({{"all are idle",
          [](Job& job) {
            cross_groups(job, {1, 2});
          },
          "ends CollectiveMismatch [2] train.py:8"},
         {"the call may be moving data",
          [](Job& job) {
            cross_groups(job, {1, 2}), job[1].activity = Activity::Computing;
          },
          "nothing"},
         {"the same order",
          [](Job& job) {
            cross_groups(job, {0, 1});
          },
          "nothing"}});
}

TEST(OtherWaits, CallsOfEqualSizeFromDifferentLines) {
  check({{"an extra one",
          [](Job& job) {
            job.enqueue(2, {scalar_at(11), scalar_at(12), scalar_at(13), scalar_at(14, Waiting)});
            job.enqueue_but(2, {scalar_at(11), scalar_at(13), scalar_at(14), kGradients});
          },
          "ends CollectiveMismatch [2] train.py:12"},
         {"one that is left out",
          [](Job& job) {
            job.enqueue(2, {scalar_at(11), scalar_at(13), kGradients});
            job.enqueue_but(2, {scalar_at(11), scalar_at(12), scalar_at(13, Waiting)});
          },
          "ends CollectiveMismatch [2] train.py:12"},
         {"two branches, and then another fault",
          [](Job& job) {
            job.enqueue(2, {scalar_at(11), scalar_at(12), scalar_at(14), called("barrier", 8)});
            job.enqueue_but(2, {scalar_at(11), scalar_at(13), scalar_at(14), kGradients});
          },
          "ends CollectiveMismatch [2] train.py:20"},
         {"lines alone prove nothing",
          [](Job& job) {
            job.enqueue(2, {scalar_at(11), scalar_at(12), scalar_at(13, Waiting)});
            job.enqueue_but(2, {scalar_at(11), scalar_at(13), scalar_at(14, Waiting)});
          },
          "nothing"}});
}

TEST(OtherWaits, ARankThatWaitsForAKeyIsAVictimOfOneThatIsStuck) {
  Job job;
  job.enqueue(0, {kGradients});
  job.enqueue(1, {kGradients});
  job[2].stack.blocker = Blocker{BlockerKind::Store, "plan"};
  EXPECT_EQ(job.after(11s), "warns RankStalled [3] train.py:10");
  job.enqueue(3, {kGradients});
  EXPECT_EQ(job.after(1s), "warns RankStalled [2] train.py:10");
  EXPECT_THAT(job.found.passing[0].message, HasSubstr("waiting for the key \"plan\" of a store"));
}

TEST(OtherWaits, ALockEndsTheJobOnlyIfItsHolderIsAnIdleRank) {
  const auto held_by = [](Job& job, int pid) {
    for (int rank = 1; rank < 4; ++rank)
      job[rank].stack = {.frames = {line(11)}, .blocker = Blocker{BlockerKind::FileLock, "a", pid}};
  };
  check({{"an idle rank", [&](Job& job) { held_by(job, 100); }, "nothing",
          "times out RankStalled [0] train.py:10"},
         {"a rank at work", [&](Job& job) { held_by(job, 100), job[0].activity = Activity::InIo; },
          "nothing", "warns RankStalled [0] train.py:10"},
         {"another program", [&](Job& job) { held_by(job, 7); }, "nothing",
          "warns RankStalled [0] train.py:10"}});
}

TEST(OtherWaits, WhatARankDidBeforeItStoppedIsNotTold) {
  Job job;
  job.spec.failure_policy.stall_warning = 1s;
  job.enqueue_but(3, {kGradients});
  job[3].activity = Activity::Computing;
  ASSERT_EQ(job.after(1500ms), "warns RankStalled [3] train.py:10");
  EXPECT_THAT(job.found.passing[0].message, HasSubstr("Rank 3 is held up,"));
}

TEST(UsualPauses, OnlyTheFirstIsMentionedUnlessOneIsMuchLonger) {
  Job job;
  const auto pause_on = [&](int rank) {
    for (ProcessSnapshot& process : job.report.snapshots) {
      ++process.pulse;
      process.channels = {{.id = "world", .entered = 100, .backend = "nccl"}};
    }
    job.enqueue_but(rank, {kGradients});
    job[rank].stack = {{line(10)}};
  };
  pause_on(0);
  EXPECT_EQ(job.after(30s), "warns RankStalled [0] train.py:10");
  pause_on(0);
  EXPECT_EQ(job.after(40s), "nothing");
  pause_on(1);
  EXPECT_EQ(job.after(11s), "warns RankStalled [1] train.py:10");
  pause_on(0);
  EXPECT_EQ(job.after(75s), "nothing");
  EXPECT_EQ(job.after(10s), "warns RankStalled [0] train.py:10");
  EXPECT_THAT(job.found.passing[0].message, HasSubstr("40s at most before"));
  EXPECT_EQ(job.after(40min), "times out RankStalled [0] train.py:10");
}

// The four ranks are children of the job's only one.
void nest(Job& job) {
  for (ProcessSnapshot& process : job.report.snapshots) {
    process.slot = 0;
    process.primary = false;
  }
  job.report.snapshots.push_back({.told_rank = 0, .told_size = 1, .pid = 99});
  job.report.processes = {{.pid = 99}};
  job.spec.ranks_per_node = 1;
  job.topology = Topology::requested(job.spec);
}

TEST(InnerWorld, HasTheScriptsNumbers) {
  const auto astray = [](Job& job) { one_goes_astray(job, called("barrier")), nest(job); };
  check({{"all are its children", astray, "ends CollectiveMismatch [2] train.py:20"},
         {"an unknown launcher may start them again",
          [&](Job& job) {
            astray(job);
            for (ProcessSnapshot& process : job.report.snapshots) process.primary = true;
          },
          "nothing", "times out CollectiveMismatch [2] train.py:20"},
         {"one of them is on another machine",
          [&](Job& job) { astray(job), job.report.snapshots.erase(job.report.snapshots.begin()); },
          "nothing"},
         {"two worlds at once", [&](Job& job) { astray(job), job[1].join->port = 4200; },
          "nothing"}});
}

TEST(InnerWorld, EndsWithItsProcesses) {
  Job job;
  job.enqueue_but(3, {kGradients});
  nest(job);
  ASSERT_EQ(job.after(11s), "warns RankStalled [3] train.py:10");
  for (int rank = 0; rank < 4; ++rank) job[rank].gone = rank + 1;
  EXPECT_EQ(job.snapshot().size(), 1);
  EXPECT_EQ(job.after(1s), "nothing");
}

}  // namespace
}  // namespace muster
