#include "backends/kubernetes/pod_logs.h"

#include <algorithm>

#include "backends/kubernetes/spec.h"
#include "common/text/whole_lines.h"
#include "jobspec/plan/topology.h"

namespace muster {
namespace {

constexpr Duration kLookEvery = 500ms;
// A followed log is opened again after this much silence, which lets a reader that has gone be
// noticed, and a dead node's log end.
constexpr Duration kLongestSilence = 30s;

// The lines that start with `prefix`, without it. Each comes after its time, by which a second
// reading skips what the first gave.
void read_pod(KubernetesApi& api, const std::string& path, Query query, const std::string& prefix,
              const TextChannel::Write& write) {
  std::string last_time;
  query.insert({{"container", kWorkerContainer}, {"timestamps", "true"}});
  while (write("")) {
    std::string unfinished;
    const std::string resume_after = last_time;
    const BodySink take = [&](std::string_view piece) {
      std::string lines;
      take_whole_lines(unfinished += piece, [&](std::string_view line) {
        const std::string_view time = line.substr(0, line.find(' '));
        line.remove_prefix(std::min(time.size() + 1, line.size()));
        if (time > resume_after && line.starts_with(prefix))
          lines.append(line.substr(prefix.size())).push_back('\n');
        if (time > last_time) last_time = time;
      });
      return write(lines);
    };
    const Instant began = now();
    try {
      return api.stream(path + "?" + encode_form(query), take, kLongestSilence);
    } catch (const Error& error) {
      const bool only_quiet =
          dynamic_cast<const ApiError*>(&error) == nullptr && now() - began >= kLongestSilence;
      if (!only_quiet || !query.contains("follow")) {
        write(formatted("[muster] a pod's log cannot be read: {}\n", error.what()));
        return;
      }
    }
    if (last_time.empty()) continue;
    query.erase("tailLines");
    query["sinceTime"] = last_time;
  }
}

}  // namespace

PodLogs::PodLogs(std::shared_ptr<KubernetesApi> api, const TrainingJob& job, LogQuery query,
                 std::function<Look()> look)
    : api_(std::move(api)),
      name_space_(job.metadata.name_space),
      query_(query),
      look_(std::move(look)) {
  check_log_query(job.spec, job.status.value().id, query);
  if (query.rank) only_node_ = Topology::requested(job.spec).node_of(*query.rank).index;
}

void PodLogs::open_new_pods() {
  const bool first = next_look_ == Instant();
  next_look_ = now() + kLookEvery;
  const Look look = look_();
  all_opened_ = look.job_is_over || !query_.follow;
  if (look.job_is_over && !over_since_) over_since_ = now();
  for (const PodState& pod : look.pods) {
    // A short job can end before a kubelet has said that its pod started.
    const bool may_have_run = pod.worker == PodState::Worker::Waiting && !pod.machine.empty() &&
                              !pod.finished && !pod.deleted_at;
    if (may_have_run && over_since_ && now() < *over_since_ + kLongestSilence) all_opened_ = false;
    const bool wanted =
        pod.worker != PodState::Worker::Waiting && only_node_.value_or(pod.node) == pod.node;
    if (!wanted || pod.unreachable_since || !opened_.insert(pod.name).second) continue;
    Query query;
    if (query_.follow) query["follow"] = "true";
    if (query_.tail && (first || !query_.follow)) query["tailLines"] = std::to_string(*query_.tail);
    const std::string path = kPods.path(name_space_, pod.name) + "/log";
    const std::string prefix = query_.rank ? formatted("[rank {}] ", *query_.rank) : "";
    channel_.start([api = api_, path, query, prefix](const TextChannel::Write& write) {
      read_pod(*api, path, query, prefix, write);
    });
  }
}

std::optional<std::string> PodLogs::next() {
  if (!all_opened_ && now() >= next_look_) open_new_pods();
  auto lines = channel_.take();
  return all_opened_ ? lines : lines.value_or("");
}

}  // namespace muster
