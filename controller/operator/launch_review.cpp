#include "controller/operator/launch_review.h"

#include <algorithm>

#include "backends/kubernetes/manifests.h"
#include "jobspec/plan/topology.h"

namespace muster {
namespace {

using enum Observation::State;
using Worker = PodState::Worker;

// The leader's own deadline comes first, for it knows more.
constexpr Duration kAfterTheLeader = 15s;

Verdict blaming(Verdict verdict, const JobSpec& spec, int node) {
  // Otherwise only the leader knows which ranks are where.
  if (node == 0 || !spec.outlives_a_node())
    verdict.culprits = Topology::requested(spec).nodes.at(node).rank_numbers();
  return verdict;
}

bool is_lost(const PodState* pod) {
  return pod == nullptr || pod->loss || pod->fault || pod->unreachable_since ||
         pod->worker == Worker::Ended;
}

// A kubelet that is cut off proves nothing of its pod's ranks.
bool is_left(const LaunchView& view, const PodState* pod) {
  return !is_lost(pod) ||
         (view.leader_heard && pod != nullptr && pod->unreachable_since && !pod->loss);
}

// A pod that cannot start says so better than a roll call that times out. Once the others have run,
// it is only one more that the job does without.
bool is_the_jobs_fault(const LaunchView& view, const PodState* pod) {
  return pod != nullptr && pod->fault &&
         (pod->out_of_memory || pod->node == 0 || !view.has_run() || !view.spec.outlives_a_node());
}

bool has_leader_given_up(const LaunchView& view) {
  return view.report && view.report->status.phase == Phase::Pending;
}

// Whether it is for the leader to do without the lost pods after the first.
bool can_do_without_the_lost(const LaunchView& view) {
  if (!view.spec.outlives_a_node() || !view.launch.pods_created) return false;
  const auto ends_the_job = [&](const PodState* pod) { return is_the_jobs_fault(view, pod); };
  const auto remains = [&](const PodState* pod) { return is_left(view, pod); };
  return !has_leader_given_up(view) && remains(view.pods[0]) &&
         std::ranges::none_of(view.pods, ends_the_job) &&
         std::ranges::count_if(view.pods, remains) >= view.spec.fewest_nodes();
}

// If the first pod is lost, those that the job had gone on without are not why the launch ends.
LaunchView pods_to_blame(LaunchView view) {
  if (view.spec.outlives_a_node() && view.has_run() && !has_leader_given_up(view) &&
      !is_left(view, view.pods[0]))
    view.pods.resize(1);
  return view;
}

// The first pod that has not started, with those that wait for a node first.
std::string wait_of(const LaunchView& view) {
  const PodState* first = nullptr;
  int waiting = 0;
  for (const PodState* pod : view.pods) {
    if (pod == nullptr || pod->worker != Worker::Waiting) continue;
    ++waiting;
    if (first == nullptr || (pod->is_stuck && !first->is_stuck)) first = pod;
  }
  if (first == nullptr) return {};
  const std::string others =
      waiting > 1 ? formatted(" {} of {} pods are waiting.", waiting, view.pods.size()) : "";
  return sentence(formatted("Pod {} {}", first->name, first->wait)) + others;
}

bool all_have_nodes(const LaunchView& view) {
  return std::all_of(view.pods.begin(), view.pods.end(),
                     [](const PodState* pod) { return pod != nullptr && !pod->machine.empty(); });
}

// A start that timed out while pods had no node was queue time. Starting over also frees the GPUs
// that the others hold, so two half-placed jobs cannot block each other for ever.
Outcome outcome_of_failed_start(const LaunchView& view, Verdict verdict) {
  if (!all_have_nodes(view))
    return {Phase::Pending,
            "Only some of the job's pods got a node in time, so all are queued again."};
  if (const std::string wait = wait_of(view); !wait.empty()) verdict.message += " " + wait;
  return Outcome::failure(std::move(verdict));
}

std::optional<Outcome> leaders_outcome(const LaunchView& view) {
  if (!view.report || !is_final(view.report->status.phase)) return std::nullopt;
  const JobStatus& status = view.report->status;
  if (view.report->roll_call_timed_out && status.verdict)
    return outcome_of_failed_start(view, *status.verdict);
  if (const PodState* pod = pod_of_killed_rank(view); pod != nullptr && pod->out_of_memory) {
    Verdict verdict = *status.verdict;
    verdict.reason = Reason::OutOfMemory;
    verdict.message += formatted(" Pod {} ran out of memory.", pod->name);
    verdict.hint = kMemoryHint;
    return Outcome::failure(std::move(verdict));
  }
  return Outcome{status.phase, status.message, status.verdict};
}

std::optional<Outcome> clusters_outcome(const LaunchView& view) {
  for (const PodState* pod : view.pods) {
    if (pod != nullptr && pod->fault && is_the_jobs_fault(view, pod))
      return Outcome::failure(blaming(*pod->fault, view.spec, pod->node));
  }
  for (int node = 0; node < std::ssize(view.pods); ++node) {
    const PodState* pod = view.pods[node];
    if (pod == nullptr && view.launch.pods_created) {
      return Outcome::disruption(blaming(
          {.reason = Reason::Preempted,
           .message = formatted("Pod {} was deleted.", pod_name(view.id, view.launch.number, node)),
           .hint = "To end a job, cancel, suspend or delete the job itself."},
          view.spec, node));
    }
    if (pod != nullptr && pod->loss)
      return Outcome::disruption(blaming(*pod->loss, view.spec, node));
  }
  return std::nullopt;
}

std::optional<Outcome> silent_outcome(const LaunchView& view) {
  const auto lost = [&](const PodState& pod, const std::string& how) {
    return Outcome::disruption(
        blaming({.reason = Reason::NodeLost,
                 .message = sentence(formatted("Pod {} on {} {}", pod.name, pod.machine, how)),
                 .hint = "`kubectl describe node` may say what became of it."},
                view.spec, pod.node));
  };
  if (view.report && has_leader_given_up(view))
    return Outcome::disruption(view.report->cause_of_requeue());
  for (const PodState* pod : view.pods) {
    // A kubelet may be cut off while the job runs well. A leader that is heard knows better.
    if (pod != nullptr && pod->unreachable_since && !view.leader_heard)
      return lost(*pod, "is on a node that does not answer");
  }
  for (const PodState* pod : view.pods) {
    // An agent exits with 0 only when its leader has dismissed it.
    if (pod == nullptr || pod->worker != Worker::Ended || (pod->node > 0 && pod->exit_code == 0))
      continue;
    const auto said = report_in(pod);
    if (pod->node > 0 && said && said->status.verdict)
      return outcome_of_failed_start(view, *said->status.verdict);
    // One that no signal killed has given up its leader, before Kubernetes gave up that node.
    if (pod->node > 0 && pod->exit_code < 128 && view.pods[0] != nullptr)
      return lost(*view.pods[0], formatted("no longer answers the agent in pod {}", pod->name));
    return lost(*pod, formatted("lost its {}, which exited with code {}",
                                pod->node == 0 ? "leader" : "agent", pod->exit_code));
  }
  return std::nullopt;
}

}  // namespace

std::optional<LaunchReport> report_in(const PodState* pod) {
  try {
    if (pod != nullptr && !pod->last_word.empty())
      return from_value<LaunchReport>(parse_versioned(pod->last_word));
  } catch (const Error&) {
    // The container runtime's own message, or a user's.
  }
  return std::nullopt;
}

const PodState* pod_of_killed_rank(const LaunchView& view) {
  if (!view.report || view.report->status.phase != Phase::Failed) return nullptr;
  const auto& verdict = view.report->status.verdict;
  if (!verdict || verdict->reason != Reason::RankKilled || verdict->culprits.empty())
    return nullptr;
  const Topology topology = Topology::requested(view.spec);
  const int rank = verdict->culprits[0];
  if (view.spec.outlives_a_node()) {
    const auto& ranks = view.report->status.ranks;
    const auto culprit = std::ranges::find(ranks, rank, &RankStatus::rank);
    const auto found = std::ranges::find_if(view.pods, [&](const PodState* pod) {
      return pod != nullptr && culprit != ranks.end() && pod->name == culprit->node;
    });
    return found == view.pods.end() ? nullptr : *found;
  }
  return rank >= 0 && rank < topology.world_size() ? view.pods[topology.node_of(rank).index]
                                                   : nullptr;
}

std::vector<int> replacements(const LaunchView& view, const std::vector<ExcludedNode>& excluded) {
  // Kueue has admitted just so many pods, and deletes any more.
  if (!view.has_run() || !can_do_without_the_lost(view) || view.pods[0]->held_by_kueue) return {};
  auto good = std::ranges::count_if(view.pods, [&](const PodState* pod) {
    return !is_lost(pod) && std::ranges::count(excluded, pod->machine, &ExcludedNode::node) == 0;
  });
  // An agent exits with 0 when the whole launch ends.
  const auto was_dismissed = [](const PodState* pod) {
    return pod != nullptr && pod->worker == Worker::Ended && pod->exit_code == 0 && !pod->loss;
  };
  good += std::ranges::count_if(view.pods, was_dismissed);
  std::vector<int> nodes;
  for (int node = static_cast<int>(view.pods.size());
       good++ < view.spec.nodes_with_spares() && node < view.spec.most_node_numbers(); ++node)
    nodes.push_back(node);
  return nodes;
}

Review review_launch(const LaunchView& view, Timestamp time) {
  if (auto outcome = leaders_outcome(view)) return {{Gone, {}, std::move(outcome)}};
  if (!can_do_without_the_lost(view)) {
    for (const auto judge : {clusters_outcome, silent_outcome}) {
      if (auto outcome = judge(pods_to_blame(view))) return {{Gone, {}, std::move(outcome)}};
    }
  }
  const std::string wait = wait_of(view);
  if (wait.empty() || view.has_run()) return {{Active}};
  if (!all_have_nodes(view)) return {{Queued, wait}};

  Timestamp placed_at;
  for (const PodState* pod : view.pods)
    placed_at = std::max(placed_at, pod->scheduled_at.value_or(time));
  const Duration timeout = view.spec.failure_policy.start_timeout;
  const Timestamp deadline = placed_at + timeout + (view.report ? kAfterTheLeader : 0s);
  if (time < deadline) return {{Queued, wait}, deadline};
  return {{Gone,
           {},
           outcome_of_failed_start(view,
                                   {.reason = Reason::LaunchFailed,
                                    .message = formatted("The job's pods did not start within {}.",
                                                         format_duration(timeout)),
                                    .hint = "Check the image and the volumes. If they are only "
                                            "slow, raise `failurePolicy.startTimeout`."})}};
}

}  // namespace muster
