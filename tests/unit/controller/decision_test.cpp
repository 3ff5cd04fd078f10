#include "controller/operator/decision.h"

#include <gmock/gmock.h>

#include "cluster_objects.h"
#include "jobspec/api/summary.h"

namespace muster {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

// Jobs are created at noon, and their pods are placed and started then. Trouble comes at 12:10.
const Timestamp kNoon = *parse_timestamp("2025-01-01T12:00:00Z");
constexpr Duration kTrouble = 10min;

// More states of a pod.
constexpr const char* kGated =
    R"({"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}})";
constexpr const char* kUnschedulable = R"({"status": {"conditions": [
  {"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
   "message": "0/2 nodes are available: 2 Insufficient nvidia.com/gpu."}]}})";
constexpr const char* kPullFails = R"({"spec": {"nodeName": "node1"}, "status": {
  "conditions": [
    {"type": "PodScheduled", "status": "True", "lastTransitionTime": "2025-01-01T12:00:00Z"}],
  "containerStatuses": [
    {"name": "worker", "image": "train:1", "state": {"waiting": {"reason": "ErrImagePull"}}}]}})";
constexpr const char* kInitFailed = R"({"spec": {"nodeName": "node1"}, "status": {"phase": "Failed",
  "initContainerStatuses": [
    {"name": "fetch", "state": {"terminated": {"exitCode": 7, "reason": "Error"}}}],
  "containerStatuses": [{"name": "worker", "state": {"waiting": {"reason": "PodInitializing"}}}]}})";
constexpr const char* kTerminating = R"({"metadata":
  {"deletionTimestamp": "2025-01-01T12:10:45Z", "deletionGracePeriodSeconds": 45}})";
constexpr const char* kEvicted = R"({"status": {"conditions": [{"type": "DisruptionTarget",
  "status": "True", "reason": "EvictionByEvictionAPI", "message": "Eviction API: evicting"}]}})";
constexpr const char* kOnSilentNode = R"({"status": {"conditions": [
  {"type": "Ready", "status": "False", "lastTransitionTime": "2025-01-01T12:10:00Z"},
  {"type": "ContainersReady", "status": "True"}]}})";

std::string running_and(const Strings& changes) {
  Strings layers{kRunning};
  layers.insert(layers.end(), changes.begin(), changes.end());
  return write_json(layered(layers));
}

std::string ended(int code, const std::string& reason, const std::string& message = "") {
  const Value end = Value::map({{"exitCode", code}, {"reason", reason}, {"message", message}});
  const Value worker =
      Value::map({{"name", "worker"}, {"state", Value::map({{"terminated", end}})}});
  const Value status = Value::map({{"phase", code == 0 ? "Succeeded" : "Failed"},
                                   {"containerStatuses", Value::list({worker})}});
  return running_and({write_json(Value::map({{"status", status}}))});
}

LaunchReport report_of(Phase phase, std::int64_t sequence) {
  LaunchReport report{.sequence = sequence};
  if (phase != Phase::Starting) {
    report.status.ranks = {{.rank = 0, .phase = RankPhase::Running},
                           {.rank = 1, .phase = RankPhase::Running}};
    report.status.attempts = {{.start_time = kNoon}};
    report.status.enter(Phase::Running, "", kNoon);
  }
  if (phase == Phase::Failed) report.status.verdict = {Reason::RankFailed, {1}};
  report.status.enter(phase, formatted("Report {}.", sequence), kNoon + kTrouble);
  return report;
}

LaunchReport failed_roll_call() {
  LaunchReport report = report_of(Phase::Failed, 3);
  report.status.verdict = {.reason = Reason::LaunchFailed, .message = "Node 1 never came."};
  report.roll_call_timed_out = true;
  return report;
}

constexpr const char* kGone = "";
constexpr const char* kLaunched = R"({"status": {"launch": {"number": 1, "podsCreated": true}}})";
constexpr const char* kRelaunching = R"({"status": {"launch": {"number": 2}}})";
constexpr const char* kCancel = R"({"metadata": {"annotations": {"muster.dev/cancel": "true"}}})";
constexpr const char* kSuspend = R"({"spec": {"suspend": true}})";
constexpr const char* kFailedWithTtl = R"({"spec": {"ttlSecondsAfterFinished": 60},
  "status": {"phase": "Failed", "completionTime": "2025-01-01T12:10:00Z"}})";

struct Story {
  const char* name;
  Strings job;   // layers
  Strings pods;  // of launch 1, by node
  std::optional<LaunchReport> report = {};
  Duration time = kTrouble;
  bool leader_heard = false;
  std::string actions = {};  // pods are LAUNCH-NODE
  std::string outcome;
  std::string message = {};
  std::optional<Duration> look_again = {};
};

// Carries out decisions on a job and its pods, with no kubelet to answer.
class Stage {
 public:
  explicit Stage(const Story& story)
      : story_(story), job_(job_with(write_json(layered(story.job)))) {
    for (int node = 0; node < std::ssize(story.pods); ++node) {
      if (!story.pods[node].empty()) add(pod_in(story.pods[node], 1, node));
    }
  }

  [[nodiscard]] Decision decide_at(Duration time) const {
    const JobResource resource = JobResource(job_);
    JobSnapshot snapshot{resource, {}, story_.report, story_.leader_heard ? kNoon + time : kNoon};
    for (const auto& [name, pod] : pods_) snapshot.pods.push_back(PodState::from(pod));
    return decide(snapshot, kNoon + time);
  }

  Strings carry_out(Decision decision) {
    Strings actions;
    const auto note = [&](const char* verb, const std::string& name) {
      actions.push_back(formatted("{} {}", verb, name.substr(job_id().size() + 1)));
    };
    LaunchState& launch = *decision.status.launch;
    for (const int node : decision.create) {
      note("create", add(pod_in(kNew, launch.number, node)));
      if (node >= 3) launch.pods = node + 1;
      launch.pods_created = true;
    }
    if (decision.create_notifier) actions.emplace_back("notify");
    job_["status"] = encode(decision.status);
    for (const auto& name : decision.stop) {
      note("stop", name);
      pods_.at(name)["spec"]["activeDeadlineSeconds"] = 1;
    }
    for (const auto& name : decision.remove) {
      note("remove", name);
      Value& metadata = pods_.at(name)["metadata"];
      metadata["deletionTimestamp"] = format_timestamp(kNoon + story_.time + 45s);
      metadata["deletionGracePeriodSeconds"] = 45;
      // The API server waits for no kubelet where nothing can run.
      const PodState pod = PodState::from(pods_.at(name));
      if (pod.machine.empty() || pod.finished) pods_.erase(name);
    }
    for (const auto& name : decision.remove_at_once) {
      note("force", name);
      pods_.erase(name);
    }
    return actions;
  }

 private:
  std::string add(const Value& pod) {
    const std::string& name = pod.get("metadata").get("name").text;
    EXPECT_TRUE(pods_.emplace(name, pod).second) << name << " exists";
    return name;
  }

  const Story& story_;
  Value job_;
  std::map<std::string, Value> pods_;
};

std::string outcome_of(const Decision& decision) {
  const JobStatus& status = decision.status;
  Strings parts{name_of(status.phase)};
  if (status.verdict) parts.push_back(name_of(status.verdict->reason));
  if (status.launch->number > 1) parts.push_back(formatted("launch {}", status.launch->number));
  if (status.disruptions > 0) parts.push_back(counted(status.disruptions, "disruption"));
  if (decision.delete_job) parts.emplace_back("deleted");
  return join(parts, ", ");
}

// The operator must come to rest within a few looks, and a later one must then change nothing.
void check(const std::vector<Story>& stories) {
  for (const Story& story : stories) {
    SCOPED_TRACE(story.name);
    Stage stage(story);
    Strings actions;
    for (int look = 0; look < 3; ++look) {
      for (auto& action : stage.carry_out(stage.decide_at(story.time))) actions.push_back(action);
    }
    EXPECT_EQ(join(actions, ", "), story.actions);
    const Decision rest = stage.decide_at(story.time);
    EXPECT_EQ(outcome_of(rest), story.outcome);
    EXPECT_THAT(rest.status.message, HasSubstr(story.message));
    EXPECT_EQ(rest.look_again ? (*rest.look_again - kNoon).count() : -1,
              story.look_again.value_or(-1ms).count());
    EXPECT_THAT(stage.carry_out(rest), IsEmpty());
    const Decision later = stage.decide_at(story.time + 500ms);
    EXPECT_EQ(to_json(later.status), to_json(rest.status));
    EXPECT_THAT(stage.carry_out(later), IsEmpty());
  }
}

TEST(Decide, LeavesALostPodToALeaderThatHasASpare) {
  const Strings job{kLaunched, R"({"spec": {"spareNodes": 1}})"};
  const LaunchReport running = report_of(Phase::Running, 2);
  check({{.name = "new",
          .job = {job[1]},
          .actions = "create 1-0, create 1-1, create 1-2",
          .outcome = "Pending"},
         {.name = "one deleted",
          .job = job,
          .pods = {kRunning, kGone, kRunning},
          .report = running,
          .actions = "create 1-3",
          .outcome = "Running"},
         {.name = "the first deleted",
          .job = job,
          .pods = {kGone, kNew, kNew},
          .actions = "create 2-0, create 2-1, create 2-2, remove 1-1, remove 1-2",
          .outcome = "Pending, launch 2, 1 disruption"},
         {.name = "too many deleted",
          .job = job,
          .pods = {kNew, kGone, kGone},
          .actions = "create 2-0, create 2-1, create 2-2, remove 1-0",
          .outcome = "Pending, launch 2, 1 disruption"}});
}

TEST(Decide, DoesNotBlameAPodThatTheJobHadGoneOnWithout) {
  const auto decide_on = [](const Strings& pods, Phase phase = Phase::Running) {
    const Story story{.job = {kLaunched, R"({"spec": {"spareNodes": 1}})"},
                      .pods = pods,
                      .report = report_of(phase, 2)};
    return Stage(story).decide_at(kTrouble);
  };
  const std::string relaunched = "Pending, launch 2, 1 disruption";
  EXPECT_EQ(outcome_of(decide_on({kRunning, kRunning, kInitFailed})), "Running");
  EXPECT_EQ(outcome_of(decide_on({kGone, kRunning, kInitFailed})), relaunched);
  EXPECT_EQ(outcome_of(decide_on({kRunning, kGone, kInitFailed})), relaunched);
  EXPECT_EQ(outcome_of(decide_on({kRunning, kRunning, kInitFailed}, Phase::Starting)),
            "Failed, LaunchFailed");
  const Decision silent = decide_on({running_and({kOnSilentNode}), kRunning, kGone});
  EXPECT_EQ(outcome_of(silent), relaunched);
  EXPECT_THAT(silent.status.message, HasSubstr("is on a node that does not answer"));
}

TEST(Decide, TriesExcludedNodesRatherThanWaitForEver) {
  const std::string excluded = R"({"status": {"launch": {"avoidUntil": "2025-01-01T12:01:00Z"},
    "excludedNodes": [
      {"node": "node1", "reason": "HardwareFault", "until": "2025-01-02T12:00:00Z"}]}})";
  const Story story{.job = {kLaunched, excluded}, .pods = {kUnschedulable, kUnschedulable}};
  const Decision early = Stage(story).decide_at(59s), late = Stage(story).decide_at(60s);
  EXPECT_EQ(outcome_of(early), "Pending");
  EXPECT_EQ(early.look_again, kNoon + 60s);
  EXPECT_EQ(outcome_of(late), "Pending, launch 2");
  EXPECT_EQ(late.status.launch->tries_excluded, true);
  EXPECT_EQ(late.status.launch->has_no_other_nodes, false);  // They are only busy.
}

TEST(Decide, HoldsALeadersPodUntilItCanTellNoMore) {
  const std::string held = R"({"metadata": {"finalizers": ["muster.dev/ending"]}})";
  const auto decide_on = [&](const char* job, const std::string& pod) {
    const Story story{.job = {job}, .pods = {write_json(layered({pod, held}))}};
    return Stage(story).decide_at(kTrouble);
  };
  const Strings leader{pod_name(job_id(), 1, 0)};
  EXPECT_THAT(decide_on(kRelaunching, running_and({kTerminating})).release, IsEmpty());
  EXPECT_EQ(decide_on(kRelaunching, ended(1, "Error")).release, leader);

  const std::string success = termination_message(report_of(Phase::Succeeded, 9));
  for (const char* job : {"{}", kLaunched, kRelaunching}) {
    const Decision decision = decide_on(job, ended(0, "Completed", success));
    EXPECT_EQ(outcome_of(decision), "Succeeded") << job;
    EXPECT_THAT(decision.create, IsEmpty());
    EXPECT_EQ(decision.release, leader);
  }
}

TEST(Decide, StartsAJobAndExplainsItsWaits) {
  check({{.name = "new",
          .actions = "create 1-0, create 1-1",
          .outcome = "Pending",
          .message = "waits for the scheduler. 2 of 2 pods are waiting."},
         {.name = "killed while creating",
          .pods = {kNew},
          .actions = "create 1-1",
          .outcome = "Pending"},
         {.name = "invalid",
          .job = {R"({"spec": {"nodes": 0}})"},
          .outcome = "Failed, LaunchFailed",
          .message = "spec.nodes"},
         {.name = "queued",
          .job = {kLaunched},
          .pods = {kGated, kGated},
          .outcome = "Pending",
          .message = "Kueue"},
         {.name = "unschedulable has no deadline",
          .job = {kLaunched},
          .pods = {kNew, kUnschedulable},
          .time = 100h,
          .outcome = "Pending",
          .message = "1-1 cannot be scheduled: 0/2 nodes"},
         {.name = "pulling",
          .job = {kLaunched},
          .pods = {kPullFails, kPullFails},
          .time = 9min,
          .outcome = "Pending",
          .message = "cannot pull the image train:1",
          .look_again = 10min},
         {.name = "never pulled",
          .job = {kLaunched},
          .pods = {kPullFails, kPullFails},
          .outcome = "Failed, LaunchFailed",
          .message = "cannot pull the image",
          .look_again = kTrouble + 3s},
         {.name = "never pulled, and then stopped",
          .job = {kLaunched,
                  R"({"status": {"phase": "Failed", "completionTime": "2025-01-01T12:10:00Z"}})"},
          .pods = {kPullFails, kPullFails},
          .time = kTrouble + 3s,
          .actions = "stop 1-0, stop 1-1",
          .outcome = "Failed"},
         {.name = "partly placed",
          .job = {kLaunched},
          .pods = {kRunning, kUnschedulable},
          .report = report_of(Phase::Starting, 1),
          .outcome = "Pending",
          .message = "cannot be scheduled"},
         {.name = "partly placed for too long",
          .job = {kLaunched},
          .pods = {ended(1, "Error", termination_message(failed_roll_call())), kUnschedulable},
          .actions = "create 2-0, create 2-1, remove 1-0, remove 1-1",
          .outcome = "Pending, launch 2"},
         {.name = "placed, but missing from the roll call",
          .job = {kLaunched},
          .pods = {ended(1, "Error"), ended(1, "Error")},
          .report = failed_roll_call(),
          .outcome = "Failed, LaunchFailed",
          .message = "Node 1 never came."},
         {.name = "started",
          .job = {kLaunched},
          .pods = {kRunning, kRunning},
          .time = 1s,
          .outcome = "Starting",
          .look_again = 10s},
         {.name = "leader never heard",
          .job = {kLaunched},
          .pods = {kRunning, kRunning},
          .outcome = "Running",
          .message = "has not reached the operator"}});
}

TEST(Decide, BacksOffAfterARejectionAndThenForgivesTheNode) {
  const char* const rejected = R"({"spec": {"nodeName": "node1"}, "status": {"phase": "Failed",
    "reason": "OutOfcpu", "message": "Pod was rejected: Node didn't have enough resource"}})";
  const char* const avoiding = R"({"status": {"excludedNodes": [
    {"node": "node1", "reason": "LaunchFailed", "until": "2025-01-01T12:11:00Z"}]}})";
  check({{.name = "the fourth in a row",
          .job = {kLaunched, R"({"status": {"launch": {"rejections": 3}}})"},
          .pods = {kNew, rejected},
          .actions = "remove 1-0, remove 1-1",
          .outcome = "Pending, launch 2, 1 disruption",
          .message = "It avoids node1. It rejected pod",
          .look_again = kTrouble + 16s},
         {.name = "no other node",
          .job = {kLaunched, avoiding},
          .pods = {kNew, kUnschedulable},
          .outcome = "Pending",
          .look_again = 11min},
         {.name = "forgiven",
          .job = {kLaunched, avoiding},
          .pods = {kNew, kUnschedulable},
          .time = 11min,
          .actions = "create 2-0, create 2-1, remove 1-0, remove 1-1",
          .outcome = "Pending, launch 2"}});
}

TEST(Decide, TakesALaunchFromKueueOnlyOnceItCanHaveNoRanks) {
  const auto dequeued = [](const char* job, const std::string& pod, Duration time) {
    const char* const managed = R"({"metadata": {"finalizers": ["kueue.x-k8s.io/managed"]}})";
    const Story story{.job = {job}, .pods = {write_json(layered({pod, managed}))}};
    return !Stage(story).decide_at(time).dequeue.empty();
  };
  const std::string dead = running_and({kOnSilentNode, kTerminating});
  EXPECT_FALSE(dequeued(kLaunched, kGated, 1h));
  EXPECT_FALSE(dequeued(kRelaunching, running_and({kTerminating}), kTrouble));
  EXPECT_FALSE(dequeued(kRelaunching, dead, kTrouble + 59s));
  EXPECT_TRUE(dequeued(kRelaunching, dead, kTrouble + 60s));
  // Kueue would delete the pods with their Workload, so it gets time to free them itself.
  EXPECT_FALSE(dequeued(kFailedWithTtl, ended(1, "Error"), kTrouble + 29s));
  EXPECT_TRUE(dequeued(kFailedWithTtl, ended(1, "Error"), kTrouble + 30s));
}

TEST(Decide, BelievesTheNewestReportOfTheLaunch) {
  const std::string success = termination_message(report_of(Phase::Succeeded, 9));
  const std::string at_five = R"({"status": {"phase": "Running", "message": "Report 5.",
    "launch": {"number": 1, "podsCreated": true, "sequence": 5}}})";
  check({{.name = "newer",
          .job = {at_five},
          .pods = {kRunning, kRunning},
          .report = report_of(Phase::Running, 6),
          .outcome = "Running",
          .message = "Report 6."},
         {.name = "older",
          .job = {at_five},
          .pods = {kRunning, kRunning},
          .report = report_of(Phase::Starting, 4),
          .outcome = "Running",
          .message = "Report 5."},
         {.name = "of an earlier launch",
          .job = {kRelaunching},
          .report = report_of(Phase::Failed, 9),
          .actions = "create 2-0, create 2-1",
          .outcome = "Pending, launch 2"},
         {.name = "termination message",
          .job = {at_five},
          .pods = {ended(0, "Completed", success), ended(0, "Completed")},
          .report = report_of(Phase::Running, 6),
          .outcome = "Succeeded",
          .message = "Report 9."},
         {.name = "success outranks a late deletion and cancel",
          .job = {at_five, kCancel},
          .pods = {ended(0, "Completed", success), kGone},
          .outcome = "Succeeded"},
         {.name = "a termination message that is not ours",
          .job = {at_five},
          .pods = {ended(137, "Error", "{oops"), ended(1, "Error")},
          .actions = "create 2-0, create 2-1, remove 1-0, remove 1-1",
          .outcome = "Pending, launch 2, 1 disruption"}});
}

TEST(Decide, ReplacesAllPodsButNeverRunsTwoLaunches) {
  const LaunchReport running = report_of(Phase::Running, 2);
  const std::string stuck = running_and({kTerminating});
  const std::string dead = running_and({kOnSilentNode, kTerminating});
  const char* const relaunched = "Pending, launch 2, 1 disruption";
  check({{.name = "evicted",
          .job = {kLaunched},
          .pods = {kRunning, running_and({kEvicted, kTerminating})},
          .report = running,
          .actions = "remove 1-0",
          .outcome = relaunched,
          .message = "was evicted (EvictionByEvictionAPI",
          .look_again = kTrouble + 105s},
         {.name = "deleted",
          .job = {kLaunched},
          .pods = {kGone, kRunning},
          .report = running,
          .actions = "remove 1-1",
          .outcome = relaunched,
          .message = "1-0 was deleted",
          .look_again = kTrouble + 105s},
         {.name = "too often",
          .job = {kLaunched, R"({"spec": {"failurePolicy": {"maxDisruptions": 0}}})"},
          .pods = {kGone, ended(1, "Error")},
          .outcome = "Failed, Preempted, 1 disruption"},
         {.name = "silent kubelet, but the leader is heard",
          .job = {kLaunched},
          .pods = {kRunning, running_and({kOnSilentNode})},
          .report = running,
          .leader_heard = true,
          .outcome = "Running",
          .look_again = kTrouble + kLeaderSilence},
         {.name = "dead node",
          .job = {kLaunched},
          .pods = {running_and({kOnSilentNode}), ended(1, "Error")},
          .report = running,
          .actions = "remove 1-0, remove 1-1",
          .outcome = relaunched,
          .message = "does not answer",
          .look_again = kTrouble + 60s},
         {.name = "dead node, before nodeTimeout",
          .job = {kRelaunching},
          .pods = {dead},
          .time = kTrouble + 59s,
          .outcome = "Pending, launch 2",
          .message = "Waiting out `nodeTimeout`",
          .look_again = kTrouble + 60s},
         {.name = "dead node, at nodeTimeout",
          .job = {kRelaunching},
          .pods = {dead},
          .time = kTrouble + 60s,
          .actions = "create 2-0, create 2-1, force 1-0",
          .outcome = "Pending, launch 2"},
         {.name = "dead node, which the leader has waited out",
          .job = {R"({"status": {"launch": {"number": 2, "earlierSettled": true}}})"},
          .pods = {kGone, dead},
          .actions = "create 2-0, create 2-1, force 1-1",
          .outcome = "Pending, launch 2"},
         {.name = "still terminating",
          .job = {kRelaunching},
          .pods = {stuck},
          .time = kTrouble + 104s,
          .outcome = "Pending, launch 2",
          .message = "last launch to stop",
          .look_again = kTrouble + 105s},
         {.name = "stuck terminating",
          .job = {kRelaunching},
          .pods = {stuck},
          .time = kTrouble + 105s,
          .actions = "create 2-0, create 2-1, force 1-0",
          .outcome = "Pending, launch 2"}});
}

TEST(Decide, EndsAJobAndLeavesNothingRunning) {
  const LaunchReport failed = report_of(Phase::Failed, 4);
  check({{.name = "out of memory",
          .job = {kLaunched},
          .pods = {kRunning, ended(137, "OOMKilled")},
          .report = report_of(Phase::Running, 2),
          .outcome = "Failed, OutOfMemory",
          .message = "1-1 ran out of memory",
          .look_again = kTrouble + 3s},
         {.name = "init container",
          .job = {kLaunched},
          .pods = {kInitFailed, kNew},
          .actions = "remove 1-1",
          .outcome = "Failed, LaunchFailed",
          .message = "fetch with exit code 7"},
         {.name = "pods that outlast the job",
          .job = {kLaunched},
          .pods = {ended(1, "Error"), kRunning},
          .report = failed,
          .time = kTrouble + 3s,
          .actions = "stop 1-1",
          .outcome = "Failed, RankFailed"},
         {.name = "suspended from the start", .job = {kSuspend}, .outcome = "Suspended"},
         {.name = "suspended",
          .job = {kLaunched, kSuspend},
          .pods = {kRunning, kRunning},
          .report = report_of(Phase::Running, 2),
          .actions = "remove 1-0, remove 1-1",
          .outcome = "Suspended, launch 2",
          .look_again = kTrouble + 105s},
         {.name = "resumed",
          .job = {kRelaunching, R"({"status": {"phase": "Suspended"}})"},
          .actions = "create 2-0, create 2-1",
          .outcome = "Pending, launch 2"},
         {.name = "cancelled in the queue",
          .job = {kLaunched, kCancel},
          .pods = {kNew, kNew},
          .actions = "remove 1-0, remove 1-1",
          .outcome = "Cancelled"},
         {.name = "being cancelled",
          .job = {kLaunched, kCancel, R"({"status": {"phase": "Running"}})"},
          .pods = {kRunning, kRunning},
          .actions = "stop 1-0, stop 1-1",
          .outcome = "Running",
          .message = "Stopping"},
         {.name = "cancelled",
          .job = {kLaunched, kCancel},
          .pods = {ended(143, "Error"), ended(143, "Error")},
          .outcome = "Cancelled"},
         {.name = "cancelled by force",
          .job = {kLaunched, R"({"metadata": {"annotations": {"muster.dev/cancel": "force"}}})"},
          .pods = {kRunning, kRunning},
          .actions = "force 1-0, force 1-1",
          .outcome = "Cancelled"},
         {.name = "before its TTL",
          .job = {kFailedWithTtl},
          .time = kTrouble + 59s,
          .outcome = "Failed",
          .look_again = kTrouble + 60s},
         {.name = "at its TTL",
          .job = {kFailedWithTtl},
          .time = kTrouble + 60s,
          .outcome = "Failed, deleted"}});
}

TEST(Decide, HasAnEndingToldByTheLeaderOrElseByOnePod) {
  const char* notify = R"({"spec": {"notify": {"command": ["tell"]}, "ttlSecondsAfterFinished": 0,
    "failurePolicy": {"maxDisruptions": 0}}})";
  const char* owed = R"({"status": {"phase": "Failed", "completionTime": "2025-01-01T12:10:00Z",
    "launch": {"notifierCreated": false}}})";
  const std::string done = ended(0, "Completed"), killed = ended(137, "Error");
  const LaunchReport failed = report_of(Phase::Failed, 3);
  check({{.name = "the leader's own ending",
          .job = {kLaunched, notify},
          .pods = {ended(1, "Error"), done},
          .report = failed,
          .outcome = "Failed, RankFailed, deleted"},
         {.name = "a lost leader",
          .job = {kLaunched, notify},
          .pods = {killed, done},
          .actions = "notify",
          .outcome = "Failed, NodeLost, 1 disruption",
          .look_again = kTrouble + 10min},
         {.name = "nobody wants to know",
          .job = {kLaunched, notify, R"({"spec": {"notify": {"events": ["Succeeded"]}}})"},
          .pods = {killed, done},
          .outcome = "Failed, NodeLost, 1 disruption, deleted"},
         {.name = "a roll call that fails the job",
          .job = {kLaunched, notify},
          .pods = {ended(1, "Error"), done},
          .report = failed_roll_call(),
          .actions = "notify",
          .outcome = "Failed, LaunchFailed",
          .look_again = kTrouble + 10min},
         {.name = "a leader that may yet speak",
          .job = {kLaunched, notify, owed},
          .pods = {kRunning, done},
          .time = kTrouble + 3s,
          .actions = "stop 1-0",
          .outcome = "Failed",
          .look_again = kTrouble + 30s},
         {.name = "one that has not",
          .job = {kLaunched, notify, owed},
          .pods = {kRunning, done},
          .time = kTrouble + 30s,
          .actions = "notify, stop 1-0",
          .outcome = "Failed",
          .look_again = kTrouble + 10min},
         {.name = "one that has",
          .job = {kLaunched, notify, owed},
          .pods = {ended(1, "Error", termination_message(failed)), done},
          .outcome = "Failed, deleted"}});
}

}  // namespace
}  // namespace muster
