#include "backends/kubernetes/trial_pruning.h"

#include "backends/kubernetes/attachments.h"
#include "backends/kubernetes/manifests.h"
#include "backends/kubernetes/storage.h"
#include "common/crypto.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

// Its ending is in the sweep's status long before.
constexpr int kSecondsPrunerIsKept = 600;

TrainingJob pruner_of(const TrainingJob& trial, const CheckpointFolder& folder,
                      const std::string& name, const std::string& image) {
  TrainingJob job;
  job.metadata.name = name;
  job.metadata.name_space = trial.metadata.name_space;
  job.metadata.labels = trial.metadata.labels;
  job.metadata.labels.erase(kSweepLabel);
  job.metadata.labels.erase(kTrialLabel);
  job.spec.backend = kubernetes_backend();
  job.spec.command = {kPodAgent, "remove", escape_references(folder.path.string())};
  job.spec.probe = false;
  job.spec.ttl_seconds_after_finished = kSecondsPrunerIsKept;
  auto& kubernetes = job.spec.sections.edit<KubernetesSpec>() = kubernetes_of(trial.spec);
  detach_shipment(kubernetes);
  kubernetes.edit_worker().erase("resources");
  if (kubernetes.image.empty()) kubernetes.image = image;
  StorageSpec& storage = kubernetes.storage.emplace();
  storage.claim = folder.claim;
  if (folder.claim.empty()) {
    storage.ephemeral = true;
    return job;
  }
  // Its own folder there, and the group that a new claim's files were given.
  job.spec.command.insert(job.spec.command.end(),
                          {"--also", formatted("{}/${{job.id}}", kStorageRoot)});
  merge_defaults(kubernetes.pod_template["spec"]["securityContext"]["supplementalGroups"],
                 Value::list({kPodUser}));
  return job;
}

// Whether they are gone; nothing if they cannot be reached.
std::optional<bool> prune(KubernetesApi& api, const SweepResource& sweep, const FindJob& find,
                          const JobResource& trial, const TrialDefaults& defaults) {
  JobSpec spec = trial.job.spec;
  merge_into(spec.sections.edit<KubernetesSpec>().pod_template, defaults.pod_template);
  const std::string& id = trial.status().id;
  const StoragePlan storage =
      plan_storage(spec, id, look_at_storage(api, trial.name_space, spec, id));
  const std::vector<CheckpointFolder> folders = checkpoint_folders(spec, id, storage);
  if (folders.empty()) return std::nullopt;
  bool are_gone = true;
  for (std::size_t number = 0; number < folders.size(); ++number) {
    const CheckpointFolder& folder = folders[number];
    const std::string name = formatted("prune-{}-{}", sha256(id).substr(0, 10), number);
    if (const auto found = find(name)) {
      const Phase phase = JobResource(*found).status().phase;
      if (is_final(phase) && phase != Phase::Succeeded) return std::nullopt;
      are_gone &= phase == Phase::Succeeded;
    } else if (folder.claim.empty() || api.get(kClaims.path(trial.name_space, folder.claim))) {
      Value resource = encode(pruner_of(trial.job, folder, name, defaults.image));
      sweep.own(resource);
      api.create(kJobs.path(trial.name_space), resource);
      are_gone = false;
    }
  }
  return are_gone;
}

}  // namespace

bool prune_trials(KubernetesApi& api, const SweepResource& sweep, const FindJob& find,
                  const TrialDefaults& defaults, SweepStatus& status) {
  bool has_changed = false;
  for (Trial& trial : status.trials) {
    if (trial.checkpoints_deleted != false) continue;
    const auto job = find(trial.id);
    trial.checkpoints_deleted =
        job ? prune(api, sweep, find, JobResource(*job), defaults) : std::nullopt;
    has_changed |= trial.checkpoints_deleted != false;
  }
  return has_changed;
}

}  // namespace muster
