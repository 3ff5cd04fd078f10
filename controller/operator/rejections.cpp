#include "controller/operator/rejections.h"

#include <algorithm>

namespace muster {
namespace {

Duration doubled(Duration first, int times, Duration longest) {
  return std::min<Duration>(first * (1 << std::clamp(times, 0, 16)), longest);
}

}  // namespace

void note_rejections(const std::vector<const PodState*>& pods, const LaunchState& before,
                     JobStatus& status, Timestamp time) {
  const int earlier = before.rejections.value_or(0);
  bool was_rejected = false;
  for (const PodState* pod : pods) {
    if (pod == nullptr || pod->rejection.empty()) continue;
    was_rejected = true;
    std::erase_if(status.excluded_nodes, [&](const auto& it) { return it.node == pod->machine; });
    status.excluded_nodes.push_back(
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

void forget_expired_exclusions(JobStatus& status, Timestamp time) {
  std::erase_if(status.excluded_nodes, [&](const ExcludedNode& it) { return it.until <= time; });
}

void avoid_nodes(const std::vector<ExcludedNode>& excluded, Value& pod) {
  // A pod that names its node has no other.
  if (excluded.empty() || !pod.get("spec").get("nodeName").text.empty()) return;
  Value& terms = pod["spec"]["affinity"]["nodeAffinity"]
                    ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
  if (terms.items.empty()) terms = Value::list({Value::map()});
  // A node need match only one term, and a field's requirement takes only one value.
  for (Value& term : terms.items) {
    Value& fields = term["matchFields"];
    fields.kind = Value::Kind::List;
    for (const ExcludedNode& it : excluded) {
      fields.items.push_back(Value::map({{"key", "metadata.name"},
                                         {"operator", "NotIn"},
                                         {"values", Value::list_of({it.node})}}));
    }
  }
}

}  // namespace muster
