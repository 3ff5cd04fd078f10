// The leader's half of the checks: which node checks what, and when. No I/O, and no clock.
//
// Each agent checks its own machine before it is ready. The rest goes in rounds: one for the links
// before the first attempt; after a failure, one for machines and links, and then those in pairs.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "worker/leader/check_findings.h"

namespace muster {

class NodeChecks {
 public:
  // What a failure calls for.
  struct Wanted {
    bool gpus = false;
    bool everything = false;  // the folders and the links too
    bool pairs = false;       // if those find nothing
    bool pairs_use_gpus = false;
  };

  // Each acts only the first time, for a launch or for a failure.
  void begin_launch(const Roster& roster, Instant time);
  void begin_after_failure(const Roster& roster, Wanted wanted, Instant time);
  // As an attempt begins.
  void forget_failure();

  // Returns what is newly found, also on nodes that have become ready since the last call.
  std::vector<CheckFinding> advance(const Roster& roster, bool asks_for_gpus, Instant time);

  [[nodiscard]] bool is_busy() const { return !orders_.empty(); }
  // Since the last attempt began.
  [[nodiscard]] bool has_blamed(int number) const { return blamed_.contains(number); }
  // "Waiting for nodes 2-3 to ..."
  [[nodiscard]] std::string progress(const Roster& roster) const;
  [[nodiscard]] std::optional<CheckOrder> order_for(int number) const;
  // Whether the orders have changed since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }

 private:
  void begin_round(std::map<int, CheckOrder> orders, Instant deadline);
  [[nodiscard]] bool has_answered(const Roster::Node& node) const;
  [[nodiscard]] std::vector<int> awaited(const Roster& roster) const;
  std::vector<CheckFinding> end_round(const Roster& roster, Instant time);
  std::vector<CheckFinding> search_pairs(const Roster& roster, Instant time);
  bool note_pairs(const Roster& roster);

  std::set<int> judged_, blamed_;
  bool has_launched_ = false;
  std::optional<Wanted> wanted_;
  int round_ = 0;
  std::map<int, CheckOrder> orders_;
  Instant deadline_;
  std::optional<PairSearch> search_;
  std::map<int, int> partners_;  // of this round
  bool has_changed_ = false;
};

}  // namespace muster
