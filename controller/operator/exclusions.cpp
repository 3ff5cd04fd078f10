#include "controller/operator/exclusions.h"

#include <algorithm>

namespace muster {
namespace {

Duration doubled(Duration first, int times, Duration longest) {
  return std::min<Duration>(first * (1 << std::clamp(times, 0, 16)), longest);
}

bool is_for_a_rejection(const ExcludedNode& node) { return node.reason == Reason::LaunchFailed; }

}  // namespace

void note_rejections(const std::vector<const PodState*>& pods, const LaunchState& before,
                     JobStatus& status, Timestamp time) {
  const int earlier = before.rejections.value_or(0);
  bool was_rejected = false;
  for (const PodState* pod : pods) {
    if (pod == nullptr || pod->rejection.empty()) continue;
    was_rejected = true;
    exclude(status.excluded_nodes,
            {.node = pod->machine,
             .reason = Reason::LaunchFailed,
             .message = sentence(formatted("It rejected pod {} ({})", pod->name, pod->rejection)),
             .until = time + doubled(1min, earlier, 30min)});
  }
  if (!status.launch) return;
  if (was_rejected) {
    status.launch->rejections = earlier + 1;
    status.launch->not_before = time + doubled(2s, earlier, 5min);
  } else if (std::ranges::any_of(pods, [](auto* pod) { return pod && pod->machine.empty(); })) {
    status.launch->rejections = before.rejections;  // This launch proved nothing.
  }
}

void choose_exclusions(const JobSnapshot& snapshot, JobStatus& status, Timestamp time) {
  auto& excluded = status.excluded_nodes;
  for (const ExcludedNode& it : snapshot.bad_nodes) exclude(excluded, it);
  std::erase_if(excluded, [&](const ExcludedNode& it) {
    return it.until <= time || snapshot.resource.has_forgotten(it);
  });
  if (!status.launch) return;
  auto& until = status.launch->avoid_until;
  const Duration first =
      std::min<Duration>(1min, snapshot.resource.job.spec.failure_policy.start_timeout);
  if (std::ranges::all_of(excluded, is_for_a_rejection)) {
    until.reset();
  } else if (!until) {
    until = time + doubled(first, status.disruptions, 24h);
  }
}

void go_on_waiting(const std::vector<const PodState*>& pods, const LaunchState& before,
                   LaunchState& next, Timestamp time) {
  next.avoid_until = before.avoid_until;
  if (!before.avoid_until || time < *before.avoid_until) return;
  next.tries_excluded = true;
  next.has_no_other_nodes =
      std::ranges::none_of(pods, [](auto* pod) { return pod && pod->lacks_room; });
}

void avoid_nodes(const std::vector<ExcludedNode>& excluded, bool only_if_possible, Value& pod) {
  // A pod that names its node has no other.
  if (!pod.get("spec").get("nodeName").text.empty()) return;
  const auto add = [](Value& list, const Value& item) {
    list.kind = Value::Kind::List;
    list.items.push_back(item);
  };
  for (const ExcludedNode& it : excluded) {
    // A field's requirement takes only one value.
    const Value elsewhere = Value::map(
        {{"key", "metadata.name"}, {"operator", "NotIn"}, {"values", Value::list_of({it.node})}});
    Value& affinity = pod["spec"]["affinity"]["nodeAffinity"];
    if (only_if_possible && !is_for_a_rejection(it)) {
      Value wish = Value::map({{"weight", 100}});
      add(wish["preference"]["matchFields"], elsewhere);
      add(affinity["preferredDuringSchedulingIgnoredDuringExecution"], wish);
      continue;
    }
    Value& terms = affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    if (terms.items.empty()) terms = Value::list({Value::map()});
    // A node need match only one term.
    for (Value& term : terms.items) add(term["matchFields"], elsewhere);
  }
}

}  // namespace muster
