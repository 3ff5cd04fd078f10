#include "jobspec/plan/rank_plan.h"

#include <algorithm>
#include <set>

#include "common/error.h"

namespace muster {
namespace {

Strings slice(const Strings& words, int first, int count) {
  const auto size = static_cast<int>(words.size());
  return {words.begin() + std::min(first, size), words.begin() + std::min(first + count, size)};
}

void give_gpus(const JobSpec& spec, const Strings& pool, int index, bool isolated,
               RankPlace& place) {
  const int on_node = spec.gpus_per_node();
  const int each = spec.shares_gpus() ? 1 : static_cast<int>(*spec.gpus_per_rank);
  // Sharers are spread evenly: 4 ranks of 0.3 on 2 GPUs are 2 and 2, not 3 and 1.
  const int first = spec.shares_gpus() ? index * on_node / spec.ranks_per_node : index * each;
  place.gpus = slice(pool, first, each);
  place.visible_gpus = isolated ? place.gpus : slice(pool, 0, on_node);
  if (each > 0) place.device = formatted("cuda:{}", isolated ? 0 : first);
}

bool is_mig(const std::string& gpu) { return gpu.starts_with("MIG-"); }

bool has_gpu_for_every_rank(const JobSpec& spec, const std::vector<NodeOffer>& offers) {
  return std::all_of(offers.begin(), offers.end(), [&](const NodeOffer& offer) {
    return std::ssize(offer.gpus) >= spec.ranks_per_node;
  });
}

}  // namespace

bool uses_mig(const JobSpec& spec, const std::vector<NodeOffer>& offers) {
  const bool gets_gpus =
      spec.gpus_per_rank ? *spec.gpus_per_rank > 0 : has_gpu_for_every_rank(spec, offers);
  return gets_gpus && std::any_of(offers.begin(), offers.end(), [](const NodeOffer& offer) {
           return std::any_of(offer.gpus.begin(), offer.gpus.end(), is_mig);
         });
}

Topology plan_ranks(const JobSpec& spec, const std::vector<NodeOffer>& offers) {
  std::map<std::string, int> nodes_on_host;
  for (const auto& offer : offers) {
    ++nodes_on_host[offer.host];
    if (std::ssize(offer.gpus) < spec.gpus_per_node()) {
      throw Error(ErrorKind::Usage,
                  formatted("the job needs {} on each node, and {} has {}",
                            counted(spec.gpus_per_node(), "GPU"), offer.host, offer.gpus.size()),
                  "lower `gpusPerRank` or `ranksPerNode`, or check CUDA_VISIBLE_DEVICES there");
    }
  }

  const bool gpu_for_every_rank = has_gpu_for_every_rank(spec, offers);
  // A process uses only the first MIG instance that it sees, and then no whole GPU.
  const bool isolated =
      spec.isolates_ranks() || (spec.launch == LaunchMode::Rank && uses_mig(spec, offers));
  Topology topology = Topology::of(spec, static_cast<int>(offers.size()));
  std::map<std::string, std::size_t> given_on_host;
  std::set<std::pair<std::string, std::string>> gpus_in_use;
  // NCCL refuses two ranks on one GPU.
  bool nccl_works = !spec.shares_gpus();
  for (NodePlan& node : topology.nodes) {
    const NodeOffer& offer = offers.at(node.index);
    node.host = offer.host;
    node.shares_host = nodes_on_host[offer.host] * node.size() > 1;
    node.isolates_ranks = isolated;
    for (RankPlace& place : node.ranks) {
      const int index = place.local_rank;
      if (isolated) place.local_rank = 0;
      if (spec.gpus_per_rank) {
        give_gpus(spec, offer.gpus, index, isolated, place);
      } else if (gpu_for_every_rank && isolated) {
        // Nodes on one machine are all offered the same instances.
        place.gpus = {offer.gpus[given_on_host[offer.host]++ % offer.gpus.size()]};
        place.visible_gpus = place.gpus;
        place.device = "cuda:0";
      } else if (gpu_for_every_rank) {
        place.gpus = {offer.gpus[index]};
        place.device = formatted("cuda:{}", index);
      }
      nccl_works &= !place.gpus.empty() && gpus_in_use.emplace(offer.host, place.gpus[0]).second;
      // MIG devices may be parts of one GPU, and their ids do not tell.
      nccl_works = nccl_works && !(node.shares_host && is_mig(place.gpus[0]));
    }
  }
  for (auto& node : topology.nodes) node.dist_backend = nccl_works ? "nccl" : "gloo";
  return topology;
}

std::vector<NodeOffer> split_machine(const JobSpec& spec, const std::string& host,
                                     const Strings& gpus, bool with_spares) {
  const int count = with_spares ? spec.nodes_with_spares() : spec.nodes;
  std::vector<NodeOffer> offers;
  offers.reserve(count);
  const int each = spec.gpus_per_node();
  for (int node = 0; node < count; ++node) {
    offers.push_back({host, spec.gpus_per_rank ? slice(gpus, node * each, each) : gpus});
  }
  return offers;
}

int trials_on_one_gpu(const JobSpec& job) {
  return static_cast<int>(1 / job.share_of_each_gpu() + 1e-9);
}

int cpus_per_node(const JobSpec& job) { return job.ranks_per_node * job.cpus_per_rank.value_or(1); }

int trials_that_fit(const JobSpec& job, int cpus, int gpus) {
  const int by_cpus = cpus / cpus_per_node(job);
  if (job.gpus_per_node() == 0) return by_cpus;
  return std::min(by_cpus, gpus / job.gpus_per_node() * trials_on_one_gpu(job));
}

}  // namespace muster
