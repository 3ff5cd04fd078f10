// A job file, from its bytes to what each backend submits and each rank is started with.
#include "jobspec/load/job_file.h"

#include "backends/kubernetes/manifests.h"
#include "backends/slurm/script.h"
#include "common/doc/yaml.h"
#include "fuzzing.h"
#include "jobspec/plan/rank_environment.h"

namespace muster {
namespace {

constexpr int kMostPlanned = 16;  // A larger job only takes longer.

void plan(const JobSpec& spec) {
  const NodeOffer node{"node", {"0", "1", "2", "3"}};
  const Topology topology = plan_ranks(spec, std::vector(spec.nodes, node));
  for (const NodePlan& planned : topology.nodes) {
    const auto processes = rank_processes(spec, {"job-abcde", "/ckpt", {"node", 1}}, planned, {});
    for (const RankProcess& process : processes)
      require(!process.command.empty(), "each rank has a command");
  }
}

void render(const TrainingJob& job) {
  const LaunchPlan launch{.id = "job-abcde", .dir = "/jobs/job-abcde", .job = job};
  if (name_of(job.spec.backend) == "slurm" && check_container(job.spec).empty())
    render_script(launch, "/bin/muster-agent", default_template());
  if (job.spec.backend == kubernetes_backend()) {
    write_yaml(render_service(launch));
    write_yaml(render_pod(launch, {}, 1, job.spec.nodes - 1));
  }
}

}  // namespace

void fuzz(std::string_view input) {
  std::string stored;
  try {
    const TrainingJob job = load_job_text(input, "job.yaml", {.base = "/job"}).job;
    stored = to_json(job);
    render(job);
    if (job.spec.world_size() <= kMostPlanned) plan(job.spec);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::Usage, "only the user is blamed for a job file");
  }
  if (stored.empty()) return;
  require(to_json(from_json<TrainingJob>(stored)) == stored, "an accepted job can be read back");
}

}  // namespace muster
