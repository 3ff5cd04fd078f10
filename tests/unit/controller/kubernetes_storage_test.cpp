#include <gmock/gmock.h>

#include "backends/kubernetes/custom_resource.h"
#include "backends/kubernetes/manifests.h"
#include "backends/kubernetes/storage.h"
#include "common/doc/yaml.h"

namespace muster {
namespace {

using enum StoragePlan::Kind;

JobResource storing_job(const std::string& fields) {
  Problems ignored;
  Value spec = parse_yaml("{" + fields + "}", "test", ignored);
  if (spec.find("runtime") == nullptr) merge_defaults(spec["command"], Value::list_of({"train"}));
  spec["kubernetes"]["image"] = "train:1";
  return JobResource(Value::map({{"metadata", Value::map({{"name", "a"}})}, {"spec", spec}}));
}

std::string mounting(const std::string& path, const std::string& source) {
  return formatted(
      "kubernetes: {{podTemplate: {{spec: {{volumes: [{{name: v, {}}}], containers: "
      "[{{name: worker, workingDir: /app, volumeMounts: [{{name: v, mountPath: {}}}]}}]}}}}}}",
      source, path);
}

TEST(Storage, GivesThePodAGroupUnlessThatWouldChangeTheUsersFiles) {
  const std::pair<const char*, bool> cases[] = {
      {"hostPath: {path: /data}", true},
      {"persistentVolumeClaim: {claimName: data, readOnly: true}", true},
      {"persistentVolumeClaim: {claimName: data}", false},
      {"secret: {secretName: key, defaultMode: 256}", false}};
  for (const auto& [source, has_group] : cases) {
    const LaunchPlan plan{.id = "a", .job = storing_job(mounting("/data", source)).job};
    Value pod = render_pod(plan, {}, 1, 0);
    attach_storage(plan, {NewClaim}, 0, pod);
    EXPECT_EQ(pod["spec"]["securityContext"].find("fsGroup") != nullptr, has_group) << source;
  }
}

TEST(Storage, IsChosenOrTheJobIsRefused) {
  const StorageFacts none, nfs{"files", "nfs.csi.k8s.io"}, ebs{"gp3", "ebs.csi.aws.com"};
  const std::string own = mounting("/work/", "nfs: {server: s, path: /}");
  const struct {
    std::string fields;
    StorageFacts facts;
    StoragePlan::Kind kind;
    const char* refusal = "";
  } cases[] = {
      {"", none, None},
      {"", ebs, NewClaim},
      {"nodes: 2", nfs, NewClaim},
      {"nodes: 2", ebs, ClaimForEachNode},
      {"nodes: 2, kubernetes: {storage: {shared: true}}", ebs, NewClaim},
      {"nodes: 2, kubernetes: {storage: {shared: false}}", nfs, ClaimForEachNode},
      // A later launch keeps what the first got.
      {"nodes: 2", {.access_modes = Strings{"ReadWriteMany"}}, NewClaim},
      {"nodes: 2", {.storage_class = "files", .has_claims_of_nodes = true}, ClaimForEachNode},
      {"runtime: {model: mlp, data: /d}", none, None, "no default StorageClass"},
      {"command: [t, '${job.checkpointDir}']", none, None, "would save"},
      {"setup: cd $MUSTER_CHECKPOINT_DIR", {.classes_are_hidden = true}, None, "may not list"},
      {"checkpointDir: /out, kubernetes: {storage: {ephemeral: true}}", nfs, Unwanted},
      {"checkpointDir: '/work/${job.id}', " + own, none, OwnVolume},
      {"checkpointDir: ../work, " + own, nfs, OwnVolume},
      {"checkpointDir: /workspace, " + own, none, None, "would save"},
      {"checkpointDir: /work/../tmp, " + own, none, None, "would save"},
      {"checkpointDir: /work, " + mounting("/work", "emptyDir: {}"), none, None, "would save"},
      {"checkpointDir: out", nfs, NewClaim, "a relative path"},
      {"checkpointDir: /app, workingDir: /app/src", nfs, NewClaim, "would hide /app/src"},
      {"nodes: 2, kubernetes: {storage: {claim: w}}",
       {.access_modes = Strings{"ReadWriteOnce"}},
       GivenClaim,
       "cannot share"}};
  for (const auto& c : cases) {
    const JobResource job = storing_job(c.fields);
    ASSERT_TRUE(job.problems.empty()) << c.fields << ": " << job.problems[0].what;
    const StoragePlan plan = plan_storage(job.job.spec, "a-1", c.facts);
    EXPECT_EQ(plan.kind, c.kind) << c.fields;
    EXPECT_EQ(plan.problems.empty(), *c.refusal == '\0') << c.fields;
    for (const Problem& it : plan.problems) EXPECT_THAT(it.what, testing::HasSubstr(c.refusal));
  }
}

TEST(Storage, TakesThePlaceOfAnEmptyDirUnderTheCheckpoints) {
  const JobResource job = storing_job("checkpointDir: /out, " + mounting("/out/", "emptyDir: {}"));
  const LaunchPlan plan{.id = "a-1", .job = job.job};
  Value pod = render_pod(plan, {}, 1, 0);
  attach_storage(plan, plan_storage(job.job.spec, plan.id, {"files"}), 0, pod);
  Strings mounts;
  for (const Value& it : pod["spec"]["containers"].items[0]["volumeMounts"].items) {
    if (it.get("mountPath").text.starts_with("/out"))
      mounts.push_back(it.get("name").text + " " + it.get("subPath").text);
  }
  EXPECT_EQ(mounts, Strings{"muster-storage a-1/checkpoints"});
}

TEST(Storage, ContradictionsAndBadSizesAreInvalid) {
  for (const char* storage :
       {"{claim: w, size: 1Gi}", "{ephemeral: true, class: c}", "{size: big}", "{size: '100'}"}) {
    EXPECT_EQ(storing_job(formatted("kubernetes: {{storage: {}}}", storage)).problems.size(), 1)
        << storage;
  }
}

}  // namespace
}  // namespace muster
