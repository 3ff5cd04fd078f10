// A sweep's decisions, and where its trials go.
#include "controller/sweeps/trial_scheduler.h"

#include <gmock/gmock.h>

#include "backends/slurm/slots.h"
#include "controller/sweeps/placement.h"

namespace muster {
namespace {

using Numbers = std::vector<int>;

class TrialScheduling : public testing::Test {
 protected:
  TrialScheduling() {
    spec.objective = {.metric = "loss"};
    spec.search.trials = 20;
    spec.space["x"].uniform = {0, 1};
    status.id = "s";
  }

  TrialPlan turn() { return schedule_trials(snapshot, status, Timestamp(1h)); }
  JobStatus& job(int number) {
    auto& held = snapshot.observed[number].job;
    if (!held) held.emplace().phase = Phase::Running;
    return *held;
  }
  void report(int number, const std::vector<double>& at_rungs) {
    job(number).score = {static_cast<int>(at_rungs.size()), at_rungs.back(), at_rungs};
  }
  void succeed(int number, double loss) {
    report(number, {loss});
    job(number).phase = Phase::Succeeded;
  }
  void fail(int number, Reason reason) {
    job(number).end(Outcome::failure({.reason = reason, .message = formatted("Batch {}.", number)}),
                    {});
  }

  SweepSpec spec;
  SweepStatus status;
  SweepSnapshot snapshot{.spec = spec, .room = 3};
};

TEST_F(TrialScheduling, NamesATrialUntilItsJobExistsAndThenChangesNothing) {
  EXPECT_EQ(turn().start, (Numbers{1, 2, 3}));
  job(1);
  job(3);
  snapshot.observed[2] = {};
  EXPECT_EQ(turn().start, Numbers{2});
  job(2);
  turn();
  EXPECT_FALSE(turn().has_changed);
}

TEST_F(TrialScheduling, AshaStopsThoseOutsideTheBestShareAndKeepsTies) {
  spec.early_stopping = {{.max_reports = 9}};
  turn();
  report(1, {2});
  report(2, {2});
  report(3, {3});
  EXPECT_EQ(turn().stop, Numbers{3});
  job(3).phase = Phase::Cancelled;
  report(2, {2, 1});
  EXPECT_EQ(turn().stop, Numbers{});
  EXPECT_EQ(status.trials[2].phase, TrialPhase::Stopped);
  job(2).score->reports = 9;
  EXPECT_EQ(turn().stop, Numbers{});
  job(2).score->reports = 10;
  EXPECT_EQ(turn().stop, Numbers{2});
}

TEST_F(TrialScheduling, ALostTrialIsTriedAgainUntilMaxDisruptions) {
  spec.job.failure_policy.max_disruptions = 1;
  turn();
  fail(1, Reason::NodeLost);
  EXPECT_EQ(turn().start, Numbers{1});
  EXPECT_EQ(status.trials[0].id, "s-1-2");
  EXPECT_EQ(turn().start, Numbers{4});
  EXPECT_EQ(status.trials[0].verdict.value().reason, Reason::NodeLost);
}

TEST_F(TrialScheduling, AlikeFirstFailuresHoldTheSweepUntilAnotherTrialSettlesIt) {
  snapshot.room = 4;
  turn();
  for (const int number : {1, 2, 3}) fail(number, Reason::RankFailed);
  job(4);
  EXPECT_EQ(turn().start, Numbers{});
  const SweepStatus in_doubt = status;
  report(4, {1});
  EXPECT_EQ(turn().start, (Numbers{5, 6, 7}));
  status = in_doubt;
  fail(4, Reason::RankFailed);
  turn();
  EXPECT_EQ(status.phase, Phase::Failed);
}

TEST_F(TrialScheduling, LaunchesThatKeepFailingDoNotUseUpTheTrials) {
  snapshot.room = 4;
  turn();
  succeed(1, 5);
  for (const int number : {2, 3, 4}) fail(number, Reason::LaunchFailed);
  EXPECT_EQ(turn().start, Numbers{});
  EXPECT_EQ(status.phase, Phase::Failed);
  EXPECT_EQ(status.best.value().number, 1);
}

TEST_F(TrialScheduling, ACornerThatIsOutOfMemoryDoesNotStopIt) {
  turn();
  for (const int number : {1, 2, 3}) fail(number, Reason::OutOfMemory);
  EXPECT_EQ(turn().start, (Numbers{4, 5, 6}));
}

TEST_F(TrialScheduling, PrunesOnlyWhatHasEndedAndCanNeverBeAmongTheBest) {
  spec.keep_best = 1;
  spec.objective->goal = Goal::Max;
  turn();
  fail(1, Reason::RankFailed);
  report(3, {9});
  EXPECT_EQ(turn().prune, Numbers{});
  succeed(2, 5);
  EXPECT_EQ(turn().prune, Numbers{1});
  status.trials[0].checkpoints_deleted = true;
  succeed(3, 9);
  EXPECT_EQ(turn().prune, Numbers{2});
}

TEST_F(TrialScheduling, KeepsAFinishedModelBesideABetterTrialThatWasCutShortOrSavedNothing) {
  spec.keep_best = 1;
  snapshot.room = 4;
  turn();
  report(1, {1});
  job(1).phase = Phase::Cancelled;
  snapshot.observed[1].saved = Strings{".pt"};
  succeed(2, 2);
  snapshot.observed[2].saved = Strings{};
  succeed(3, 3);
  succeed(4, 4);
  EXPECT_EQ(turn().prune, (Numbers{2, 4}));
}

TEST_F(TrialScheduling, KeepsTheBestModelIfABetterTrialLeftOnlyItsSettings) {
  spec.keep_best = 1;
  turn();
  for (const int number : {1, 2, 3}) {
    succeed(number, number);
    snapshot.observed[number].saved = number == 1 ? Strings{".json"} : Strings{".json", ".pt"};
  }
  EXPECT_EQ(turn().prune, Numbers{3});
}

TEST_F(TrialScheduling, NeitherRanksNorPrunesATrialWhoseScoreIsInDoubt) {
  spec.keep_best = 1;
  snapshot.room = 4;
  turn();
  succeed(1, 1);
  job(1).score->unreadable = "0,5";
  job(2).phase = Phase::Succeeded;
  report(3, {2});
  fail(3, Reason::RankFailed);
  succeed(4, 3);
  EXPECT_EQ(turn().prune, Numbers{});
  EXPECT_EQ(status.trials[0].verdict.value().reason, Reason::UnreadableMetric);
  EXPECT_EQ(status.best.value().number, 4);
}

TEST_F(TrialScheduling, EndsATrialOnlyOnceItIsSurelyBeyondMaxReports) {
  spec.early_stopping = {{.max_reports = 9}};
  turn();
  job(1).score = {.reports = 14, .value = 1, .may_repeat = 5};
  EXPECT_EQ(turn().stop, Numbers{});
  job(1).score->reports = 15;
  EXPECT_EQ(turn().stop, Numbers{1});
}

TEST(SweepPlacement, FillsAMachine) {
  SweepSpec spec;
  EXPECT_EQ(room_on({.cpus = 8}, spec), 8);
  EXPECT_EQ(room_on({.cpus = 8, .gpus = 2}, spec), 1);
  spec.job.gpus_per_rank = 0.3;
  EXPECT_EQ(room_on({.cpus = 2, .gpus = 2}, spec), 6);
  spec.job.cpus_per_rank = 2;
  EXPECT_EQ(room_on({.cpus = 8, .gpus = 2}, spec), 4);
  spec.job.memory_per_rank = {10};
  EXPECT_EQ(room_on({.cpus = 8, .gpus = 2, .memory = 39}, spec), 3);
  spec.search.parallel = 2;
  EXPECT_EQ(room_on({.cpus = 8, .gpus = 2, .memory = 39}, spec), 2);
}

TEST(SweepPlacement, SeatsShareNoGpuButForFractions) {
  SweepSpec spec;
  spec.job.nodes = 2;
  const auto slots = [&](double gpus) {
    spec.job.gpus_per_rank = gpus;
    Strings all;
    for (const Slot& slot :
         slots_in({.number = "1", .nodes = 5, .gpus_per_node = 4}, split("a b c d e", ' '), spec))
      all.push_back(join(slot.hosts, "") + std::to_string(slot.first_gpu));
    return join(all, " ");
  };
  EXPECT_EQ(slots(2), "ab0 cd0 ab2 cd2");
  spec.search.parallel = 10;
  EXPECT_EQ(slots(0.5), "ab0 cd0 ab1 cd1 ab2 cd2 ab3 cd3 ab0 cd0");
  EXPECT_EQ(request_for(spec.job, 5).gpus, 3);
  EXPECT_EQ(most_trials_on_a_node(spec.job, "64 (null)\n32 gpu:a100:4(S:0-1)\n4 gpu:8\n"), 8);
}

}  // namespace
}  // namespace muster
