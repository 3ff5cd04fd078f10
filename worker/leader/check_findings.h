// What the results of the checks say of the nodes. An error that a job's own settings could cause
// blames a node only if at least as many others are free of it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "worker/leader/pair_search.h"
#include "worker/leader/roster.h"

namespace muster {

struct CheckFinding {
  Verdict verdict;
  std::optional<int> node = {};  // the one to blame
  // If not, the job may well run in spite of it, and does so if it has no other node to take.
  bool is_fatal = false;
};

using CheckedNodes = std::vector<const Roster::Node*>;

// Of `nodes`, compared with all that have been checked. `needs_gpus`: the job is known to use them.
std::vector<CheckFinding> judge_machines(const Roster& roster, const CheckedNodes& nodes,
                                         bool needs_gpus);

// `orders` are those that the nodes have carried out.
std::vector<CheckFinding> judge_links(const Roster& roster,
                                      const std::map<int, CheckOrder>& orders);

CheckFinding blame_for_pairs(const Roster& roster, const PairSearch::Culprit& culprit);

}  // namespace muster
