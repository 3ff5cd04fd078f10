#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/buffer.h"
#include "collectives/call.h"
#include "collectives/node.h"
#include "collectives/ring.h"

namespace muster::runtime {

// One rank's collectives: through memory within its node, and between the nodes' heads over TCP.
// No call returns on any rank before all ranks have made it and found it to be the same.
class Communicator {
 public:
  struct Parts {
    int rank = 0;
    Layout layout = {{0}};
    std::optional<Node> node = {};  // Unless it is the job's only rank.
    std::optional<Ring> ring = {};  // On heads, where there are several nodes.
    Patience patience = {};
    std::unique_ptr<std::atomic<bool>> is_leaving = std::make_unique<std::atomic<bool>>();
    bool has_spare_cores = false;
  };

  Communicator();  // One rank alone.
  explicit Communicator(Parts parts);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool may_spin() const { return patience_.may_spin; }
  // Whether a call in the background gains anything: it waits for a network, or has a core.
  [[nodiscard]] bool gains_from_overlap() const { return spans_nodes() || has_spare_cores_; }
  [[nodiscard]] std::string transport() const;

  // Works in place. For all_gather, `buffer` has room for all ranks' bytes, this one's in their
  // place and zeros elsewhere. For given inputs and layout, the result is always the same bits, on
  // all ranks. Throws CollectiveError, and then the same on every later call.
  void run(const Call& call, const Buffer& buffer, bool in_background = false);

  void set_timeout(std::chrono::milliseconds timeout) { patience_.timeout = timeout; }

  // From any thread: makes a call that waits give up.
  void abandon() { *is_leaving_ = true; }
  [[nodiscard]] bool is_abandoned() const { return *is_leaving_; }

 private:
  struct Round {
    const Call& call;
    const Buffer& buffer;
    Patience patience;
    std::size_t start = 0, bytes = 0;

    [[nodiscard]] const char* name() const;
  };

  [[nodiscard]] bool spans_nodes() const { return layout_.size() > 1; }
  void run_round(const Round& round);
  void reduce_at_once(const Round& round, const Reducer& reducer);
  void reduce_in_parts(const Round& round, const Reducer& reducer);
  void reduce_between_nodes(const Round& round, Reducer reducer);
  void broadcast(const Round& round);
  void open(const Round& round);
  void compare_between_nodes(std::span<const std::byte> payload = {});
  void wait_for_head(const Round& round);

  int rank_;
  int size_ = 0;
  Layout layout_;
  std::vector<int> node_of_rank_;
  std::unique_ptr<std::atomic<bool>> is_leaving_;
  std::optional<Node> node_;
  std::optional<Ring> ring_;
  Patience patience_;
  bool has_spare_cores_;
  std::optional<Failure> failure_;
  std::vector<Call> calls_;  // Of this node's members, for the call under way.
  std::vector<const std::byte*> sources_;
};

}  // namespace muster::runtime
