#include "worker/leader/pair_search.h"

#include <algorithm>
#include <limits>
#include <map>

namespace muster {
namespace {

constexpr int kMostRounds = 3;
// Healthy pairs differ, by the switches between them and by other jobs' traffic.
constexpr double kSlowFactor = 4, kSlowMargin = 0.25;

}  // namespace

double PairSearch::fastest() const {
  double seconds = std::numeric_limits<double>::infinity();
  for (const Trial& trial : trials_) {
    if (trial.error.empty()) seconds = std::min(seconds, trial.seconds);
  }
  return seconds;
}

std::set<int> PairSearch::passed() const {
  const double limit = fastest() * kSlowFactor + kSlowMargin;
  std::set<int> nodes;
  for (const auto& [pair, error, seconds] : trials_) {
    if (error.empty() && seconds <= limit) nodes.insert({pair.first, pair.second});
  }
  return nodes;
}

std::vector<PairSearch::Pair> PairSearch::next_round() {
  const int round = rounds_++;
  if (round >= kMostRounds) return {};
  // Any two of their pairs share a node, so only all three show which is slow.
  if (std::ssize(nodes_) == kFewestNodes) return {{nodes_[round], nodes_[(round + 1) % 3]}};
  const std::set<int> good = passed();
  if (good.empty() && trials_.size() > 2) return {};  // The job itself is at fault.

  std::set<int> done;
  for (const Culprit& culprit : culprits()) done.insert(culprit.node);
  std::vector<int> partners = nodes_;
  std::ranges::stable_partition(partners, [&](int node) { return good.contains(node); });
  std::vector<Pair> pairs;
  for (const int suspect : nodes_) {
    if (good.contains(suspect) || done.contains(suspect)) continue;
    const auto partner = std::ranges::find_if(partners, [&](int it) {
      return it != suspect && !done.contains(it) && !tried_.contains(std::minmax(suspect, it));
    });
    if (partner == partners.end()) continue;
    pairs.emplace_back(suspect, *partner);
    tried_.insert(std::minmax(suspect, *partner));
    done.insert({suspect, *partner});
  }
  return pairs;
}

std::vector<PairSearch::Culprit> PairSearch::culprits() const {
  const std::set<int> good = passed();
  std::map<int, std::vector<Trial>> failures;
  for (const Trial& trial : trials_) {
    for (const int node : {trial.pair.first, trial.pair.second}) {
      if (!good.contains(node)) failures[node].push_back(trial);
    }
  }
  const auto had_good_partner = [&](const Trial& it) {
    return good.contains(it.pair.first) || good.contains(it.pair.second);
  };
  std::vector<Culprit> found;
  for (const auto& [node, trials] : failures) {
    if (trials.size() > 1 && std::ranges::any_of(trials, had_good_partner))
      found.push_back({node, trials, fastest()});
  }
  if (found.size() * 2 > nodes_.size()) found.clear();
  return found;
}

}  // namespace muster
