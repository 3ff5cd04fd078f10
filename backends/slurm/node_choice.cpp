#include "backends/slurm/node_choice.h"

#include <ranges>

#include "backends/slurm/commands.h"
#include "backends/slurm/options.h"
#include "backends/slurm/script.h"

namespace muster {
namespace {

// Each is a question to a scheduler that many share.
constexpr std::size_t kMostTriedSingly = 8;

}  // namespace

NodeChoice::NodeChoice(const JobSpec& spec, std::string own, Environment environment,
                       std::string clusters)
    : spec_(spec),
      own_(std::move(own)),
      environment_(std::move(environment)),
      clusters_(std::move(clusters)) {}

Avoidance NodeChoice::avoiding(Strings nodes) const {
  std::string list = own_ + (own_.empty() || nodes.empty() ? "" : ",") + join(nodes, ",");
  return {std::move(nodes), std::move(list)};
}

bool NodeChoice::fits(int nodes, const Avoidance& avoidance) const {
  try {
    run_slurm({.command = on_clusters(trial_submission(spec_, nodes, avoidance.list), clusters_),
               .environment = environment_});
    return true;
  } catch (const Error&) {
    return false;
  }
}

Avoidance NodeChoice::avoid(const std::vector<ExcludedNode>& excluded) const {
  Strings names;
  for (const ExcludedNode& it : excluded) names.push_back(it.node);
  if (names.empty() || fits(spec_.fewest_nodes(), avoiding(names))) return avoiding(names);
  // They are too many, or some are another cluster's.
  Strings kept;
  if (names.size() == 1) names.clear();
  for (const std::string& name : names | std::views::take(kMostTriedSingly)) {
    kept.push_back(name);
    if (!fits(spec_.fewest_nodes(), avoiding(kept))) kept.pop_back();
  }
  return avoiding(kept);
}

bool NodeChoice::has_room_to_spare(const Avoidance& avoidance) const {
  const int wanted = spec_.nodes_with_spares();
  return fits(wanted + std::max(2, wanted / 10), avoidance);
}

}  // namespace muster
