#include <gmock/gmock.h>

#include "worker/leader/supervisor.h"

namespace muster {
namespace {

using testing::HasSubstr;

// Nodes a, b, c... of one rank each, whose agents do at once what they are told.
class Spares : public testing::Test {
 protected:
  void start(int nodes, int spares, std::optional<int> fewest = {}) {
    spec.nodes = nodes;
    spec.spare_nodes = spares;
    spec.min_nodes = fewest;
    spec.failure_policy.check_nodes = false;
    spec.failure_policy.backoff = 0s;
    leader.emplace(spec, JobStatus{}, launch, moment());
    for (int node = 0; node < nodes + spares; ++node) {
      if (node != absent) arrive(node);
    }
    settle();
  }
  void arrive(int node) {
    const std::string name(1, static_cast<char>('a' + node));
    reports[node] = {.host = name, .ready = true, .machine = name};
  }
  void settle() {
    for (int round = 0; round < 6; ++round) {
      for (auto& [node, report] : reports) {
        obey(leader->desired(node), report);
        ++report.sequence;
        leader->hear(node, report, moment());
      }
      leader->advance(moment());
    }
  }
  static void obey(const DesiredState& desired, NodeReport& report) {
    if (desired.want == Want::Run && report.attempt != desired.attempt.attempt) {
      report.attempt = desired.attempt.attempt;
      report.processes = {{.rank = desired.plan.first_rank(), .pid = 7}};
      report.swept = false;
    }
    if (desired.want != Want::Stop) return;
    report.swept = true;
    for (ProcessReport& process : report.processes)
      process.stopped |= !std::exchange(process.ended, true);
  }
  void kill(int node) {
    reports.erase(node);
    leader->lose(node, "was killed", moment());
    settle();
  }
  void end_rank(int node, int signal, const std::string& exception = "") {
    ProcessReport& process = reports.at(node).processes.at(0);
    process.ended = true;
    process.signal = signal;
    process.exit_code = exception.empty() ? 0 : 1;
    process.exception = exception;
    settle();
  }
  void pass(Duration time) {
    elapsed += time;
    settle();
  }

  // The hosts of the ranks, in order.
  [[nodiscard]] std::string hosts() const {
    if (const auto& it = leader->outcome()) return name_of(it->phase);
    std::string text;
    for (const RankStatus& rank : leader->status().ranks) text += rank.node;
    return text;
  }
  [[nodiscard]] std::string excluded() const {
    std::string text;
    for (const ExcludedNode& it : leader->excluded_nodes()) text += it.node;
    return text;
  }
  [[nodiscard]] Moment moment() const { return {Instant(elapsed), Timestamp(elapsed)}; }

  static constexpr const char* kEcc =
      "RuntimeError: CUDA error: uncorrectable ECC error encountered";
  JobSpec spec;
  LaunchFacts launch;
  int absent = -1;
  std::optional<Supervisor> leader;
  std::map<int, NodeReport> reports;
  Duration elapsed = 1h;
};

TEST_F(Spares, OneTakesALostNodesPlaceAndSpendsNoRestart) {
  start(3, 1);
  EXPECT_EQ(hosts(), "abc");
  kill(1);
  EXPECT_EQ(hosts(), "adc");
  EXPECT_EQ(leader->status().uncounted_restarts, 1);
  EXPECT_EQ(excluded(), "");
  kill(2);
  EXPECT_EQ(hosts(), "Failed");
}

TEST_F(Spares, LosingOneDisturbsNoRank) {
  start(2, 1);
  kill(2);
  EXPECT_EQ(leader->status().attempts.size(), 1);
  EXPECT_THAT(leader->status().warnings.at(0).message, HasSubstr("c (node 2) was killed"));
}

TEST_F(Spares, NoneStandsInForTheFirstNode) {
  start(2, 1, 1);
  kill(0);
  EXPECT_EQ(hosts(), "Failed");
}

TEST_F(Spares, AJobShrinksAndGrowsBackOnlyAtARestart) {
  spec.failure_policy.max_restarts = 1;
  start(3, 0, 2);
  kill(1);
  EXPECT_EQ(hosts(), "ac");
  EXPECT_EQ(leader->desired(2).plan.world_size, 2);
  arrive(3);
  pass(1s);
  EXPECT_EQ(hosts(), "ac");
  end_rank(0, 0, "ValueError: a bad batch");
  EXPECT_EQ(hosts(), "acd");
  EXPECT_EQ(leader->status().attempts.back().world_size, 3);
}

TEST_F(Spares, ASlowNodeIsAwaitedBeforeAJobStartsSmaller) {
  absent = 1;
  launch.last_call = 5min;
  start(3, 0, 2);
  for (int minute = 0; minute < 5; ++minute) {
    EXPECT_EQ(hosts(), "");
    pass(1min);
  }
  EXPECT_EQ(hosts(), "ac");
}

TEST_F(Spares, AHardwareFaultExcludesItsNode) {
  start(2, 1);
  end_rank(1, 0, kEcc);
  EXPECT_EQ(hosts(), "ac");
  EXPECT_EQ(excluded(), "b");
}

TEST_F(Spares, WithNoneAHardwareFaultAsksForOtherNodes) {
  launch.can_move = true;
  start(2, 0);
  end_rank(1, 0, kEcc);
  EXPECT_EQ(hosts(), "Pending");
  EXPECT_EQ(excluded(), "b");
}

TEST_F(Spares, ACrashThatFollowsItsRankExcludesNoNode) {
  spec.failure_policy.max_restarts = 9;
  start(3, 1);
  for (int attempt = 0; attempt < 8; ++attempt) end_rank(hosts().at(1) - 'a', SIGKILL);
  EXPECT_EQ(leader->status().restarts, 8);
  EXPECT_EQ(excluded(), "");
}

TEST_F(Spares, ACrashThatFollowsItsNodeExcludesIt) {
  spec.failure_policy.max_restarts = 9;
  start(3, 0, 2);
  for (int attempt = 0; attempt < 3; ++attempt) {
    EXPECT_EQ(excluded(), "");
    end_rank(1, SIGKILL);
  }
  EXPECT_EQ(excluded(), "b");
  EXPECT_EQ(hosts(), "ac");
}

TEST_F(Spares, AnExceptionExcludesNoNodeHoweverOften) {
  spec.failure_policy.max_restarts = 9;
  start(3, 1);
  for (int attempt = 0; attempt < 5; ++attempt)
    end_rank(1, 0, formatted("ValueError: batch {}", attempt));
  EXPECT_EQ(hosts(), "abc");
  EXPECT_EQ(excluded(), "");
}

}  // namespace
}  // namespace muster
