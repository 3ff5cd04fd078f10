#include "ddp/placement.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "base/usage.h"
#include "error_of.h"

namespace muster::runtime {
namespace {

using Variables = std::map<std::string, std::string>;

Placement place(const Variables& variables) {
  return read_placement([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

TEST(Placement, IsOneRankWithoutALauncher) {
  const Placement placement = place({{"MUSTER_AGENT", "@agent"}});
  EXPECT_EQ(placement.rank, 0);
  EXPECT_EQ(placement.world_size, 1);
  EXPECT_EQ(placement.agent_socket, "@agent");
}

TEST(Placement, ReadsTheLaunchersVariables) {
  const Placement placement =
      place({{"RANK", "2"}, {"WORLD_SIZE", "3"}, {"MASTER_ADDR", "::1"}, {"MASTER_PORT", "41873"}});
  EXPECT_EQ(placement.rank, 2);
  EXPECT_EQ(placement.world_size, 3);
  EXPECT_EQ(placement.master_host, "::1");
  EXPECT_EQ(placement.master_port, 41873);
}

TEST(Placement, RefusesAnIncompleteOrImpossibleJob) {
  const std::string unset =
      " is not set; set all of RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, or none to run alone";
  const struct {
    Variables variables;
    std::string message;
  } cases[] = {
      {{{"RANK", "0"}}, "WORLD_SIZE" + unset},
      {{{"WORLD_SIZE", "2"}}, "RANK" + unset},
      {{{"RANK", "1"}, {"WORLD_SIZE", "2"}}, "MASTER_ADDR" + unset},
      {{{"RANK", "2"}, {"WORLD_SIZE", "2"}}, "RANK must be a whole number from 0 to 1, not '2'"},
      {{{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"MASTER_ADDR", "::1"}, {"MASTER_PORT", "65536"}},
       "MASTER_PORT must be a whole number from 1 to 65535, not '65536'"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(error_of<UsageError>([&] { place(c.variables); }), c.message);
  }
}

}  // namespace
}  // namespace muster::runtime
