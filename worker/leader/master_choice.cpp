#include "worker/leader/master_choice.h"

#include <algorithm>

#include "common/sequences.h"

namespace muster {
namespace {

constexpr std::size_t kMostChoices = 16;

}  // namespace

Strings master_choices(const std::string& name, const Strings& name_resolves_to,
                       const std::vector<InterfaceAddress>& own) {
  Strings choices;
  for (const auto& candidate : own) {
    if (!candidate.loopback && !contains(choices, candidate.address))
      choices.push_back(candidate.address);
  }
  std::stable_partition(choices.begin(), choices.end(), [&](const std::string& address) {
    return contains(name_resolves_to, address);
  });
  if (!name_resolves_to.empty() && contains(choices, name_resolves_to[0])) {
    choices.insert(choices.begin(), name);
  }
  if (choices.empty()) choices = {"127.0.0.1"};
  keep_first(choices, kMostChoices);
  return choices;
}

std::variant<std::string, Verdict> choose_master(const Strings& choices,
                                                 const std::vector<const NodeReport*>& nodes,
                                                 const Topology& topology) {
  std::string best;
  std::vector<int> fewest_missing;
  for (const auto& choice : choices) {
    std::vector<int> missing;
    for (int node = 0; node < std::ssize(nodes); ++node) {
      if (nodes[node]->route_to(choice) == nullptr) missing.push_back(node);
    }
    if (missing.empty()) return choice;
    if (best.empty() || missing.size() < fewest_missing.size()) {
      best = choice;
      fewest_missing = missing;
    }
  }
  const int node = fewest_missing.at(0);
  Strings reached;
  for (const auto& route : nodes[node]->routes) reached.push_back(route.address);
  Verdict verdict =
      unreachable(nodes[node]->host, nodes[0]->host,
                  {formatted("{} reaches only {}", nodes[node]->host, join(reached, ", "))});
  verdict.message =
      formatted("{} cannot reach {} at {}, and no other address works for every node.",
                nodes[node]->host, nodes[0]->host, best);
  verdict.culprits = topology.nodes.at(node).rank_numbers();
  return verdict;
}

}  // namespace muster
