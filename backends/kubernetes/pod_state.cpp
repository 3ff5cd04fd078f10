#include "backends/kubernetes/pod_state.h"

#include <algorithm>
#include <ranges>

#include "backends/kubernetes/custom_resource.h"
#include "backends/kubernetes/manifests.h"

namespace muster {
namespace {

const Value& entry_with(const Value& list, const char* key, const char* wanted) {
  static const Value none;
  for (const Value& entry : list.items) {
    if (entry.get(key).text == wanted) return entry;
  }
  return none;
}

int number_in(const Value& value) {
  return static_cast<int>(parse_integer(value.text).value_or(0));
}

// "Reason: message"
std::string said(const Value& state) {
  const std::string message =
      shorten(printable(replace_all(trim(state.get("message").text), "\n", " ")), 400);
  const std::string& reason = state.get("reason").text;
  return reason + (reason.empty() || message.empty() ? "" : ": ") + message;
}

// Also notes whether it is stuck.
std::string wait_of(const Value& pod, PodState& state) {
  const Value& status = pod.get("status");
  if (state.machine.empty()) {
    if (const auto& gates = pod.get("spec").get("schedulingGates").items; !gates.empty()) {
      const std::string& gate = gates[0].get("name").text;
      state.awaits_kueue = gate.starts_with("kueue.");
      return state.awaits_kueue ? "waits for Kueue to admit the job"
                                : "waits at the scheduling gate " + gate;
    }
    const Value& scheduled = entry_with(status.get("conditions"), "type", "PodScheduled");
    if (scheduled.get("message").text.empty()) return "waits for the scheduler";
    state.is_stuck = true;
    const std::string why = shorten(printable(scheduled.get("message").text), 400);
    const std::string& whole = scheduled.get("message").text;
    state.lacks_room = contains(whole, "Insufficient") || contains(whole, "Too many pods");
    const bool lacks_volume = contains(lowercase(why), "persistent");
    return "cannot be scheduled: " + why +
           (lacks_volume ? " `kubectl describe pvc` says more. Where a class has no ReadWriteMany, "
                           "set `kubernetes.storage.shared` to false."
                         : "");
  }
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Value& container : status.get(list).items) {
      const Value& waiting = container.get("state").get("waiting");
      const std::string& reason = waiting.get("reason").text;
      if (reason.empty() || reason == "PodInitializing" || reason == "ContainerCreating") continue;
      state.is_stuck = true;
      // The kubelet alternates between these, which is not news.
      if (reason == "ImagePullBackOff" || reason == "ErrImagePull") {
        return formatted("cannot pull the image {} (ErrImagePull, ImagePullBackOff)",
                         container.get("image").text);
      }
      return formatted("cannot start its container {}: {}", container.get("name").text,
                       said(waiting));
    }
  }
  // Sidecars among them keep running, so the last is the one that holds the pod up.
  for (const Value& init : std::views::reverse(status.get("initContainerStatuses").items)) {
    const std::string& name = init.get("name").text;
    if (name != kAgentInstaller && init.get("state").find("running") != nullptr)
      return "waits for its init container " + name;
  }
  return "is starting; `kubectl describe pod` shows any image or volume that it waits for";
}

const Value& kueues_stop(const Value& pod) {
  return entry_with(pod.get("status").get("conditions"), "type", "TerminationTarget");
}

// A preempted job queues again. One that a person or a limit has stopped must not.
void read_kueues_marks(const Value& pod, PodState& state) {
  state.held_by_kueue =
      std::ranges::any_of(pod.get("metadata").get("finalizers").items,
                          [](const Value& it) { return it.text == "kueue.x-k8s.io/managed"; });
  const std::string& reason = kueues_stop(pod).get("reason").text;
  if (reason == "WorkloadDeleted" || contains(reason, "Deactivated") ||
      contains(reason, "InactiveWorkload"))
    state.stopped_by_kueue = shorten(printable(kueues_stop(pod).get("message").text), 400);
}

// The kubelet words every refusal at its own admission so, whatever the reason.
std::string rejection_of(const Value& status) {
  const std::string& message = status.get("message").text;
  const bool refused = message.starts_with("Pod was rejected") ||
                       status.get("reason").text == "UnexpectedAdmissionError";
  return refused && status.get("phase").text == "Failed" ? said(status) : "";
}

std::optional<Verdict> loss_of(const Value& pod, const PodState& state) {
  const Value& status = pod.get("status");
  const auto lost = [&](Reason reason, const std::string& how) {
    const std::string where = state.machine.empty() ? "" : " on " + state.machine;
    return Verdict{.reason = reason,
                   .message = sentence(formatted("Pod {}{} {}", state.name, where, how)),
                   .hint = "The next launch resumes only if the script loads its last checkpoint."};
  };
  if (const Value& stop = kueues_stop(pod); !stop.get("reason").text.empty())
    return lost(Reason::Preempted, "was stopped by Kueue (" + said(stop) + ")");
  if (!state.rejection.empty()) {
    return Verdict{.reason = Reason::NodeLost,
                   .message = sentence(formatted("Node {} rejected pod {} ({})", state.machine,
                                                 state.name, state.rejection)),
                   .hint = "`kubectl describe node` may say what is wrong with it."};
  }
  const Value& disruption = entry_with(status.get("conditions"), "type", "DisruptionTarget");
  if (disruption.get("status").text == "True") {
    const bool node_gone = disruption.get("reason").text.starts_with("DeletionBy");
    return lost(node_gone ? Reason::NodeLost : Reason::Preempted,
                "was evicted (" + said(disruption) + ")");
  }
  if (state.deleted_at) return lost(Reason::Preempted, "was deleted");
  if (status.get("phase").text == "Failed" && !status.get("reason").text.empty()) {
    return lost(Reason::Preempted, "was ended by its kubelet (" + said(status) + ")");
  }
  return std::nullopt;
}

std::optional<Verdict> fault_of(const Value& pod, const PodState& state, const Value& ended) {
  const Value& status = pod.get("status");
  const auto fault = [&](Reason reason, const std::string& what, const char* hint) {
    return Verdict{.reason = reason,
                   .message = sentence(formatted("Pod {} {}", state.name, what)),
                   .hint = hint};
  };
  if (state.out_of_memory && state.exit_code != 0)
    return fault(Reason::OutOfMemory, "ran out of memory, and was killed", kMemoryHint);
  if (ended.get("reason").text == "StartError" ||
      ended.get("reason").text == "ContainerCannotRun") {
    return fault(Reason::LaunchFailed, "could not start: " + said(ended),
                 "Check the pod template, and that the node's architecture is the agent's.");
  }
  if (status.get("phase").text != "Failed" || !status.get("reason").text.empty() ||
      state.deleted_at)
    return std::nullopt;
  for (const Value& container : status.get("initContainerStatuses").items) {
    const Value& end = container.get("state").get("terminated");
    if (number_in(end.get("exitCode")) == 0 || state.worker != PodState::Worker::Waiting) continue;
    return fault(Reason::LaunchFailed,
                 formatted("lost its init container {} with exit code {} ({})",
                           container.get("name").text, end.get("exitCode").text, said(end)),
                 "`kubectl logs -c` shows what it printed.");
  }
  return std::nullopt;
}

}  // namespace

PodState PodState::from(const Value& pod) {
  const Value &metadata = pod.get("metadata"), &status = pod.get("status");
  const auto condition = [&](const char* type) -> const Value& {
    return entry_with(status.get("conditions"), "type", type);
  };
  PodState state;
  state.name = metadata.get("name").text;
  state.launch = number_in(metadata.get("labels").get(kLaunchLabel));
  state.node = number_in(metadata.get("labels").get(kNodeLabel));
  state.machine = pod.get("spec").get("nodeName").text;
  state.created_at = parse_timestamp(metadata.get("creationTimestamp").text).value_or(Timestamp());
  if (!state.machine.empty()) {
    state.scheduled_at = parse_timestamp(condition("PodScheduled").get("lastTransitionTime").text)
                             .value_or(state.created_at);
  }
  state.finished = status.get("phase").text == "Succeeded" || status.get("phase").text == "Failed";
  state.has_deadline = pod.get("spec").get("activeDeadlineSeconds").text == "1";
  state.held = is_held(pod);
  state.due_at = parse_timestamp(metadata.get("deletionTimestamp").text);
  if (state.due_at) {
    state.deleted_at =
        *state.due_at - std::chrono::seconds(number_in(metadata.get("deletionGracePeriodSeconds")));
  }
  // For a silent node, Kubernetes changes Ready alone. A kubelet would say what is not ready.
  if (condition("Ready").get("status").text == "False" &&
      condition("ContainersReady").get("status").text == "True" &&
      condition("Ready").get("reason").text != "ReadinessGatesNotReady") {
    state.unreachable_since = parse_timestamp(condition("Ready").get("lastTransitionTime").text);
  }

  const Value& worker =
      entry_with(status.get("containerStatuses"), "name", kWorkerContainer).get("state");
  const Value& ended = worker.get("terminated");
  if (worker.find("running") != nullptr) state.worker = Worker::Running;
  if (worker.find("terminated") != nullptr) state.worker = Worker::Ended;
  state.worker_started_at = parse_timestamp(worker.get("running").get("startedAt").text);
  state.exit_code = number_in(ended.get("exitCode"));
  state.out_of_memory = ended.get("reason").text == "OOMKilled";
  state.last_word = ended.get("message").text;
  if (state.worker == Worker::Waiting) state.wait = wait_of(pod, state);
  state.rejection = rejection_of(status);
  read_kueues_marks(pod, state);
  state.loss = loss_of(pod, state);
  state.fault = fault_of(pod, state, ended);
  return state;
}

std::vector<PodState> list_pods(KubernetesApi& api, const std::string& name_space,
                                const std::string& id) {
  std::vector<PodState> pods;
  api.list(kPods.path(name_space), {{"labelSelector", formatted("{}={}", kJobLabel, id)}},
           [&](const Value& pod) { pods.push_back(PodState::from(pod)); });
  return pods;
}

}  // namespace muster
