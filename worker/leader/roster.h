// A launch's nodes, and which of them run ranks. A node is known by its agent's number for the
// whole launch, and has a place in the topology only while it is a member. The others are spares.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "worker/protocol/messages.h"

namespace muster {

class Roster {
 public:
  struct Node {
    int number = 0;
    std::optional<int> place = {};
    NodeReport report = {};
    std::optional<Instant> heard_at = {};
    bool lost = false;
    bool may_have_ranks = false;        // it was given up while it still answered
    std::optional<Verdict> fault = {};  // of the machine's own

    // Whether it will never run ranks again.
    [[nodiscard]] bool is_out() const {
      return lost || fault || report.trouble || report.signal != 0;
    }
    [[nodiscard]] bool is_usable() const { return report.ready && !is_out(); }
  };

  // The first `members` of `size` nodes have places. Node 0 is the leader's, and keeps place 0.
  Roster(int size, int members);
  Roster(const Roster&) = delete;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): a deque allocates as it moves.
  Roster(Roster&&) = default;
  Roster& operator=(Roster&&) = default;

  // A number beyond the last is that of a node that has come later.
  Node& node(int number);
  [[nodiscard]] const Node& node(int number) const;
  [[nodiscard]] const std::deque<Node>& all() const { return nodes_; }
  // By place.
  [[nodiscard]] const std::vector<Node*>& members() const { return members_; }

  // Whether there are `fewest` nodes for another attempt, or would be once the late ones are ready.
  [[nodiscard]] bool has_enough(int fewest) const;
  [[nodiscard]] bool may_have_enough(int fewest) const;
  // Gives places to as many as `wanted` usable nodes, and moves as few as it can. Returns whether
  // anything changed.
  bool fill(int wanted);

  // A failure that a machine may have caused looks like one that a rank's own code did. So a node
  // that is blamed twice in a row gets another place, or none, to see which the failure follows.
  // These two return the node that is then shown to be at fault.
  Node* note_failure(std::optional<int> blamed_place);
  Node* note_success();

 private:
  struct Suspicion {
    Node* node = nullptr;
    int place = 0;
    int failures = 1;
  };
  void move_suspect();

  std::deque<Node> nodes_;
  std::vector<Node*> members_;
  std::optional<Suspicion> suspicion_;
};

}  // namespace muster
