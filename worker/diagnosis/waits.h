// Who waits for whom.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "worker/diagnosis/attempt_snapshot.h"

namespace muster {

struct Wait {
  const Channel* channel = nullptr;  // null for init_process_group
  const RankCall* call = nullptr;
  std::vector<int> waiters = {};
  std::vector<int> missing = {};  // members, or their GPUs, that have not come to the call
  const ProcessSnapshot* joiner = nullptr;  // a waiter, if there is no channel

  // "init_process_group", "all_reduce"
  [[nodiscard]] std::string name() const;
};

class Waits {
 public:
  explicit Waits(const AttemptSnapshot& snapshot);
  Waits(const Waits&) = delete;
  Waits& operator=(const Waits&) = delete;

  [[nodiscard]] const std::vector<Wait>& all() const { return waits_; }
  // Null if it does not wait.
  [[nodiscard]] const Wait* of(int rank) const;
  // Whether nothing but the end of its wait can make it do anything else.
  [[nodiscard]] bool is_blocked(int rank) const { return blocked_[rank]; }

 private:
  void add_join(const AttemptSnapshot& snapshot);
  void add_call(const AttemptSnapshot& snapshot, const RankView& view);
  void add_silent(const AttemptSnapshot& snapshot, const RankView& view);
  std::size_t wait_for(const AttemptSnapshot& snapshot, const Channel& channel,
                       const RankCall& call);

  std::vector<Wait> waits_;
  std::map<std::tuple<std::string, std::int64_t, std::string>, std::size_t> by_call_;
  std::vector<std::optional<std::size_t>> by_rank_;
  std::vector<bool> blocked_;
  std::map<std::string, RankCall> first_open_;  // by channel, what silent ranks wait in
};

bool is_awaited(const RankView& view, const RankCall& call);
// Whether PyTorch made it for the script, as DDP does.
bool is_implicit(const RankCall& call);
// Or else it may end on some members without the others, as a broadcast may.
bool needs_every_member(const RankCall& call);
// Whether the job fails if what this rank waits for never comes.
bool has_no_way_out(const RankView& view);

bool is_joining(const RankView& view);
// "init_process_group", or what stands for it in C++.
std::string joining_call(const ProcessSnapshot& process);

}  // namespace muster
