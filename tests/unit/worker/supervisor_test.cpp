#include "worker/leader/supervisor.h"

#include <gtest/gtest.h>

#include <array>

namespace muster {
namespace {

const ProcessReport kRunning{.pid = 7};
const ProcessReport kDone{.pid = 7, .ended = true};
const ProcessReport kCrashed{.pid = 7, .ended = true, .exit_code = 3};
const ProcessReport kVictim{
    .pid = 7, .ended = true, .exit_code = 1, .last_output = {"Connection closed by peer"}};
const ProcessReport kStopped{.pid = 7, .ended = true, .stopped = true};

// A job on two nodes of one rank, whose agents and clock the test plays.
class Supervision : public testing::Test {
 protected:
  void start() {
    spec.nodes = 2;
    leader.emplace(spec, JobStatus{}, launch, moment());
  }
  void answer_roll_call() {
    for (const int node : {0, 1}) {
      reports[node].ready = true;
      send(node);
    }
  }
  void run() {
    start();
    answer_roll_call();
    for (const int node : {0, 1}) show(node, kRunning);
  }
  void send(int node) {
    ++reports[node].sequence;
    leader->hear(node, reports[node], moment());
    leader->advance(moment());
  }
  void show(int node, ProcessReport process, bool swept = false) {
    process.rank = node;
    reports[node].attempt = leader->desired(node).attempt.attempt;
    reports[node].processes = {std::move(process)};
    reports[node].swept = swept;
    send(node);
  }
  void sweep(const ProcessReport& first, const ProcessReport& second) {
    show(0, first, true);
    show(1, second, true);
  }
  // Only the `heard` nodes keep up their heartbeat.
  void pass(Duration time, const std::vector<int>& heard = {0, 1}) {
    elapsed += time;
    for (const int node : heard) {
      ++reports[node].sequence;
      leader->hear(node, reports[node], moment());
    }
    leader->advance(moment());
  }

  [[nodiscard]] Moment moment() const {
    return {.steady = Instant(elapsed), .wall = Timestamp(elapsed)};
  }
  [[nodiscard]] std::string order() const {
    const DesiredState desired = leader->desired(0);
    if (desired.want == Want::Run) return formatted("Run {}", desired.attempt.attempt);
    return desired.want == Want::Stop ? "Stop " + format_duration(desired.grace)
                                      : name_of(desired.want);
  }
  [[nodiscard]] std::string outcome() const {
    const auto& it = leader->outcome();
    if (!it) return "none";
    return (it->verdict ? name_of(it->verdict->reason) : name_of(it->phase)) + ": " + it->message;
  }

  [[nodiscard]] std::string rank_phases() const {
    const auto ranks = leader->status().ranks;
    return name_of(ranks.at(0).phase) + " " + name_of(ranks.at(1).phase);
  }

  JobSpec spec;
  LaunchFacts launch{.master = {.addr = "a", .port = 4100}};
  std::optional<Supervisor> leader;
  std::array<NodeReport, 2> reports{{{.host = "a"}, {.host = "b"}}};
  Duration elapsed = 1h;
};

TEST_F(Supervision, ALargeJobsEvidenceHasTheCulpritAndSomeBystandersInFull) {
  spec.nodes = 100;
  leader.emplace(spec, JobStatus{}, launch, moment());
  for (int node = 0; node < 100; ++node)
    leader->hear(node, {.sequence = 1, .host = "a", .ready = true}, moment());
  leader->advance(moment());
  for (int node = 0; node < 100; ++node) {
    NodeReport report{.sequence = 2, .host = "a", .ready = true, .attempt = 1, .swept = true};
    report.processes = {node == 99 ? kCrashed : kDone};
    report.processes[0].rank = node;
    report.snapshots = {{.slot = node}};
    leader->hear(node, report, moment());
  }
  leader->advance(moment());
  const auto nodes = leader->take_evidence().value().nodes;
  std::vector<int> in_full;
  for (const NodeReport& node : nodes) {
    if (!node.snapshots.empty()) in_full.push_back(node.processes.at(0).rank);
  }
  EXPECT_EQ(nodes.size(), 100);
  EXPECT_EQ(ranges(in_full), "0-62, 99");
}

TEST_F(Supervision, StartsOnlyWhenEveryNodeIsReady) {
  spec.setup = "conda activate ml";
  start();
  reports[0].ready = true;
  send(0);
  EXPECT_EQ(leader->status().message, "Waiting for node 1 to answer the roll call.");
  send(1);
  EXPECT_EQ(leader->status().message, "Waiting for b (node 1) to finish `setup`.");
  EXPECT_EQ(order(), "Wait");
  const auto version = leader->desired_version();
  answer_roll_call();
  EXPECT_EQ(order(), "Run 1");
  EXPECT_GT(leader->desired_version(), version);
  EXPECT_EQ(leader->desired(1).plan.ranks.at(0).rank, 1);
  EXPECT_EQ(leader->desired(1).attempt.master.port, 4100);
  show(0, kRunning);
  EXPECT_EQ(leader->status().phase, Phase::Starting);
  show(1, kRunning);
  EXPECT_EQ(leader->status().phase, Phase::Running);
}

TEST_F(Supervision, AnAgentThatAnswersButNeverStartsItsRanksIsGivenUp) {
  start();
  answer_roll_call();
  show(0, kRunning);
  pass(spec.failure_policy.start_timeout - 1s);
  EXPECT_EQ(order(), "Run 1");
  pass(1s);
  show(0, kStopped, true);
  EXPECT_EQ(outcome(), "NodeLost: The agent on b (node 1) did not start its ranks within 10m.");
}

TEST_F(Supervision, RanksMeetAtAnAddressThatAllReachEachByItsOwnInterface) {
  launch.master_choices = {"a", "10.0.0.1"};
  reports[0].routes = {{"a", "eth0"}, {"10.0.0.1", "ib0"}};
  reports[1].routes = {{"10.0.0.1", "ib1"}};
  run();
  EXPECT_EQ(leader->status().master.value().addr, "10.0.0.1");
  EXPECT_EQ(leader->desired(0).interface, "ib0");
  EXPECT_EQ(leader->desired(1).interface, "ib1");
}

TEST_F(Supervision, TheSchedulersWordReplacesWhatItsSignalDidToTheRanks) {
  spec.failure_policy.max_restarts = 1;
  run();
  show(0, kDone);
  show(1, kCrashed);
  EXPECT_EQ(order(), "Stop 5s");
  leader->interrupt({Phase::Cancelled, "Slurm's."}, moment());
  EXPECT_EQ(order(), "Stop 30s");
  sweep(kDone, kCrashed);
  EXPECT_EQ(outcome(), "Cancelled: Slurm's.");
  EXPECT_EQ(rank_phases(), "Stopped Stopped");
}

TEST_F(Supervision, ARankThatFinishedLongBeforeAnInterruptionStillSucceeded) {
  run();
  show(0, kDone);
  pass(10s);
  leader->interrupt({Phase::Cancelled, "Slurm's."}, moment());
  sweep(kDone, kCrashed);
  EXPECT_EQ(rank_phases(), "Succeeded Stopped");
}

TEST_F(Supervision, UnderASchedulerARestartWaitsForLeave) {
  spec.failure_policy.max_restarts = 1;
  launch.asks_before_restart = true;
  run();
  sweep(kCrashed, kStopped);
  EXPECT_TRUE(leader->awaits_restart_approval());
  EXPECT_EQ(leader->status().restarts, 0);
  leader->allow_restart();
  pass(0s);
  EXPECT_EQ(order(), "Run 2");
}

TEST_F(Supervision, ALimitThatIsSlurmsNeitherStopsTheJobNorForbidsARestart) {
  spec.time_limit = 1min;
  spec.failure_policy.max_restarts = 1;
  launch.enforces_time_limit = false;
  run();
  pass(2min);
  EXPECT_EQ(order(), "Run 1");
  sweep(kCrashed, kStopped);
  EXPECT_EQ(order(), "Run 2");
}

TEST_F(Supervision, ARenewalWarnsTheRanksAndAsksForAnotherLaunch) {
  run();
  leader->renew({.limit = 1h, .grace = 4min, .signal = SIGUSR1});
  pass(1ms);
  EXPECT_EQ(order(), "Stop 4m");
  EXPECT_EQ(leader->desired(1).signal, SIGUSR1);
  sweep(kStopped, kStopped);
  EXPECT_EQ(leader->outcome().value().phase, Phase::Pending);
}

TEST_F(Supervision, SilenceWhileSuspendedLosesNoNode) {
  run();
  elapsed += 1h;
  leader->resume(moment());
  pass(59s, {});
  EXPECT_EQ(order(), "Run 1");
  pass(1s, {0});
  EXPECT_EQ(order(), "Stop 5s");
}

TEST_F(Supervision, TheEndingWaitsForOutputThatStorageHasNotTaken) {
  run();
  reports[1].unwritten = true;
  for (const int node : {0, 1}) show(node, kDone);
  sweep(kDone, kDone);
  pass(30min);
  EXPECT_EQ(leader->status().message, "Waiting for storage to take the last output on b (node 1).");
  EXPECT_EQ(outcome(), "none");
  pass(31min);
  EXPECT_EQ(outcome(), "Succeeded: All 2 ranks finished.");
  EXPECT_EQ(leader->status().warnings.at(0).reason, Reason::DiskFull);
}

TEST_F(Supervision, TheRollCallHasADeadline) {
  start();
  pass(10min - 1ms, {0});
  EXPECT_EQ(outcome(), "none");
  pass(1ms, {0});
  EXPECT_EQ(outcome(), "LaunchFailed: After 10m, node 1 did not answer the roll call.");
  EXPECT_EQ(order(), "Leave");
}

TEST_F(Supervision, ANodeInTroubleEndsTheRollCall) {
  start();
  reports[1].trouble = {.reason = Reason::LaunchFailed, .message = "`setup` failed."};
  send(1);
  EXPECT_EQ(outcome(), "LaunchFailed: `setup` failed.");
}

TEST_F(Supervision, TooFewGpusStartNothing) {
  spec.gpus_per_rank = 1;
  reports[0].gpus = {"0"};
  start();
  answer_roll_call();
  EXPECT_EQ(outcome(), "BadDevice: The job needs 1 GPU on each node, and b has 0.");
  EXPECT_TRUE(leader->status().attempts.empty());
}

TEST_F(Supervision, SucceedsOnceEveryRankHasFinishedAndBeenSwept) {
  run();
  show(0, kDone, true);
  EXPECT_EQ(order(), "Run 1");
  show(1, kDone);
  EXPECT_EQ(order(), "Stop 2s");
  EXPECT_EQ(outcome(), "none");
  show(1, kDone, true);
  EXPECT_EQ(outcome(), "Succeeded: All 2 ranks finished.");
}

TEST_F(Supervision, AFailureStopsTheOthers) {
  run();
  show(1, kCrashed);
  EXPECT_EQ(order(), "Stop 5s");
  sweep(kStopped, kCrashed);
  EXPECT_EQ(outcome(), "RankFailed: Rank 1 on b exited with code 3.");
  const JobStatus status = leader->status();
  EXPECT_EQ(status.ranks.at(0).phase, RankPhase::Stopped);
  EXPECT_EQ(status.ranks.at(1).phase, RankPhase::Failed);
  EXPECT_EQ(status.ranks.at(1).exit_code, 3);
}

TEST_F(Supervision, AVictimWaitsAWhileForItsCulprit) {
  run();
  show(0, kVictim);
  pass(2s - 1ms);
  EXPECT_EQ(order(), "Run 1");
  pass(1ms);
  EXPECT_EQ(order(), "Stop 5s");
  sweep(kVictim, kCrashed);
  EXPECT_EQ(outcome(), "RankFailed: Rank 1 on b exited with code 3.");
}

TEST_F(Supervision, AttemptsNeverOverlap) {
  spec.failure_policy.max_restarts = 1;
  run();
  show(1, kCrashed, true);
  show(0, kStopped);
  EXPECT_EQ(order(), "Stop 5s");
  show(0, kStopped, true);
  EXPECT_EQ(order(), "Run 2");
  pass(10s);  // The heartbeats still tell of attempt 1.
  EXPECT_EQ(order(), "Run 2");
  EXPECT_EQ(leader->status().phase, Phase::Restarting);
  EXPECT_EQ(leader->desired(0).attempt.restarts, 1);

  sweep(kCrashed, kStopped);
  EXPECT_EQ(outcome(), "RankFailed: Rank 0 on a exited with code 3.");
  EXPECT_EQ(leader->status().attempts.at(0).verdict->culprits, std::vector{1});
}

TEST_F(Supervision, ASecondRestartInARowWaitsAndCanBeCancelled) {
  spec.failure_policy.max_restarts = 5;
  run();
  sweep(kCrashed, kStopped);
  sweep(kCrashed, kStopped);
  EXPECT_EQ(leader->status().message,
            "Restart 2 of 5, after a pause of 1s: Rank 0 on a exited with code 3.");
  pass(1s - 1ms);
  EXPECT_EQ(order(), "Wait");
  pass(1ms);
  EXPECT_EQ(order(), "Run 3");
  sweep(kCrashed, kStopped);
  leader->cancel("Enough.", false, moment());
  EXPECT_EQ(outcome(), "Cancelled: Enough.");
  EXPECT_EQ(leader->status().restarts, 2);
}

TEST_F(Supervision, ALostAgentIsReplacedForARestartWhereItCanBe) {
  spec.failure_policy.max_restarts = 1;
  run();
  leader->lose(1, "died", moment());
  show(0, kStopped, true);
  ASSERT_TRUE(leader->restart_on_new_agents(moment()));
  EXPECT_EQ(order(), "Wait");
  reports = {{{.host = "a"}, {.host = "b"}}};
  answer_roll_call();
  EXPECT_EQ(order(), "Run 2");
  EXPECT_EQ(leader->status().attempts.at(0).verdict->reason, Reason::NodeLost);

  leader->lose(0, "died", moment());
  show(1, kStopped, true);
  EXPECT_FALSE(leader->restart_on_new_agents(moment()));
  EXPECT_EQ(leader->outcome().value().not_restarted,
            "No restart is left: `failurePolicy.maxRestarts` is 1.");
}

TEST_F(Supervision, AReplacementThatDiesBeforeItAnswersIsReplacedToo) {
  spec.failure_policy.max_restarts = 2;
  run();
  leader->lose(1, "died", moment());
  show(0, kStopped, true);
  ASSERT_TRUE(leader->restart_on_new_agents(moment()));
  leader->lose(1, "exited with code 1", moment());
  EXPECT_TRUE(leader->restart_on_new_agents(moment()));
  leader->lose(1, "exited with code 1", moment());
  EXPECT_FALSE(leader->restart_on_new_agents(moment()));
}

TEST_F(Supervision, OnAClusterANodeLostAfterAFailureCostsALaunchIfTheJobMayRestart) {
  const std::string crash = "Rank 1 on b exited with code 3.";
  const std::string loss = "NodeLost: The agent on b (node 1) was lost after a failure. ";
  for (const int restarts : {0, 1}) {
    spec.failure_policy.max_restarts = restarts;
    reports[0].attempt = reports[1].attempt = 0;
    run();
    show(1, kCrashed);
    leader->lose(1, "died", moment());
    show(0, kStopped, true);
    leader->prefer_lost_node(moment());
    EXPECT_EQ(outcome(), (restarts > 0 ? loss : "RankFailed: ") + crash);
  }
}

TEST(Disruptions, ARuleCanForbidAnotherLaunch) {
  JobSpec spec;
  spec.failure_policy.rules = {{RuleAction::Fail, {Reason::NodeLost}}};
  EXPECT_TRUE(too_many_disruptions(spec, 1, {.reason = Reason::NodeLost}));
  EXPECT_FALSE(too_many_disruptions(spec, 1, {.reason = Reason::Preempted}));
}

TEST_F(Supervision, AccountsForEverySecond) {
  spec.failure_policy.max_restarts = 1;
  const auto step = [&](int number) {
    for (const int node : {0, 1}) reports[node].progress = {{.rank = node, .step = number}};
  };
  start();
  pass(2s);
  answer_roll_call();
  for (const int node : {0, 1}) show(node, kRunning);
  step(1);
  pass(3s);
  step(2);
  pass(20s);
  elapsed += 1min;
  leader->resume(moment(), 1min);
  step(3);
  pass(10s);
  show(0, kCrashed, true);
  pass(1s);
  show(1, kStopped, true);
  for (const int node : {0, 1}) reports[node].progress.clear();
  for (const int node : {0, 1}) show(node, kRunning);
  step(1);
  pass(4s);

  const TimeAccount account = leader->status().time_spent.value();
  EXPECT_EQ(account.starting, 5s);
  EXPECT_EQ(account.queued, 1min);
  EXPECT_EQ(account.training, 30s);
  EXPECT_EQ(account.restarting, 5s);
  EXPECT_EQ(account.useful_share, 0.75);
}

TEST_F(Supervision, SomeFailuresAreNotRetried) {
  spec.failure_policy.max_restarts = 5;
  spec.time_limit = 10s;
  const std::string crash = "RankFailed: Rank 0 on a exited with code 3.";
  const struct {
    std::function<void()> meanwhile;
    std::string want;
  } cases[] = {{[&] { reports[0].unkillable = {"python (pid 7)"}; }, crash},
               {[&] { leader->lose(1, "died", moment()); }, crash},
               {[&] { pass(10s); }, crash},
               {[&] { leader->cancel("Enough.", false, moment()); }, "Cancelled: Enough."}};
  for (const auto& c : cases) {
    reports[0].unkillable.clear();
    reports[0].attempt = reports[1].attempt = 0;
    run();
    show(0, kCrashed);
    c.meanwhile();
    sweep(kCrashed, kStopped);
    EXPECT_EQ(outcome(), c.want);
    EXPECT_EQ(leader->status().restarts, 0);
  }
}

TEST_F(Supervision, AProgramThatCannotStartIsNotRetried) {
  spec.failure_policy.max_restarts = 5;
  start();
  answer_roll_call();
  sweep({.ended = true, .launch_error = "no such file"}, kStopped);
  EXPECT_EQ(leader->outcome().value().verdict->message,
            "Rank 0 on a could not be started: no such file.");
  EXPECT_EQ(leader->outcome().value().not_restarted,
            "It was not restarted: a command that cannot run would only fail again. A rule in "
            "`failurePolicy.rules` can overrule that.");
}

TEST_F(Supervision, WarnsOnceOfWhatEveryAttemptLeaves) {
  spec.failure_policy.max_restarts = 2;
  run();
  for (const int pid : {1, 2, 3}) {
    reports[0].leftovers = {formatted("sleep (pid {})", pid)};
    sweep(kCrashed, kStopped);
    pass(1s);
  }
  const JobStatus status = leader->status();
  ASSERT_EQ(status.warnings.size(), 1);
  EXPECT_EQ(status.warnings[0].message,
            "muster ended what the ranks left running: sleep (pid 3) on a.");
}

TEST_F(Supervision, CancellingGivesGraceUnlessForcedAndExit0IsNoSuccess) {
  run();
  leader->cancel("First.", false, moment());
  EXPECT_EQ(order(), "Stop 30s");
  const auto version = leader->desired_version();
  leader->cancel("Second.", true, moment());
  EXPECT_EQ(order(), "Stop 0s");
  EXPECT_GT(leader->desired_version(), version);
  sweep(kStopped, kDone);
  EXPECT_EQ(outcome(), "Cancelled: First.");
}

TEST_F(Supervision, CancellingTheRollCallEndsAtOnce) {
  start();
  leader->cancel("Enough.", false, moment());
  answer_roll_call();
  EXPECT_EQ(outcome(), "Cancelled: Enough.");
  EXPECT_EQ(order(), "Leave");
}

TEST_F(Supervision, TheTimeLimitIsAFailureEvenIfRanksExit0) {
  spec.time_limit = 1h;
  run();
  pass(1h - 1ms);
  EXPECT_EQ(order(), "Run 1");
  pass(1ms);
  EXPECT_EQ(order(), "Stop 30s");
  sweep(kStopped, kStopped);
  EXPECT_EQ(outcome(), "TimeLimit: The job reached its time limit of 1h.");
}

TEST_F(Supervision, ASilentNodeIsLostForGood) {
  run();
  pass(60s - 1ms, {0});
  EXPECT_EQ(order(), "Run 1");
  pass(1ms, {0});
  send(1);
  EXPECT_EQ(leader->desired(1).want, Want::Leave);
  show(0, kStopped, true);
  EXPECT_EQ(outcome(), "NodeLost: The agent on b (node 1) has been silent for 1m.");
}

TEST_F(Supervision, ALostNodeExplainsEarlierVictims) {
  run();
  show(0, kVictim, true);
  pass(2s);
  reports[1].signal = SIGTERM;
  show(1, kStopped, true);
  EXPECT_EQ(outcome(), "NodeLost: The agent on b (node 1) was sent SIGTERM.");
}

TEST_F(Supervision, StoppingHasADeadline) {
  run();
  show(0, kCrashed, true);
  pass(35s - 1ms);
  EXPECT_EQ(outcome(), "none");
  pass(1ms);
  EXPECT_EQ(outcome(), "RankFailed: Rank 0 on a exited with code 3.");
  EXPECT_TRUE(leader->has_lost_a_node());
}

TEST_F(Supervision, StaleAndRepeatedReportsChangeNothing) {
  run();
  const NodeReport stale = reports[0];
  show(0, kVictim);
  send(0);
  leader->hear(0, stale, moment());
  EXPECT_EQ(leader->status().ranks.at(0).phase, RankPhase::Failed);
  pass(2s);
  sweep(kVictim, kStopped);
  EXPECT_EQ(leader->outcome().value().verdict->culprits, std::vector{0});
}

TEST_F(Supervision, ShowsTheLowestStepAndTheLowestRanksMetrics) {
  run();
  reports[0].progress = {{.rank = 0, .step = 12, .metrics = {{"loss", 1}}}};
  reports[1].progress = {{.rank = 1, .step = 10, .metrics = {{"loss", 2}}}};
  pass(1s);
  EXPECT_EQ(leader->status().step, 10);
  EXPECT_EQ(leader->status().metrics, (Metrics{{"loss", 1}}));
}

}  // namespace
}  // namespace muster
