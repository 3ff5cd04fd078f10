// The phrases that verdicts share.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "worker/diagnosis/waits.h"

namespace muster {

constexpr const char* kUseEnvironment =
    "Call init_process_group(backend) with no rank, world_size or init_method, and leave RANK, "
    "WORLD_SIZE, MASTER_ADDR and MASTER_PORT as muster sets them.";

// "Rank 3", "Ranks 0-1, 4"
std::string name_ranks(const std::vector<int>& ranks);
// The same with the host, in a job of several nodes, if they share one.
std::string name_ranks(const AttemptSnapshot& snapshot, const std::vector<int>& ranks);
// "rank 3", for the middle of a sentence.
std::string naming(const std::vector<int>& ranks);
// The verb for one rank or for several.
const char* verb(const std::vector<int>& ranks, const char* one, const char* several);

// "train.py:42 in save", with the path from `working_dir`.
std::string location_of(const Frame& frame, const std::string& working_dir);
// " (train.py:42)", or nothing.
std::string aside(const AttemptSnapshot& snapshot, const std::optional<Frame>& frame);
void point_at(const std::optional<Frame>& frame, const std::string& working_dir, Verdict& verdict);

// "idle", "computing"; empty if unknown.
std::string describe(Activity activity);
// " in the thread saver", or nothing for the main one.
std::string in_thread(const RankCall& call);
// "rank 0 waits in barrier (train.py:37)"
std::string describe(const AttemptSnapshot& snapshot, const Wait& wait);

// The ranks that `key` gives the same text, the smallest group first. An empty text leaves one out.
template <class Key>
std::vector<std::vector<int>> group_ranks(const std::vector<int>& ranks, const Key& key) {
  std::map<std::string, std::vector<int>> by_key;
  for (const int rank : ranks) {
    if (std::string text = key(rank); !text.empty()) by_key[std::move(text)].push_back(rank);
  }
  std::vector<std::vector<int>> groups;
  groups.reserve(by_key.size());
  for (auto& [text, group] : by_key) groups.push_back(std::move(group));
  std::sort(groups.begin(), groups.end(), [](const auto& a, const auto& b) {
    return std::pair(a.size(), a.front()) < std::pair(b.size(), b.front());
  });
  return groups;
}

// All but the largest of such groups, or all if none is the largest.
std::vector<int> minority(const std::vector<std::vector<int>>& groups);

// What to lower when memory runs out.
const char* memory_settings(const AttemptSnapshot& snapshot);

std::vector<int> all_ranks(const AttemptSnapshot& snapshot);

}  // namespace muster
