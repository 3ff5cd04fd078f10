#include "worker/leader/node_checks.h"

#include <algorithm>

#include "common/sequences.h"

namespace muster {
namespace {

// An agent ends its own check first, and says so.
constexpr Duration kTimeToAnswer = 5s;

CheckedNodes checkable_nodes(const Roster& roster) {
  CheckedNodes nodes;
  for (const Roster::Node& node : roster.all()) {
    if (node.is_usable() && node.report.check) nodes.push_back(&node);
  }
  return nodes;
}

// By node, on the first network that all of them have. Empty if there is none.
std::map<int, std::string> addresses_of(const CheckedNodes& nodes) {
  if (nodes.empty()) return {};
  for (const LeaderRoute& route : nodes.front()->report.routes) {
    std::map<int, std::string> addresses;
    for (const Roster::Node* node : nodes) {
      if (const auto own = lookup(node->report.check->addresses, route.address))
        addresses[node->number] = *own;
    }
    if (addresses.size() == nodes.size()) return addresses;
  }
  return {};
}

void add_peers(CheckedNodes nodes, std::map<int, CheckOrder>& orders) {
  std::erase_if(nodes, [](const Roster::Node* it) { return it->report.check->port == 0; });
  const auto addresses = addresses_of(nodes);
  for (std::size_t from = 0; from < addresses.size(); ++from) {
    for (std::size_t step = 1; step <= std::min(kPeersOfEach, nodes.size() - 1); ++step) {
      const Roster::Node& to = *nodes[(from + step) % nodes.size()];
      orders[nodes[from]->number].peers.push_back(
          {to.number, addresses.at(to.number), to.report.check->port});
    }
  }
}

}  // namespace

void NodeChecks::begin_launch(const Roster& roster, Instant time) {
  if (std::exchange(has_launched_, true)) return;
  std::map<int, CheckOrder> orders;
  add_peers(checkable_nodes(roster), orders);
  begin_round(std::move(orders), time + kTimeForFirstCheck);
}

void NodeChecks::begin_after_failure(const Roster& roster, Wanted wanted, Instant time) {
  if (wanted_) return;
  wanted_ = wanted;
  const CheckedNodes nodes = checkable_nodes(roster);
  std::map<int, CheckOrder> orders;
  for (const Roster::Node* node : nodes) {
    if (wanted.everything || (wanted.gpus && node->place && node->report.check->gpus > 0))
      orders[node->number].machine = true;
  }
  if (wanted.everything) add_peers(nodes, orders);
  begin_round(std::move(orders), time + kTimeForCheck);
}

void NodeChecks::forget_failure() {
  wanted_.reset();
  blamed_.clear();
  search_.reset();
  partners_.clear();
  orders_.clear();
}

void NodeChecks::begin_round(std::map<int, CheckOrder> orders, Instant deadline) {
  has_changed_ |= !orders.empty() || !orders_.empty();
  orders_ = std::move(orders);
  ++round_;
  for (auto& [number, order] : orders_) order.round = round_;
  deadline_ = deadline + kTimeToAnswer;
}

bool NodeChecks::has_answered(const Roster::Node& node) const {
  return node.report.check && node.report.check->round == round_;
}

std::vector<int> NodeChecks::awaited(const Roster& roster) const {
  // The other half of a pair would wait for it until its time-out.
  const auto has_left_its_pair = [&](const Roster::Node& node) {
    const auto pair = has_answered(node) ? node.report.check->pair : std::nullopt;
    return node.is_out() || (pair && (pair->skipped || !pair->error.empty()));
  };
  std::vector<int> numbers;
  for (const auto& [number, order] : orders_) {
    const Roster::Node& node = roster.node(number);
    if (!node.is_out() && !has_answered(node) &&
        !(order.pair && has_left_its_pair(roster.node(partners_.at(number)))))
      numbers.push_back(number);
  }
  return numbers;
}

std::vector<CheckFinding> NodeChecks::advance(const Roster& roster, bool asks_for_gpus,
                                              Instant time) {
  CheckedNodes fresh = checkable_nodes(roster);
  std::erase_if(fresh, [&](const Roster::Node* it) { return !judged_.insert(it->number).second; });
  std::vector<CheckFinding> findings;
  if (!fresh.empty()) findings = judge_machines(roster, fresh, asks_for_gpus);
  if (is_busy() && (time >= deadline_ || awaited(roster).empty()))
    append(findings, end_round(roster, time));
  for (const CheckFinding& finding : findings) {
    if (finding.node) blamed_.insert(*finding.node);
  }
  return findings;
}

std::vector<CheckFinding> NodeChecks::end_round(const Roster& roster, Instant time) {
  if (search_) {
    if (note_pairs(roster)) return search_pairs(roster, time);
    begin_round({}, time);
    return {};
  }
  std::map<int, CheckOrder> done;
  CheckedNodes machines;
  for (const auto& [number, order] : orders_) {
    const Roster::Node& node = roster.node(number);
    if (node.is_out() || !has_answered(node)) continue;
    done[number] = order;
    if (order.machine) machines.push_back(&node);
  }
  std::vector<CheckFinding> findings = judge_machines(roster, machines, true);
  append(findings, judge_links(roster, done));
  begin_round({}, time);
  const auto is_explained = [](const CheckFinding& it) { return it.node && it.is_fatal; };
  if (!wanted_ || !wanted_->pairs || std::ranges::any_of(findings, is_explained)) return findings;
  std::vector<int> numbers;
  for (const auto& [number, address] : addresses_of(checkable_nodes(roster)))
    numbers.push_back(number);
  if (std::ssize(numbers) < PairSearch::kFewestNodes) return findings;
  search_.emplace(std::move(numbers));
  append(findings, search_pairs(roster, time));
  return findings;
}

// Returns whether the search can go on.
bool NodeChecks::note_pairs(const Roster& roster) {
  for (const auto& [number, order] : orders_) {
    if (order.pair->rank != 0) continue;
    PairSearch::Trial trial{{number, partners_.at(number)}};
    int answers = 0;
    for (const Roster::Node* node : {&roster.node(number), &roster.node(trial.pair.second)}) {
      if (node->is_out()) return false;
      if (!has_answered(*node) || !node->report.check->pair) continue;
      const PairResult& result = *node->report.check->pair;
      if (result.skipped) return false;
      ++answers;
      if (trial.error.empty()) trial.error = result.error;
      trial.seconds = std::max(trial.seconds, result.seconds);
    }
    if (answers < 2 && trial.error.empty()) return false;
    search_->note(std::move(trial));
  }
  return true;
}

std::vector<CheckFinding> NodeChecks::search_pairs(const Roster& roster, Instant time) {
  const auto addresses = addresses_of(checkable_nodes(roster));
  std::map<int, CheckOrder> orders;
  for (const auto& [first, second] : search_->next_round()) {
    if (!addresses.contains(first) || !addresses.contains(second)) continue;
    const CheckReport& host = *roster.node(first).report.check;
    const int gpus =
        wanted_->pairs_use_gpus ? std::min(host.gpus, roster.node(second).report.check->gpus) : 0;
    orders[first].pair = {addresses.at(first), host.pair_port, 0, gpus};
    orders[second].pair = {addresses.at(first), host.pair_port, 1, gpus};
    partners_[first] = second;
    partners_[second] = first;
  }
  begin_round(std::move(orders), time + kTimeForPair);
  std::vector<CheckFinding> findings;
  if (is_busy()) return findings;
  for (const PairSearch::Culprit& culprit : search_->culprits())
    findings.push_back(blame_for_pairs(roster, culprit));
  return findings;
}

std::string NodeChecks::progress(const Roster& roster) const {
  const std::vector<int> numbers = awaited(roster);
  return formatted("Waiting for {} {} to {}.", numbers.size() == 1 ? "node" : "nodes",
                   ranges(numbers),
                   search_   ? "run a collective in pairs, to find a bad node"
                   : wanted_ ? "be checked"
                             : "connect to the others");
}

std::optional<CheckOrder> NodeChecks::order_for(int number) const {
  const auto order = orders_.find(number);
  return order == orders_.end() ? std::nullopt : std::optional(order->second);
}

}  // namespace muster
