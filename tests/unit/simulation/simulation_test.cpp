#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "unit/simulation/world.h"

namespace muster::simulation {
namespace {

constexpr unsigned kSchedules = 10'000;

TEST(Simulation, EveryJobEndsOnceAndAttemptsNeverOverlap) {
  std::map<std::string, int> kinds;
  for (unsigned seed = 0; seed < kSchedules; ++seed) {
    const auto [violation, status] = World(seed, {}).run();
    ASSERT_EQ(violation, "") << "seed " << seed << ": " << to_json(status, Layout::Indented);
    ++kinds[status.verdict ? name_of(status.verdict->reason) : name_of(status.phase)];
    if (status.phase == Phase::Succeeded && status.restarts > 0) ++kinds["restarted"];
    if (status.phase == Phase::Succeeded && status.disruptions > 0) ++kinds["requeued"];
    for (std::size_t next = 1; next < status.attempts.size(); ++next) {
      const Attempt &before = status.attempts[next - 1], &after = status.attempts[next];
      if (before.launch != after.launch) continue;
      if (after.nodes != before.nodes) ++kinds[after.nodes < before.nodes ? "shrunk" : "grown"];
      if (after.nodes == before.nodes && status.uncounted_restarts > 0) ++kinds["spare"];
    }
  }
  for (const char* kind : {"Succeeded", "Cancelled", "RankFailed", "NodeLost", "LaunchFailed",
                           "TimeLimit", "restarted", "requeued", "shrunk", "grown", "spare"}) {
    EXPECT_GE(kinds[kind], 50) << "too few schedules reach " << kind;
    RecordProperty(kind, kinds[kind]);
  }
}

TEST(Simulation, NoticesWhenASafeguardIsTakenAway) {
  for (const auto safeguard :
       {&Safeguards::waits_out_the_last_launch, &Safeguards::ranks_die_with_their_lease,
        &Safeguards::agents_sweep_before_they_say_so}) {
    Safeguards fewer;
    fewer.*safeguard = false;
    std::string violation;
    for (unsigned seed = 0; seed < kSchedules && violation.empty(); ++seed)
      violation = World(seed, fewer).run().violation;
    EXPECT_THAT(violation, testing::HasSubstr("attempt"));
  }
}

}  // namespace
}  // namespace muster::simulation
