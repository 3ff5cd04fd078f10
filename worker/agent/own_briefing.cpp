#include "worker/agent/own_briefing.h"

#include <arpa/inet.h>

#include <algorithm>

namespace muster {
namespace {

void expect_of_leader(bool holds, const char* what) {
  if (!holds) throw Error(ErrorKind::Forbidden, formatted("its leader sent {}", what));
}

bool is_device_among(const std::string& device, const Strings& gpus) {
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (device == formatted("cuda:{}", i)) return true;
  }
  return device == "cpu";
}

NodePlan vetted_plan(const NodePlan& told, const JobSpec& spec, const NodeReport& report) {
  expect_of_leader(told.index >= 0 && told.index < told.node_count &&
                       told.node_count <= spec.nodes && told.size() == spec.ranks_per_node,
                   "a place that the job does not have");
  expect_of_leader(told.dist_backend == "nccl" || told.dist_backend == "gloo",
                   "an unknown backend of PyTorch's");
  NodePlan plan = Topology::of(spec, told.node_count).nodes[told.index];
  plan.host = report.host;
  plan.dist_backend = told.dist_backend;
  plan.shares_host = told.shares_host;
  plan.isolates_ranks = told.isolates_ranks;
  const auto is_own = [&](const std::string& gpu) { return contains(report.gpus, gpu); };
  for (int i = 0; i < plan.size(); ++i) {
    const RankPlace& from = told.ranks[i];
    expect_of_leader(std::ranges::all_of(from.gpus, is_own) &&
                         std::ranges::all_of(from.visible_gpus.value_or(Strings()), is_own) &&
                         is_device_among(from.device, report.gpus),
                     "a GPU that this node does not have");
    plan.ranks[i] = {plan.ranks[i].rank, plan.isolates_ranks ? 0 : i, from.gpus, from.visible_gpus,
                     from.device};
  }
  return plan;
}

bool is_numeric_endpoint(const std::string& address, int port) {
  in6_addr parsed{};
  return port > 0 && port <= 65535 &&
         (inet_pton(AF_INET, address.c_str(), &parsed) == 1 ||
          inet_pton(AF_INET6, address.c_str(), &parsed) == 1);
}

CheckOrder vetted_check(const CheckOrder& told, const CheckReport& own) {
  const auto is_peer = [](const CheckPeer& it) { return is_numeric_endpoint(it.address, it.port); };
  expect_of_leader(told.peers.size() <= kPeersOfEach && std::ranges::all_of(told.peers, is_peer),
                   "peers that are not addresses, or too many");
  if (const auto& pair = told.pair) {
    expect_of_leader(is_numeric_endpoint(pair->address, pair->port) &&
                         (pair->rank == 1 || (pair->rank == 0 && pair->port == own.pair_port)) &&
                         pair->gpus >= 0 && pair->gpus <= own.gpus,
                     "a pair that this node cannot be in");
  }
  return {told.round, told.machine, told.peers, told.pair};
}

}  // namespace

MUSTER_RECORD(OwnBriefing, format, key, briefing);

DesiredState vetted(const DesiredState& told, const Briefing& job, const NodeReport& report) {
  // Built up field by field, so that one which is added later is not taken unchecked.
  DesiredState desired;
  desired.version = told.version;
  desired.want = told.want;
  desired.stalled = told.stalled;  // Only compared with our own ranks' pids.
  desired.grace = std::clamp<Duration>(told.grace, 0s, job.spec.failure_policy.grace_period);
  desired.attempt = {
      job.job_id, job.checkpoint_dir, {}, told.attempt.attempt, told.attempt.restarts};
  const Master& master = told.attempt.master;
  const LeaderRoute* route = report.route_to(master.addr);
  if (route != nullptr) desired.interface = route->interface;
  if (told.check && report.check) desired.check = vetted_check(*told.check, *report.check);
  if (told.want != Want::Run && told.plan.ranks.empty()) return desired;

  // A spare that cannot reach it is only spared its preparations.
  if (route == nullptr && told.want != Want::Run) return desired;
  expect_of_leader(route != nullptr && master.port > 0 && master.port <= 65535,
                   "an address at which this node has not reached it");
  desired.attempt.master = master;
  desired.plan = vetted_plan(told.plan, job.spec, report);
  return desired;
}

}  // namespace muster
