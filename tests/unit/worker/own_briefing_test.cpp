#include "worker/agent/own_briefing.h"

#include <gtest/gtest.h>

namespace muster {
namespace {

class Vetting : public testing::Test {
 protected:
  Vetting() {
    job.spec.nodes = job.spec.ranks_per_node = 2;
    job.spec.gpus_per_rank = 1;
    report.host = "b";
    report.gpus = {"4", "5"};
    report.routes = {{"10.0.0.1", "eth0"}};
    told.version = 3;
    told.want = Want::Run;
    told.attempt = {"own", "/own", {"10.0.0.1", 4100}, 2, 1};
    told.interface = "eth0";
    told.plan = plan_ranks(job.spec, {{"a", {"0", "1"}}, {"b", report.gpus}}).nodes[1];
  }

  Briefing job{"own", "/own", {}};
  NodeReport report;
  DesiredState told;
};

TEST_F(Vetting, KeepsAnHonestPlan) { EXPECT_EQ(to_json(vetted(told, job, report)), to_json(told)); }

TEST_F(Vetting, TakesNoTextOrSignalFromTheLeader) {
  DesiredState odd = told;
  odd.attempt.job_id = "../other";
  odd.attempt.checkpoint_dir = "/etc";
  odd.interface = "tun0";
  odd.signal = SIGSTOP;
  odd.plan.host = "$(id)";
  odd.plan.ranks[1].rank = -7;
  EXPECT_EQ(to_json(vetted(odd, job, report)), to_json(told));
}

TEST_F(Vetting, TakesOnlyNumbersAndAddressesForACheck) {
  report.check = {.pair_port = 7000, .gpus = 2};
  told.check = {.round = 1, .peers = {{0, "fd00::1", 80}}, .pair = {{"10.0.0.1", 7000, 0, 2}}};
  EXPECT_EQ(to_json(vetted(told, job, report)), to_json(told));
  for (const PairOrder& pair :
       {PairOrder{"--help", 7000, 1, 2}, {"10.0.0.1", 22, 0, 2}, {"10.0.0.1", 7000, 1, 3}}) {
    told.check->pair = pair;
    EXPECT_THROW(vetted(told, job, report), Error) << to_json(pair);
  }
}

TEST_F(Vetting, RefusesWhatTheNodeDoesNotHave) {
  const std::vector<std::pair<const char*, void (*)(DesiredState&)>> changes{
      {"address", [](DesiredState& it) { it.attempt.master.addr = "10.0.0.9"; }},
      {"port", [](DesiredState& it) { it.attempt.master.port = 0; }},
      {"place", [](DesiredState& it) { it.plan.index = 2; }},
      {"size", [](DesiredState& it) { it.plan.node_count = 3; }},
      {"no ranks", [](DesiredState& it) { it.plan.ranks.clear(); }},
      {"backend", [](DesiredState& it) { it.plan.dist_backend = "mpi"; }},
      {"gpu", [](DesiredState& it) { it.plan.ranks[0].gpus = {"0"}; }},
      {"visible", [](DesiredState& it) { it.plan.ranks[0].visible_gpus = Strings{"4,0"}; }},
      {"device", [](DesiredState& it) { it.plan.ranks[0].device = "cuda:2"; }}};
  for (const auto& [name, change] : changes) {
    DesiredState odd = told;
    change(odd);
    EXPECT_THROW(vetted(odd, job, report), Error) << name;
  }
}

}  // namespace
}  // namespace muster
