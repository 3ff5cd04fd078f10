#include "store/excluded_nodes.h"

#include <algorithm>

namespace muster {

std::optional<ExcludedNodes> ExcludedNodes::of_job(const fs::path& directory) {
  const fs::path jobs = directory.parent_path();
  if (jobs.filename() != "jobs") return std::nullopt;
  return ExcludedNodes(jobs.parent_path());
}

fs::path ExcludedNodes::file_of(const std::string& name) const {
  return folder_ / (replace_all(name, "/", "_") + ".json");
}

std::vector<ExcludedNode> ExcludedNodes::list(Timestamp time) const {
  std::vector<ExcludedNode> nodes;
  for (const std::string& name : list_directory(folder_)) {
    auto node = read_if_valid<ExcludedNode>(folder_ / name);
    if (node && node->until > time && file_of(node->node).filename() == name)
      nodes.push_back(std::move(*node));
  }
  std::ranges::stable_sort(nodes, std::greater(), &ExcludedNode::until);
  return nodes;
}

void ExcludedNodes::add(const ExcludedNode& node) const {
  make_directories(folder_);
  write_record(file_of(node.node), node);
}

void ExcludedNodes::forget(const std::string& name) const { fs::remove(file_of(name)); }

Event event_of_avoiding(const Strings& nodes) {
  return Event::normal("NodeExcluded",
                       formatted("It avoids {}. `muster nodes` says why.", join(nodes, ", ")),
                       wall_clock());
}

}  // namespace muster
