// The rules, on made-up evidence: many ranks, long times, and each condition by itself.
#include <gmock/gmock.h>

#include "common/doc/codec.h"
#include "made_up_job.h"

namespace muster {
namespace {

using namespace made_up;

void all_ask_for(Job& job, int size, int port) {
  for (int rank = 0; rank < 4; ++rank) {
    job[rank].join = Join{rank, size, JoinState::Joining, "a", port, 1, line(5)};
    job[rank].channels.clear();
  }
}

void set_waiting_shares(Job& job, int steps, double own, double others) {
  for (int rank = 0; rank < 4; ++rank)
    job[rank].pace = Pace{{{steps, rank == 1 ? own : others}}, 0.5, line(12)};
}

void never_stepped(Job& job, Activity activity) {
  for (ProcessSnapshot& process : job.report.snapshots) {
    process.steps = 0;
    process.join.reset();
    process.activity = activity;
  }
}

void start_on_one_gpu(Job& job) {
  for (int rank = 0; rank < 4; ++rank) job[rank].channels[0].entered = 0;
  job[3].channels[0].gpu = "2";
  job.enqueue_but(-1, {called("broadcast", 8)});
}

TEST(Rules, DifferentCalls) {
  check({{"another operation, deep in the queue",
          [](Job& job) { one_goes_astray(job, called("barrier")); },
          "ends CollectiveMismatch [2] train.py:20"},
         {"another size", [](Job& job) { one_goes_astray(job, called("all_reduce", 4)); },
          "ends CollectiveMismatch [2] train.py:20"},
         {"an earlier call that seemed to end, and now all are stuck",
          [](Job& job) {
            one_goes_astray(job, called("broadcast", 4, Done), called("all_reduce", 4, Done));
          },
          "ends CollectiveMismatch [2] train.py:20"},
         {"an exception sent it there",
          [](Job& job) {
            one_goes_astray(job, called("barrier"));
            job[2].raised = Raised{"ValueError: x", {{line(15)}}};
          },
          "ends RankFailed [2] train.py:15"},
         {"NCCL's barrier is an all_reduce of one number",
          [](Job& job) { one_goes_astray(job, called("barrier"), called("all_reduce", 4)); },
          "nothing", "times out RankStalled [] train.py:30"},
         {"all_to_all has no size to agree on",
          [](Job& job) { job.enqueue_but(-1, {called("all_to_all")}); }, "nothing",
          "times out RankStalled [] train.py:20"},
         {"a call that has ended on a rank that is free proves nothing",
          [](Job& job) {
            job.enqueue(2, {called("broadcast", 4, Done)});
            job.enqueue_but(2, {kGradients});
          },
          "nothing"}});
}

TEST(Rules, Circles) {
  check({{"both blocked", [](Job& job) { cross(job, "gloo", Blocked); },
          "ends CollectiveMismatch [0-1] train.py:20"},
         {"another thread may yet make the call",
          [](Job& job) { cross(job, "gloo", Blocked), job[1].lone = false; }, "nothing"},
         {"asynchronous", [](Job& job) { cross(job, "gloo", Pending); }, "nothing",
          "warns RankStalled [0-3] train.py:30"},
         {"on NCCL's streams", [](Job& job) { cross(job, "nccl", Waiting); }, "nothing",
          "times out RankStalled [] train.py:20"},
         {"a free rank may yet end one of the calls",
          [](Job& job) {
            job.add_group("x", {0, 1, 2}, "gloo");
            job.add_group("y", {0, 1}, "gloo");
            job.enqueue(0, {called("broadcast", 8, Blocked)}, 1);
            job.enqueue(1, {called("all_reduce", 8, Blocked)}, 2);
          },
          "nothing", "times out RankStalled [2] train.py:10"}});
}

TEST(Rules, RanksThatHaveGone) {
  check({{"before a call", [](Job& job) { job.enqueue_but(1, {kGradients}), job.leave(1); },
          "ends RankLeft [1] train.py:50"},
         {"after making it", [](Job& job) { job.enqueue_but(-1, {kGradients}), job.leave(1); },
          "nothing"},
         {"with calls unaccounted for",
          [](Job& job) { job.enqueue_but(1, {kGradients}), job.leave(1), job[1].complete = false; },
          "nothing"},
         {"from a group that is not its own",
          [](Job& job) {
            job.add_group("x", {0, 2}, "nccl");
            job.enqueue(0, {kGradients}, 1);
            job.leave(1);
          },
          "nothing", "times out RankStalled [2] train.py:10"},
         {"alive, having destroyed its world",
          [](Job& job) {
            job.enqueue_but(1, {kGradients});
            job[1].join->state = JoinState::Left;
            job[1].join->left_at = line(45);
          },
          "ends RankLeft [1] train.py:45"},
         {"dead of an exception, and kept by a thread",
          [](Job& job) {
            job.enqueue_but(1, {kGradients}),
                job[1].raised = Raised{"OSError: x", {{line(15)}}, true};
          },
          "nothing", "ends RankFailed [1] train.py:15"}});
}

TEST(Rules, WorldsAndDevices) {
  check(
      {{"too large, on the job's store", [](Job& job) { all_ask_for(job, 8, 4100); },
        "ends WorldMismatch [0-3] train.py:5"},
       {"too large, on a store that others may join", [](Job& job) { all_ask_for(job, 8, 29500); },
        "nothing", "times out WorldMismatch [0-3] train.py:5"},
       {"too large, with children that may fill it",
        [](Job& job) { all_ask_for(job, 8, 4100), job[0].children = 4; }, "nothing"},
       {"NCCL on a shared GPU", start_on_one_gpu, "ends BadDevice [2-3] train.py:30"},
       {"gloo on a shared GPU",
        [](Job& job) {
          start_on_one_gpu(job);
          for (int rank = 0; rank < 4; ++rank) job[rank].channels[0].backend = "gloo";
        },
        "nothing"},
       {"a group that has worked shares no GPU",
        [](Job& job) { job[3].channels[0].gpu = "2", job.enqueue_but(-1, {kGradients}); },
        "nothing"}});
}

TEST(Rules, Stalls) {
  check({{"the idle rank, and not those that spin",
          [](Job& job) {
            job.enqueue_but(3, {kGradients, kGradients});
          },
          "nothing", "times out RankStalled [3] train.py:10"},
         {"an exception in flight ends nothing",
          [](Job& job) {
            job.enqueue_but(3, {kGradients}), job[3].raised = Raised{"OSError: x", {{line(15)}}};
          },
          "nothing", "times out RankStalled [3] train.py:10"},
         {"frozen inside the call",
          [](Job& job) {
            job.enqueue_but(-1, {kGradients});
            job[1].silent = true;
            job[1].activity = Activity::Stopped;
          },
          "nothing", "times out RankStalled [1] train.py:30"},
         {"the script's own time-out is longer",
          [](Job& job) { job.enqueue_but(3, {kGradients}), job[0].timeout = 2h; }, "nothing",
          "warns RankStalled [3] train.py:10"},
         {"nobody waits", [](Job&) {}, "nothing", "warns RankStalled [0-3] train.py:10"},
         {"idle before the first step", [](Job& job) { never_stepped(job, Activity::Idle); },
          "nothing", "warns RankStalled [0-3] train.py:10"},
         {"at work in a script that may never train",
          [](Job& job) { never_stepped(job, Activity::Computing); }, "nothing", "nothing"},
         {"steps that always take long", [](Job& job) { job[0].pace = Pace{.step_seconds = 3600}; },
          "nothing", "nothing"}});
}

// Before PyTorch 2.8, DDP's calls on gloo can only be guessed from the group's counter.
TEST(Rules, RanksThatAreIdleInBackwardAreNotBlamedForOneThatIsAhead) {
  Job job;
  const RankCall guess{.op = "all_reduce", .state = Waiting, .guessed = true, .implicit = true};
  for (int rank = 0; rank < 4; ++rank) {
    job[rank].channels[0].backend = "gloo";
    job.enqueue(rank, std::vector(rank == 0 ? 2 : 1, guess));
    job[rank].stack.doing = kInBackward;
    job[rank].activity = Activity::Idle;
  }
  EXPECT_EQ(job.after(20s), "warns RankStalled [] train.py:30");
  EXPECT_THAT(job.found.passing.at(0).hint, testing::HasSubstr("the same shapes"));
}

TEST(Rules, AnOrdinaryExitThatIsAtWorkIsGivenLonger) {
  const struct {
    Activity activity;
    const char *backend, *thread;
    bool warns_soon;
  } cases[] = {{Activity::Computing, "gloo", "", false},
               {Activity::Idle, "gloo", "", true},
               {Activity::Computing, "nccl", "", true},
               {Activity::Computing, "gloo", "uploader", true}};
  const std::string warning = "warns RankStalled [0] train.py:10";
  for (const auto& c : cases) {
    Job job(1);
    job[0].stage = ScriptStage::Exiting;
    job[0].activity = c.activity;
    job[0].channels[0].backend = c.backend;
    job[0].stack.thread = c.thread;
    EXPECT_EQ(job.after(20s), c.warns_soon ? warning : "nothing") << c.backend << c.thread;
    EXPECT_EQ(job.after(45s), warning) << c.backend << c.thread;
  }
}

TEST(Rules, WrongWithoutFailing) {
  const auto check_up = [](Job& job, const char* id, const char* lr, double sum) {
    for (int rank = 0; rank < 4; ++rank)
      job[rank].checkups = {{"same", 8, {{"lr", "0.1"}}, {1, 10}, line(7)}};
    job[1].checkups = {{id, 8, {{"lr", lr}}, {sum, 10}, line(7)}};
  };
  check({{"a gross straggler", [](Job& job) { set_waiting_shares(job, 24, 0.02, 0.95); },
          "warns Straggler [1] train.py:12"},
         {"a mild one, seen for long", [](Job& job) { set_waiting_shares(job, 240, 0.1, 0.45); },
          "warns Straggler [1] train.py:12"},
         {"the same gap in few samples", [](Job& job) { set_waiting_shares(job, 24, 0.1, 0.45); },
          "nothing"},
         {"steps of a millisecond",
          [](Job& job) {
            set_waiting_shares(job, 240, 0.02, 0.95), job[1].pace->step_seconds = 0.001;
          },
          "nothing"},
         {"a pipeline's first stage",
          [](Job& job) {
            set_waiting_shares(job, 240, 0.02, 0.95);
            job[1].channels.push_back({.id = "1>2", .kind = ChannelKind::Pair});
          },
          "nothing"}});
  const auto at_the_end = [&](const char* id, const char* lr, double sum) {
    Job job;
    check_up(job, id, lr, sum);
    const auto warnings = HangDetector::last_look(job.snapshot());
    return warnings.empty() ? "nothing" : Job::brief(warnings.front());
  };
  EXPECT_EQ(at_the_end("same", "0.2", 1), "ReplicasDiffer [1] train.py:7");
  EXPECT_EQ(at_the_end("same", "0.1", 1.1), "ReplicasDiffer [1] train.py:7");
  EXPECT_EQ(at_the_end("same", "0.1", 1.000001), "nothing");
  EXPECT_EQ(at_the_end("another shard", "0.2", 5), "nothing");
}

TEST(HangDetector, AProofNeedsItsWitnessesToSpeakAgain) {
  Job job;
  one_goes_astray(job, called("barrier"));
  job.is_heard = false;
  EXPECT_EQ(job.after(5s), "nothing");
  job.is_heard = true;
  EXPECT_EQ(job.after(5s, [&] { ++job[0].pulse; }), "nothing");
  EXPECT_EQ(job.after(2s), "ends CollectiveMismatch [2] train.py:20");
}

TEST(HangDetector, AStallIsNamedAtTheWarningAndEndedAtTheTimeout) {
  Job job;
  job.spec.failure_policy.stall_timeout = 1min;
  job.enqueue_but(3, {kGradients});
  EXPECT_EQ(job.after(10s), "nothing");
  EXPECT_EQ(job.after(1s), "warns RankStalled [3] train.py:10");
  EXPECT_EQ(job.found.passing[0].message,
            "Rank 3 is idle, while ranks 0-2 wait in all_reduce (train.py:30) for it.");
  job.suspend(5h);
  EXPECT_EQ(job.after(45s), "warns RankStalled [3] train.py:10");
  EXPECT_EQ(job.after(5s), "times out RankStalled [3] train.py:10");
}

TEST(HangDetector, ARankThatStillMakesStepsIsNeverTimedOut) {
  Job job;
  job.enqueue_but(3, {kGradients});
  EXPECT_EQ(job.after(40min, [&] { ++job[3].steps; }), "warns RankStalled [3] train.py:10");
}

TEST(HangDetector, ACulpritThatWandersIsNamedOnce) {
  Job job;
  job.enqueue_but(3, {kGradients});
  EXPECT_EQ(job.after(11s), "warns RankStalled [3] train.py:10");
  int number = 100;
  EXPECT_EQ(job.after(1min, [&] { job[3].stack = {{line(++number)}}; }),
            "warns RankStalled [3] train.py:10");
  EXPECT_EQ(job.after(11s), formatted("warns RankStalled [3] train.py:{}", number));
}

TEST(HangDetector, FiveHundredRanksReadLikeTwo) {
  Job job(512);
  job.enqueue_but(300, {kGradients});
  for (int rank = 0; rank < 20; ++rank) job[rank].stack = {{line(100 + rank)}};
  ASSERT_EQ(job.after(11s), "warns RankStalled [300] train.py:10");
  const auto& places = job.found.places;
  ASSERT_EQ(places.size(), 5U);
  EXPECT_EQ(places[0].title, "Rank 300, idle");
  EXPECT_EQ(places[0].lines, Strings{"train.py:10 in main: code()"});
  EXPECT_EQ(places[3].title, "Ranks 20-299, 301-511, waiting in all_reduce");
  EXPECT_EQ(places[4].title, "Ranks 2-19, elsewhere");
}

TEST(PostMortem, KnownErrors) {
  const auto raised = [](const char* text) {
    return ProcessReport{.exit_code = 1, .exception = text};
  };
  const struct {
    ProcessReport process;
    Reason want;
  } rows[] = {
      {raised("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB"),
       Reason::OutOfMemory},
      {raised("RuntimeError: CUDA error: invalid device ordinal"), Reason::BadDevice},
      {raised("DistBackendError: Duplicate GPU detected : rank 1 and rank 0"), Reason::BadDevice},
      {raised("RuntimeError: unable to write to file </torch_1_2>: No space left on device"),
       Reason::OutOfMemory},
      {raised("OSError: [Errno 28] No space left on device: 'last.pt'"), Reason::RankFailed},
      {raised("TimeoutError: the download timed out"), Reason::RankFailed},
      {{.signal = SIGKILL, .memory_kill = "its cgroup may use 1 MiB"}, Reason::OutOfMemory},
      {{.exit_code = 137, .memory_kill = "its cgroup may use 1 MiB"}, Reason::OutOfMemory},
      {{.signal = SIGSEGV, .memory_kill = "its cgroup may use 1 MiB"}, Reason::RankKilled},
      {{.signal = SIGKILL}, Reason::RankKilled},
      {{.signal = SIGBUS, .shm_full = true}, Reason::OutOfMemory},
      {{.signal = SIGBUS}, Reason::RankKilled}};
  for (const auto& [process, want] : rows) {
    Job job;
    const Verdict verdict = verdict_on_failure(job, process);
    EXPECT_EQ(name_of(verdict.reason), name_of(want)) << to_json(process);
    EXPECT_EQ(verdict.culprits, std::vector{0});
  }
}

}  // namespace
}  // namespace muster
