#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/descriptor.h"
#include "collectives/call.h"
#include "collectives/failure.h"
#include "collectives/reduce.h"

namespace muster::runtime {

// The ranks of each node, in order.
using Layout = std::vector<std::vector<int>>;

// The two connections to a neighbour. Data only ever flows to the next node. A node that gives up
// first says why on `notices`; inside the data, that could not be told from a tensor's bytes.
struct Link {
  Descriptor data;
  Descriptor notices;
};

// Joins the heads of two nodes or more over TCP. Its calls block, and throw Failure.
class Ring {
 public:
  Ring(Layout layout, int index, Link previous, Link next);

  // Starts each collective, and returns once all nodes have. `calls` are those of this node's
  // ranks; if any rank's differs from another's, it throws on all nodes. Each node gets every
  // `payload`.
  void compare(std::span<const Call> calls, std::span<const std::byte> payload,
               const Patience& patience);
  // Those of the last comparison, by node.
  [[nodiscard]] std::vector<const std::byte*> payloads() const;

  void all_reduce(std::span<std::byte> values, const Reducer& reducer);
  void broadcast(std::span<std::byte> bytes, int root_node);

  // Tells the neighbours, and hangs up.
  void announce(const Failure& failure);

  static constexpr std::size_t kLargestPayload = 32 << 10;

 private:
  struct Letter {
    std::vector<Call> calls;  // One, if all of the node's ranks agree.
    std::vector<std::byte> payload;
  };
  struct Transfer {
    std::span<const std::byte> to_next;
    int awaited;  // The node that is to blame if nothing comes.
  };

  void pass_letter(const Letter& out, int from_node);
  // Sends while it receives: if all nodes sent first, full buffers would deadlock the ring.
  void receive(std::span<std::byte> from_previous, Transfer& transfer);
  void finish(Transfer& transfer);
  void exchange(std::span<const std::byte> to_next, std::span<std::byte> from_previous);
  void wait(bool to_send, bool to_receive, int awaited) const;
  [[noreturn]] void give_up(const Link& broken, int neighbour) const;
  [[nodiscard]] int size() const { return static_cast<int>(layout_.size()); }
  [[nodiscard]] int node_at(int offset) const { return (index_ + offset + size()) % size(); }

  Layout layout_;
  int index_;
  Link previous_;
  Link next_;
  Patience patience_;  // These two are of the call under way.
  const char* during_ = "start-up";
  std::vector<Letter> letters_;
  std::vector<std::byte> outgoing_, partial_;
};

}  // namespace muster::runtime
