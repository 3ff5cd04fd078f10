#include "worker/leader/roster.h"

#include <algorithm>

namespace muster {
namespace {

constexpr int kFailuresToMove = 2;

}  // namespace

Roster::Roster(int size, int members) {
  node(size - 1);
  for (int place = 0; place < members; ++place) members_.emplace_back(&node(place))->place = place;
}

Roster::Node& Roster::node(int number) {
  while (std::ssize(nodes_) <= number) nodes_.push_back({static_cast<int>(nodes_.size())});
  return nodes_.at(number);
}

const Roster::Node& Roster::node(int number) const {
  static const Node unheard;
  return number < std::ssize(nodes_) ? nodes_.at(number) : unheard;
}

bool Roster::has_enough(int fewest) const {
  return nodes_[0].is_usable() && std::ranges::count_if(nodes_, &Node::is_usable) >= fewest &&
         std::ranges::none_of(nodes_, &Node::may_have_ranks);
}

bool Roster::may_have_enough(int fewest) const {
  return !nodes_[0].is_out() &&
         std::ssize(nodes_) - std::ranges::count_if(nodes_, &Node::is_out) >= fewest;
}

bool Roster::fill(int wanted) {
  const std::vector<Node*> before = members_;
  std::deque<Node*> spares;
  for (Node& node : nodes_) {
    if (!node.place && node.is_usable()) spares.push_back(&node);
  }
  std::ranges::stable_partition(
      spares, [&](const Node* spare) { return !suspicion_ || spare != suspicion_->node; });
  members_.resize(wanted);
  for (Node*& member : members_) {
    if (member != nullptr && member->is_usable()) continue;
    member = spares.empty() ? nullptr : spares.front();
    if (!spares.empty()) spares.pop_front();
  }
  for (std::size_t place = 0; place < members_.size();) {
    if (members_[place] != nullptr) {
      ++place;
    } else {
      members_[place] = members_.back();
      members_.pop_back();
    }
  }
  move_suspect();
  for (Node& node : nodes_) node.place.reset();
  for (int place = 0; place < std::ssize(members_); ++place) members_[place]->place = place;
  return members_ != before;
}

void Roster::move_suspect() {
  if (!suspicion_ || suspicion_->failures < kFailuresToMove) return;
  const auto [suspect, place, failures] = *suspicion_;
  if (place == 0 || place >= std::ssize(members_) || members_[place] != suspect) return;
  for (Node& node : nodes_) {
    if (!node.is_usable() || std::ranges::count(members_, &node) > 0) continue;
    members_[place] = &node;
    return;
  }
  if (members_.size() > 2) std::swap(members_[place], members_[place == 1 ? 2 : 1]);
}

Roster::Node* Roster::note_failure(std::optional<int> blamed_place) {
  const auto before = std::exchange(suspicion_, std::nullopt);
  if (!blamed_place) return nullptr;
  Node* const blamed = members_.at(*blamed_place);
  suspicion_ = {blamed, *blamed_place};
  if (!before || before->node != blamed) return nullptr;
  suspicion_->failures = before->failures + 1;
  return before->place != *blamed_place && before->failures >= kFailuresToMove ? blamed : nullptr;
}

Roster::Node* Roster::note_success() {
  return suspicion_ && !suspicion_->node->place && suspicion_->node->is_usable() ? suspicion_->node
                                                                                 : nullptr;
}

}  // namespace muster
