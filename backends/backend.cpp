#include "backends/backend.h"

#include "common/os/process.h"
#include "jobspec/api/backend_definition.h"

namespace muster {

JobHandle ClusterBackend::submit(const Submission& submission) {
  const BackendDefinition& backend = submission.spec.backend.definition();
  throw Error(ErrorKind::Usage, "`muster serve` does not submit to " + backend.title,
              formatted("use `muster submit --backend {}` with no server", backend.name));
}

std::string agent_program() {
  return fs::path(own_program_path()).replace_filename("muster-agent");
}

std::vector<NodeOffer> Backend::preview(const JobSpec& spec,
                                        const Environment& /*environment*/) const {
  std::vector<NodeOffer> offers(spec.nodes);
  for (int node = 0; node < spec.nodes; ++node) {
    offers[node].host = formatted("node{}", node);
    offers[node].is_stand_in = true;
    for (int gpu = 0; gpu < spec.gpus_per_node(); ++gpu)
      offers[node].gpus.push_back(std::to_string(gpu));
  }
  return offers;
}

std::string Backend::render(const LaunchPlan& plan) const {
  return to_json(plan, Layout::Indented);
}

Environment with_absolute_lease_folder(Environment environment) {
  if (auto folder = environment.extract("MUSTER_LEASE_DIR"); folder && !folder.mapped().empty()) {
    environment[folder.key()] = fs::absolute(folder.mapped());
  }
  return environment;
}

}  // namespace muster
