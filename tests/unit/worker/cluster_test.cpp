// What a leader decides only on a cluster: why Slurm stops it, and where the ranks meet.
#include <gmock/gmock.h>

#include "backends/slurm/renewal_clock.h"
#include "backends/slurm/slurm_control.h"
#include "common/os/cpus.h"
#include "worker/leader/master_choice.h"

namespace muster {
namespace {

std::string state(const char* answer, const std::optional<Verdict>& suspect = {}) {
  const SlurmJobState it = read_job_state(answer, 1, suspect);
  if (!it.outcome) return it.answered ? "runs" : "no answer";
  return name_of(it.outcome->phase) +
         (it.outcome->verdict ? " " + name_of(it.outcome->verdict->reason) : "") +
         (it.requeued ? ", requeued" : "");
}

// When the ranks are told to save, with a warning of 5 minutes. `answer` is Slurm's at each time.
Duration renewed_after(std::optional<Duration> asked_for, bool is_ours,
                       const std::function<std::optional<SlurmTime>(Duration)>& answer) {
  RenewalClock clock({}, asked_for, is_ours, Instant());
  for (Duration time = 0s; time < 3h; time += 1s) {
    if (clock.wants_to_ask(Instant() + time) && clock.hear(answer(time), Instant() + time))
      return time;
  }
  return 3h;
}

TEST(RenewalClock, FollowsSlurmsLimit) {
  const auto changed = [](Duration from, Duration to, Duration at = 0s) {
    return [=](Duration time) {
      const Duration limit = time < at ? from : to;
      return SlurmTime{limit, limit - time};
    };
  };
  const auto near = [](Duration time) {
    return testing::AllOf(testing::Ge(time - 1s), testing::Le(time));
  };
  EXPECT_THAT(renewed_after({}, false, changed(1h, 1h)), near(55min));
  EXPECT_THAT(renewed_after(2h, false, changed(1h, 1h)), near(55min));  // as by --time-min
  EXPECT_THAT(renewed_after(1h, false, changed(1h, 2h, 55min - 2s)), near(115min));
  EXPECT_THAT(renewed_after(1h, false, changed(1h, 30min, 20min)), near(25min));
  EXPECT_THAT(renewed_after({}, false, changed(4min, 4min)), near(2min));
  EXPECT_THAT(renewed_after(630s, true, changed(11min, 11min)), near(330s));
  EXPECT_THAT(renewed_after(1h, false, [](Duration) { return std::nullopt; }), near(55min));
  EXPECT_EQ(renewed_after(1h, false, [](Duration) { return SlurmTime{}; }), 3h);
}

TEST(SlurmTime, IsReadInEachOfItsForms) {
  const auto left = [](const std::string& times) {
    return read_job_time("RUNNING|None|0|N/A|" + times).value_or(SlurmTime{.left = -1s}).left;
  };
  EXPECT_EQ(left("5:00|4:05|"), 245s);
  EXPECT_EQ(left("2-00:00:00|1-02:00:00|"), 26h);
  EXPECT_EQ(left("1:00:00|INVALID|"), 0s);
  EXPECT_EQ(left("UNLIMITED|UNLIMITED|"), 0s);
  EXPECT_EQ(left(""), -1s);
}

TEST(SlurmJobState, TellsSlurmsEndingsApart) {
  EXPECT_EQ(state(""), "no answer");
  EXPECT_EQ(state("slurm_load_jobs error"), "no answer");
  EXPECT_EQ(state("RUNNING|None|1|N/A|\n"), "runs");
  EXPECT_EQ(state("COMPLETING|None|1|N/A|"), "Cancelled");
  EXPECT_EQ(state("COMPLETING|TimeLimit|1|N/A|"), "Failed TimeLimit");
  EXPECT_EQ(state("TIMEOUT|None|1|N/A|"), "Failed TimeLimit");
  EXPECT_EQ(state("COMPLETING|OutOfMemory|1|N/A|"), "Failed OutOfMemory");
  EXPECT_EQ(state("COMPLETING|NodeDown|1|N/A|"), "Failed NodeLost");
  EXPECT_EQ(state("COMPLETING|None|1|2030-01-01T00:00:00|"), "Failed Preempted");
  EXPECT_EQ(state("RUNNING|None|1|2030-01-01T00:00:00|"), "Pending Preempted");
  EXPECT_EQ(state("COMPLETING|BeginTime|2|N/A|"), "Pending Preempted, requeued");
}

TEST(SlurmJobState, ASilentNodeExplainsARequeueUnlessItIsPreemption) {
  const Verdict silent{.reason = Reason::NodeLost};
  EXPECT_EQ(state("COMPLETING|None|2|N/A|", silent), "Pending NodeLost, requeued");
  EXPECT_EQ(state("COMPLETING|None|2|2030-01-01T00:00:00|", silent), "Pending Preempted, requeued");
}

TEST(MasterChoice, OffersTheNameOnlyIfItIsARealAddress) {
  const std::vector<InterfaceAddress> own{
      {"lo", "127.0.0.1", true}, {"docker0", "172.17.0.1"}, {"eth0", "10.0.0.1"}};
  EXPECT_EQ(master_choices("a", {"10.0.0.1"}, own), (Strings{"a", "10.0.0.1", "172.17.0.1"}));
  EXPECT_EQ(master_choices("a", {"127.0.1.1"}, own), (Strings{"172.17.0.1", "10.0.0.1"}));
  EXPECT_EQ(master_choices("a", {}, {own[0]}), Strings{"127.0.0.1"});
}

TEST(MasterChoice, TakesTheFirstThatAllReachOrNamesAPair) {
  const NodeReport a{.host = "a", .routes = {{"x", "eth0"}, {"y", "ib0"}}};
  const NodeReport b{.host = "b", .routes = {{"y", "ib0"}}};
  const NodeReport c{.host = "c", .routes = {{"x", "eth0"}}};
  const Topology topology = Topology::requested({.nodes = 4, .ranks_per_node = 2});
  EXPECT_EQ(std::get<std::string>(choose_master({"x", "y"}, {&a, &a}, topology)), "x");
  EXPECT_EQ(std::get<std::string>(choose_master({"x", "y"}, {&a, &b}, topology)), "y");
  const auto verdict = std::get<Verdict>(choose_master({"x", "y"}, {&a, &b, &b, &c}, topology));
  EXPECT_EQ(verdict.reason, Reason::Unreachable);
  EXPECT_THAT(verdict.message, testing::StartsWith("c cannot reach a at y"));
  EXPECT_EQ(verdict.culprits, (std::vector{6, 7}));
}

TEST(CpuShares, AreNearlyEqualAndNeverEmpty) {
  EXPECT_EQ(share_of({0, 8, 1, 9, 2}, 0, 2), (std::vector{0, 8}));
  EXPECT_EQ(share_of({0, 8, 1, 9, 2}, 1, 2), (std::vector{1, 9, 2}));
  EXPECT_EQ(share_of({4, 5}, 1, 4), std::vector{4});
  EXPECT_EQ(share_of({4, 5}, 3, 4), std::vector{5});
  EXPECT_TRUE(share_of({}, 0, 1).empty());
}

}  // namespace
}  // namespace muster
