// Where a job's checkpoints and logs are kept, so that they outlive its pods.
#pragma once

#include "backends/kubernetes/api.h"
#include "backends/kubernetes/spec.h"
#include "jobspec/api/records.h"

namespace muster {

constexpr const char* kStorageRoot = "/muster/storage";

// What the cluster has to offer one job.
struct StorageFacts {
  // The class that the job names, or else the default one. Empty if there is neither.
  std::string storage_class = {};
  std::string provisioner = {};
  bool classes_are_hidden = false;  // from whoever asked
  // Of the claim that the job names, or that an earlier launch got, if it exists.
  std::optional<Strings> access_modes = {};
  bool has_claims_of_nodes = false;  // from an earlier launch
};

struct StoragePlan {
  enum class Kind {
    OwnVolume,  // the template has one under `checkpointDir`
    None,       // and the job is not known to save
    Unwanted,
    GivenClaim,
    NewClaim,
    ClaimForEachNode,
  };
  Kind kind = Kind::None;
  std::string storage_class = {};
  std::string checkpoint_dir = {};  // for the pods' spec
  bool mounts_checkpoint_dir = false;
  Problems problems = {};  // why the job must be refused

  [[nodiscard]] bool has_claim() const { return kind >= Kind::GivenClaim; }
};

// Only asks what the job's plan depends on.
StorageFacts look_at_storage(KubernetesApi& api, const std::string& name_space, const JobSpec& spec,
                             const std::string& id);

// The rest does no I/O.
StoragePlan plan_storage(const JobSpec& spec, const std::string& id, const StorageFacts& facts);

struct CheckpointFolder {
  std::string claim;  // at kStorageRoot; empty for a volume of the template
  fs::path path;
};
// Where a trial's checkpoints are, and no other's.
std::vector<CheckpointFolder> checkpoint_folders(const JobSpec& spec, const std::string& id,
                                                 const StoragePlan& storage);

// They have no owner, so they stay when the job is deleted.
std::vector<Value> render_claims(const LaunchPlan& plan, const StoragePlan& storage, int pods = 0);
// `pod` is from render_pod, for a plan with the storage's checkpoint_dir.
void attach_storage(const LaunchPlan& plan, const StoragePlan& storage, int node, Value& pod);
// Tells the user where the checkpoints are.
std::optional<Event> describe_storage(const LaunchPlan& plan, const StoragePlan& storage,
                                      Timestamp time);

}  // namespace muster
