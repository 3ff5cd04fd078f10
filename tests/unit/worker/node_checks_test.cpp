#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/sequences.h"
#include "worker/leader/supervisor.h"

namespace muster {
namespace {

std::string search_pairs_among(int count, const std::set<int>& bad,
                               const std::set<int>& slow = {}) {
  PairSearch search(consecutive(0, count));
  for (auto pairs = search.next_round(); !pairs.empty(); pairs = search.next_round()) {
    std::set<int> busy;
    for (const auto& [a, b] : pairs) {
      EXPECT_TRUE(busy.insert(a).second && busy.insert(b).second);
      search.note({{a, b},
                   bad.contains(a) || bad.contains(b) ? "it failed" : "",
                   slow.contains(a) || slow.contains(b) ? 2 : 0.1 + 0.01 * a});
    }
  }
  std::vector<int> found;
  for (const auto& culprit : search.culprits()) found.push_back(culprit.node);
  return ranges(found);
}

TEST(PairSearch, FindsAnyOneNodeAndBlamesNoneIfAllAreAlike) {
  for (int count = 3; count < 12; ++count) {
    for (int node = 0; node < count; ++node) {
      EXPECT_EQ(search_pairs_among(count, {node}), std::to_string(node)) << count;
      EXPECT_EQ(search_pairs_among(count, {}, {node}), std::to_string(node)) << count;
    }
    const std::vector<int> all = consecutive(0, count);
    EXPECT_EQ(search_pairs_among(count, {}), "");
    EXPECT_EQ(search_pairs_among(count, {all.begin(), all.end()}), "");
    EXPECT_EQ(search_pairs_among(count, {}, {all.begin(), all.end()}), "");
  }
  EXPECT_EQ(search_pairs_among(8, {0, 1}, {6}), "0-1, 6");
}

// Four real nodes of one rank, whose agents the test plays.
class CheckedJob : public testing::Test {
 protected:
  CheckedJob() {
    spec.nodes = 4;
    for (int node = 0; node < 4; ++node) {
      const std::string host = formatted("n{}", node);
      reports.push_back({.host = host, .ready = true, .routes = {{"n0", "eth0"}}});
      reports.back().machine = host;
      reports.back().check = {.addresses = {{"n0", host}}, .port = 1, .pair_port = 2};
    }
  }
  void send_all() {
    for (int node = 0; node < 4; ++node) {
      ++reports[node].sequence;
      leader->hear(node, reports[node], time);
    }
    leader->advance(time);
  }
  // Returns how many rounds there were.
  int obey() {
    for (int rounds = 0;; ++rounds) {
      bool has_orders = false;
      for (int node = 0; node < 4; ++node) {
        const auto order = leader->desired(node).check;
        if (!order) continue;
        has_orders = true;
        CheckReport& check = *reports[node].check;
        check.round = order->round;
        check.unreached.clear();
        for (const CheckPeer& peer : order->peers) {
          if (is_cut(node, peer.node)) check.unreached.push_back(peer.node);
        }
        // The partner of one that fails goes on waiting.
        if (order->pair) check.pair = {.error = node == bad_in_pairs ? "it failed" : ""};
        if (order->pair && node != bad_in_pairs && is_paired_with_bad(*order->pair))
          check.round = 0;
      }
      send_all();
      if (!has_orders) return rounds;
    }
  }
  [[nodiscard]] bool is_paired_with_bad(const PairOrder& pair) const {
    const auto order = leader->desired(bad_in_pairs).check;
    return order && order->pair && order->pair->address == pair.address;
  }
  void launch_job() {
    leader.emplace(spec, JobStatus{}, launch, time);
    send_all();
    obey();
  }
  void fail_with(const ProcessReport& process) {
    for (int node = 0; node < 4; ++node) {
      reports[node].attempt = 1;
      reports[node].swept = true;
      reports[node].processes = {process};
      reports[node].processes[0].rank = node;
    }
    send_all();
  }
  [[nodiscard]] std::string summary() const {
    const JobStatus status = leader->status();
    Strings parts{leader->outcome() ? name_of(leader->outcome()->phase)
                                    : formatted("attempt {}", status.attempts.size())};
    for (const auto& it : status.excluded_nodes) parts.push_back("without " + it.node);
    for (const auto& it : status.warnings) parts.push_back(name_of(it.reason));
    return join(parts, ", ");
  }

  const ProcessReport victim{
      .pid = 7, .ended = true, .exit_code = 1, .last_output = {"Connection closed by peer"}};
  JobSpec spec;
  LaunchFacts launch{.master = {.addr = "n0"}, .can_move = true};
  Moment time{Instant(1h), Timestamp(1h)};
  std::vector<NodeReport> reports;
  std::optional<Supervisor> leader;
  std::function<bool(int, int)> is_cut = [](int, int) { return false; };
  int bad_in_pairs = 9;
};

TEST_F(CheckedJob, AFolderBlamesOnlyTheFewThatCannotWriteIt) {
  Strings summaries;
  for (int node = 3; node >= 0; --node) {
    reports[node].check->machine.errors[kScratchPart] = "cannot write in /tmp";
    launch_job();
    summaries.push_back(summary());
  }
  EXPECT_EQ(summaries, (Strings{"Pending, without n3", "Pending, without n2, without n3",
                                "attempt 1, LaunchFailed", "attempt 1"}));
}

TEST_F(CheckedJob, AJobThatMayStillRunDoesIfItHasNoOtherNode) {
  reports[2].check->machine.errors[kScratchPart] = "cannot write in /tmp";
  leader.emplace(spec, JobStatus{}, launch, time);
  send_all();
  leader->set_can_move(false);  // A scheduler says so only once it knows what to avoid.
  send_all();
  obey();
  EXPECT_EQ(summary(), "attempt 1, without n2, HardwareFault");

  // A launch that has come to it again does not move for ever.
  JobStatus so_far;
  so_far.excluded_nodes = leader->excluded_nodes();
  leader.emplace(spec, so_far, launch, time);
  send_all();
  obey();
  EXPECT_EQ(summary(), "attempt 1, without n2, HardwareFault");
}

TEST_F(CheckedJob, TwoBrokenLinksBlameTheNodeThatHasBoth) {
  const std::pair<std::function<bool(int, int)>, const char*> cases[] = {
      {[](int, int to) { return to == 2; }, "Pending, without n2"},
      {[](int from, int) { return from == 3; }, "Pending, without n3"},
      {[](int from, int to) { return from == 1 && to == 2; }, "attempt 1, Unreachable"},
      {[](int, int to) { return to != 0; }, "attempt 1, Unreachable"},
      {[](int, int) { return true; }, "attempt 1, Unreachable"}};
  for (const auto& [cut, want] : cases) {
    is_cut = cut;
    for (NodeReport& report : reports) report.check->round = 0;
    launch_job();
    EXPECT_EQ(summary(), want);
  }
}

TEST_F(CheckedJob, ANodeThatDoesNotAnswerDelaysTheLaunchOnlySoLong) {
  leader.emplace(spec, JobStatus{}, launch, time);
  send_all();
  EXPECT_EQ(leader->status().message, "Waiting for nodes 0-3 to connect to the others.");
  time.steady += 10s;
  send_all();
  EXPECT_EQ(summary(), "attempt 1");
}

TEST_F(CheckedJob, AnOrdinaryFailureRestartsAtOnce) {
  spec.failure_policy.max_restarts = 1;
  for (const ProcessReport& process : {ProcessReport{.pid = 7, .ended = true, .signal = SIGKILL},
                                       ProcessReport{.pid = 7, .ended = true, .exit_code = 3}}) {
    for (NodeReport& report : reports) report.attempt = 0;
    launch_job();
    fail_with(process);
    EXPECT_EQ(summary(), "attempt 2");
  }
}

TEST_F(CheckedJob, PairsLayAFailureOnANode) {
  bad_in_pairs = 2;
  launch_job();
  fail_with(victim);
  EXPECT_EQ(obey(), 3);
  EXPECT_EQ(summary(), "Pending, without n2");
  EXPECT_THAT(leader->outcome()->verdict->message,
              testing::StartsWith("n2 (node 2) failed its check: a collective failed with n3 (node "
                                  "3) and with n0 (node 0), and other pairs passed."));
}

TEST_F(CheckedJob, PairsRunOnlyIfTheJobCanGoOn) {
  launch.can_move = false;
  launch_job();
  fail_with(victim);
  EXPECT_EQ(obey(), 1);
  EXPECT_EQ(summary(), "Failed");
}

TEST_F(CheckedJob, ACancellationDoesNotWaitForACheck) {
  spec.failure_policy.max_restarts = 1;
  launch_job();
  fail_with(victim);
  EXPECT_THAT(leader->status().message, testing::EndsWith("Waiting for nodes 0-3 to be checked."));
  leader->cancel("Cancelled.", false, time);
  send_all();
  EXPECT_EQ(summary(), "Cancelled");
}

}  // namespace
}  // namespace muster
