#include "jobspec/plan/device_warnings.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace muster {
namespace {

TEST(DeviceWarnings, SayWhenRanksGetLessThanExpected) {
  const NodeOffer bare{"bare"}, one{"one", {"0"}}, two{"two", {"0", "1"}};
  const NodeOffer broken{.host = "broken", .gpu_fault = "no driver"};
  const NodeOffer unseen{.is_stand_in = true};
  const NodeOffer mig{"mig", {"MIG-a", "MIG-b", "MIG-c", "MIG-d"}};
  const struct {
    std::optional<double> gpus;
    std::vector<NodeOffer> offers;
    std::string want;
    LaunchMode launch = LaunchMode::Rank;
  } cases[] = {{{}, {bare, bare}, ""},
               {{}, {two}, ""},
               {{}, {one}, "one has 1 GPU for 2 ranks"},
               {{}, {two, bare}, "bare has 0 GPUs for 2 ranks"},
               {{}, {two, broken}, "the GPUs of broken cannot be listed: no driver"},
               {{}, {unseen}, "asks for no GPUs"},
               {0, {one, broken, unseen}, ""},
               {1, {mig}, ""},
               {2, {mig}, "others stay idle"},
               {{}, {mig}, "all get the same one", LaunchMode::Node},
               {0, {mig}, "", LaunchMode::Node}};
  for (const auto& c : cases) {
    const JobSpec spec{.ranks_per_node = 2, .launch = c.launch, .gpus_per_rank = c.gpus};
    const auto warnings = device_warnings(spec, c.offers);
    ASSERT_EQ(warnings.size(), c.want.empty() ? 0U : 1U) << c.want << " " << c.offers[0].host;
    for (const Verdict& warning : warnings)
      EXPECT_THAT(warning.message, testing::HasSubstr(c.want));
  }
}

}  // namespace
}  // namespace muster
