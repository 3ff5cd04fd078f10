#include "backends/kubernetes/storage.h"

#include <algorithm>

#include "backends/kubernetes/manifests.h"
#include "common/os/links.h"
#include "jobspec/api/sweep.h"
#include "jobspec/plan/path_pattern.h"

namespace muster {
namespace {

using enum StoragePlan::Kind;

constexpr const char* kDefaultSize = "10Gi";
constexpr const char* kShared = "ReadWriteMany";

StorageSpec storage_of(const JobSpec& spec) {
  return kubernetes_of(spec).storage.value_or(StorageSpec{});
}

// Relative if it starts in the image's own working directory, which only a pod can tell.
fs::path in_container(const JobSpec& spec, const std::string& path) {
  const fs::path start = kubernetes_of(spec).worker().get("workingDir").text;
  return (start / path / "").lexically_normal().parent_path();
}

fs::path checkpoint_path(const JobSpec& spec, const std::string& id) {
  if (spec.checkpoint_dir.empty()) return fs::path(kPodJobFolder) / "checkpoints";
  return in_container(spec, checkpoint_dir_for(spec, id));
}

// The template's volume that holds `path`, or null.
const Value* volume_under(const JobSpec& spec, const fs::path& path) {
  const Value* deepest = nullptr;
  for (const Value& mount : kubernetes_of(spec).worker().get("volumeMounts").items) {
    const std::string& at = mount.get("mountPath").text;
    if (is_within(path, at) &&
        (deepest == nullptr || is_within(at, deepest->get("mountPath").text)))
      deepest = &mount;
  }
  for (const Value& volume : kubernetes_of(spec).pod_template.get("spec").get("volumes").items) {
    if (deepest != nullptr && volume.get("name").text == deepest->get("name").text) return &volume;
  }
  return nullptr;
}

bool outlives_its_pod(const Value* volume) {
  static const Strings mortal{"name",   "emptyDir",  "ephemeral",   "configMap",
                              "secret", "projected", "downwardAPI", "image"};
  return volume != nullptr && std::ranges::any_of(volume->members, [](const Member& source) {
           return !contains(mortal, source.key);
         });
}

bool has_own_volume(const JobSpec& spec, const std::string& id) {
  const fs::path path = checkpoint_path(spec, id);
  // muster's own folder hides a volume that is mounted above it.
  if (is_within(path, kPodJobFolder) && volume_under(spec, path) == volume_under(spec, "/muster"))
    return false;
  return outlives_its_pod(volume_under(spec, path));
}

bool would_save(JobSpec spec) {
  spec.sections.edit<KubernetesSpec>() = {};
  return spec.runtime || !spec.checkpoint_dir.empty() || names_checkpoint_dir(to_json(spec));
}

// These make disks that one machine mounts at a time, and would leave a shared claim pending.
bool makes_only_disks(const std::string& provisioner) {
  static const Strings disks{"ebs.csi.",         "aws-ebs",          "pd.csi.",      "gce-pd",
                             "disk.csi.",        "azure-disk",       "cinder",       "rbd",
                             "local-path",       "topolvm",          "dobs.csi.",    "csi.hetzner.",
                             "blockvolume.csi.", "block.csi.",       "diskplugin.",  "linodebs.",
                             "local.csi.",       "openebs.io/local", "csi.vsphere.", "zfs.csi."};
  return std::ranges::any_of(disks, [&](const auto& it) { return contains(provisioner, it); });
}

StoragePlan::Kind choose_kind(const JobSpec& spec, const std::string& id,
                              const StorageFacts& facts) {
  const StorageSpec wanted = storage_of(spec);
  const bool is_asked_for = kubernetes_of(spec).storage.has_value();
  if (wanted.ephemeral == true) return Unwanted;
  if (!wanted.claim.empty()) return GivenClaim;
  if (!is_asked_for && has_own_volume(spec, id)) return OwnVolume;
  if (facts.access_modes) return NewClaim;
  if (facts.has_claims_of_nodes) return ClaimForEachNode;
  if (!is_asked_for && facts.storage_class.empty()) return None;
  const bool shares = wanted.shared.value_or(!makes_only_disks(facts.provisioner));
  return spec.nodes == 1 || shares ? NewClaim : ClaimForEachNode;
}

// Why the claim cannot be mounted at `path`.
std::optional<Problem> problem_with_mount(const JobSpec& spec, const fs::path& path) {
  const auto problem = [&](const std::string& what) {
    return Problem{"spec.checkpointDir", what,
                   "leave it out and save into MUSTER_CHECKPOINT_DIR, or make it the absolute path "
                   "of a folder that holds only checkpoints"};
  };
  if (path.is_relative())
    return problem("a relative path may be lost with its pod, and no volume can be mounted there");
  Strings needed{"/muster/bin", in_container(spec, spec.working_dir)};
  for (const std::string& word : spec.command) {
    if (word.ends_with(".py") || word.ends_with(".sh")) needed.push_back(word);
  }
  for (const std::string& other : needed) {
    if (is_within(other, path))
      return problem(formatted("a volume at {} would hide {}", path.string(), other));
  }
  return std::nullopt;
}

std::string claim_name(const JobSpec& spec, const std::string& id, const StoragePlan& storage,
                       int node) {
  if (storage.kind == GivenClaim) return storage_of(spec).claim;
  return storage.kind == NewClaim ? id : formatted("{}-{}", id, node);
}

void look_at_classes(KubernetesApi& api, const std::string& wanted, StorageFacts& facts) {
  facts.storage_class = wanted;
  std::string newest;  // Of several default classes, Kubernetes takes the newest.
  try {
    api.list(kStorageClasses.path(""), {}, [&](const Value& found) {
      const Value& metadata = found.get("metadata");
      const auto says = [&](const char* key) {
        return metadata.get("annotations").get(key).text == "true";
      };
      const bool is_default = says("storageclass.kubernetes.io/is-default-class") ||
                              says("storageclass.beta.kubernetes.io/is-default-class");
      const std::string& created = metadata.get("creationTimestamp").text;
      if (wanted.empty() ? !is_default || created <= newest : metadata.get("name").text != wanted)
        return;
      newest = created;
      facts.storage_class = metadata.get("name").text;
      facts.provisioner = found.get("provisioner").text;
    });
  } catch (const ApiError& error) {
    if (error.code() != 403) throw;
    facts.classes_are_hidden = true;
  }
}

}  // namespace

StorageFacts look_at_storage(KubernetesApi& api, const std::string& name_space, const JobSpec& spec,
                             const std::string& id) {
  StorageFacts facts;
  const StoragePlan::Kind kind = choose_kind(spec, id, facts);
  if (kind == Unwanted || kind == OwnVolume) return facts;
  const StorageSpec wanted = storage_of(spec);
  if (const auto claim =
          api.get(kClaims.path(name_space, kind == GivenClaim ? wanted.claim : id))) {
    Strings& modes = facts.access_modes.emplace();
    for (const Value& mode : claim->get("spec").get("accessModes").items)
      modes.push_back(mode.text);
  }
  if (kind == GivenClaim) return facts;
  facts.has_claims_of_nodes = spec.nodes > 1 && api.get(kClaims.path(name_space, id + "-0"));
  look_at_classes(api, wanted.storage_class, facts);
  return facts;
}

StoragePlan plan_storage(const JobSpec& spec, const std::string& id, const StorageFacts& facts) {
  StoragePlan plan{choose_kind(spec, id, facts), facts.storage_class, spec.checkpoint_dir};
  if (plan.kind == None && would_save(spec)) {
    plan.problems.push_back(
        {"spec.kubernetes.storage",
         formatted("the job would save into a folder that is lost with its pod, since {}",
                   facts.classes_are_hidden ? "muster may not list the cluster's StorageClasses"
                                            : "the cluster has no default StorageClass"),
         kStorageFix});
  }
  if (plan.kind == GivenClaim && spec.nodes > 1 && facts.access_modes &&
      !contains(*facts.access_modes, kShared)) {
    plan.problems.push_back(
        {"spec.kubernetes.storage.claim",
         formatted("{} is {}, so {} cannot share it", storage_of(spec).claim,
                   join(*facts.access_modes, " and "), counted(spec.nodes, "node")),
         "name a claim that is ReadWriteMany, or set `size` and `class` in its place"});
  }
  if (!plan.has_claim() || has_own_volume(spec, id)) return plan;
  if (spec.checkpoint_dir.empty()) {
    plan.checkpoint_dir = fs::path(kStorageRoot) / id / "checkpoints";
    return plan;
  }
  const fs::path path = checkpoint_path(spec, id);
  if (is_within(path, kStorageRoot)) return plan;
  if (auto problem = problem_with_mount(spec, path)) {
    plan.problems.push_back(std::move(*problem));
    return plan;
  }
  plan.checkpoint_dir = path;
  plan.mounts_checkpoint_dir = true;
  return plan;
}

std::vector<CheckpointFolder> checkpoint_folders(const JobSpec& spec, const std::string& id,
                                                 const StoragePlan& storage) {
  const fs::path path = checkpoint_path(spec, id);
  // With no `checkpointDir`, every trial that has this volume saves into the same folder.
  if (has_own_volume(spec, id) && spec.checkpoint_dir.empty()) return {};
  if (has_own_volume(spec, id)) return {{"", path}};
  if (!storage.has_claim() || !storage.problems.empty()) return {};
  const int claims = storage.kind == ClaimForEachNode ? spec.nodes_with_spares() : 1;
  std::vector<CheckpointFolder> folders;
  folders.reserve(claims);
  for (int node = 0; node < claims; ++node) {
    folders.push_back(
        {claim_name(spec, id, storage, node),
         is_within(path, kStorageRoot) ? path : fs::path(kStorageRoot) / id / "checkpoints"});
  }
  return folders;
}

std::vector<Value> render_claims(const LaunchPlan& plan, const StoragePlan& storage, int pods) {
  const JobSpec& spec = plan.job.spec;
  const StorageSpec wanted = storage_of(spec);
  const int count = storage.kind == NewClaim           ? 1
                    : storage.kind == ClaimForEachNode ? std::max(pods, spec.nodes_with_spares())
                                                       : 0;
  const bool is_shared = storage.kind == NewClaim && wanted.shared.value_or(spec.nodes > 1);
  std::vector<Value> claims;
  for (int node = 0; node < count; ++node) {
    Value& claim = claims.emplace_back(render_object(
        "PersistentVolumeClaim", plan, claim_name(plan.job.spec, plan.id, storage, node)));
    if (const auto sweep = lookup(plan.job.metadata.labels, kSweepLabel))
      claim["metadata"]["labels"][kSweepLabel] = *sweep;
    claim["spec"]["accessModes"] = Value::list_of({is_shared ? kShared : "ReadWriteOnce"});
    claim["spec"]["resources"]["requests"]["storage"] =
        quantity_of(Leaf<Bytes>::read(wanted.size.empty() ? kDefaultSize : wanted.size));
    if (!storage.storage_class.empty()) claim["spec"]["storageClassName"] = storage.storage_class;
  }
  return claims;
}

void attach_storage(const LaunchPlan& plan, const StoragePlan& storage, int node, Value& pod) {
  Value& spec = pod["spec"];
  if (storage.kind == None)
    spec["containers"].items[0]["command"].items.emplace_back("--no-storage");
  if (!storage.has_claim()) return;
  // A pod that names one claim twice may never start.
  const std::string claim = claim_name(plan.job.spec, plan.id, storage, node);
  std::vector<Value>& volumes = spec["volumes"].items;
  const auto own = std::ranges::find_if(volumes, [&](const Value& it) {
    return it.get("persistentVolumeClaim").get("claimName").text == claim;
  });
  const std::string name = own != volumes.end() ? own->get("name").text : "muster-storage";
  if (own == volumes.end()) {
    volumes.push_back(Value::map(
        {{"name", name}, {"persistentVolumeClaim", Value::map({{"claimName", claim}})}}));
  }
  // The kubelet would give the group every file of the user's writable volumes too, and open keys
  // that were meant to be private.
  const auto is_the_users = [](const Value& volume) {
    const auto is_changed = [](const Member& source) {
      return contains(Strings{"persistentVolumeClaim", "csi"}, source.key)
                 ? source.value.get("readOnly").text != "true"
                 : source.value.find("defaultMode") != nullptr;
    };
    return !volume.get("name").text.starts_with("muster-") &&
           std::ranges::any_of(volume.members, is_changed);
  };
  // A new volume belongs to root, so a pod of another user writes to it through a group.
  if (storage.kind != GivenClaim && std::ranges::none_of(volumes, is_the_users)) {
    merge_defaults(spec["securityContext"],
                   Value::map({{"fsGroup", kPodUser}, {"fsGroupChangePolicy", "OnRootMismatch"}}));
  }

  Value& worker = spec["containers"].items[0];
  worker["command"].items.emplace_back("--storage");
  worker["command"].items.emplace_back(formatted("{}/{}", kStorageRoot, plan.id));
  std::vector<Value>& mounts = worker["volumeMounts"].items;
  mounts.push_back(Value::map({{"name", name}, {"mountPath", kStorageRoot}}));
  if (!storage.mounts_checkpoint_dir) return;
  std::erase_if(mounts, [&](const Value& it) {
    return fs::path(it.get("mountPath").text) / "" == fs::path(storage.checkpoint_dir) / "";
  });
  mounts.push_back(Value::map({{"name", name},
                               {"mountPath", storage.checkpoint_dir},
                               {"subPath", plan.id + "/checkpoints"}}));
}

std::optional<Event> describe_storage(const LaunchPlan& plan, const StoragePlan& storage,
                                      Timestamp time) {
  const std::string claim = claim_name(plan.job.spec, plan.id, storage, 0);
  const auto warning = [&](const char* reason, const std::string& message) {
    return Event{.time = time, .type = "Warning", .reason = reason, .message = message};
  };
  if (storage.kind == None) {
    return warning("EphemeralCheckpoints",
                   "MUSTER_CHECKPOINT_DIR is lost with each pod. To keep "
                   "checkpoints, set `kubernetes.storage`.");
  }
  if (storage.kind == ClaimForEachNode) {
    return warning("UnsharedStorage",
                   formatted("Each node has a claim of its own, from {} on, and sees only the "
                             "checkpoints that it wrote. For one folder, set "
                             "`kubernetes.storage.class` to a class with ReadWriteMany.",
                             claim));
  }
  if (!storage.has_claim()) return std::nullopt;
  return Event::normal("Storage",
                       formatted("The job's files are in the folder {} of the claim {}, which "
                                 "stays when the job is deleted.",
                                 plan.id, claim),
                       time);
}

}  // namespace muster
