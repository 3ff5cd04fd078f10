#include "backends/kubernetes/pod_logs.h"

#include <algorithm>

#include "jobspec/plan/topology.h"

namespace muster {
namespace {

constexpr Duration kLookEvery = 500ms;
constexpr Duration kKubeletMayLag = 30s;
constexpr Duration kOutageWorthSaying = 10s;
constexpr std::size_t kEnoughAtOnce = 256 << 10;

}  // namespace

PodLogs::PodLogs(std::shared_ptr<KubernetesApi> api, const TrainingJob& job, LogQuery query,
                 std::function<Look()> look)
    : source_{std::move(api), job.metadata.name_space, job.status.value_or(JobStatus{}).id},
      query_(query),
      first_pods_(job.spec.nodes_with_spares()),
      most_pods_(job.spec.most_node_numbers()),
      look_(std::move(look)) {
  check_log_query(job.spec, source_.id, query);
  for (int node = 0; node < first_pods_; ++node) nodes_.push_back(node);
  // Where nodes change places, a rank may have been on any.
  if (query.rank && !job.spec.outlives_a_node())
    nodes_ = {Topology::requested(job.spec).node_of(*query.rank).index};
}

void PodLogs::look_again() {
  Look look = look_();
  next_look_ = now() + kLookEvery;
  pods_ = std::move(look.pods);
  if (look.status) status_ = std::move(*look.status);
  if ((!look.status || is_final(status_.phase)) && !over_since_) over_since_ = now();
}

int PodLogs::newest_launch() const { return status_.launch ? status_.launch->number : 1; }

int PodLogs::last_launch_that_ran() const {
  int launch = status_.attempts.empty() ? 1 : status_.attempts.back().launch;
  for (const PodState& pod : pods_) {
    if (pod.worker != PodState::Worker::Waiting) launch = std::max(launch, pod.launch);
  }
  return launch;
}

// The status has only the last attempts, and any launch before those may have had some.
bool PodLogs::had_ranks() const {
  const auto& attempts = status_.attempts;
  return std::ranges::count(attempts, launch_, &Attempt::launch) > 0 ||
         (!attempts.empty() && attempts[0].number > 1 && launch_ < attempts[0].launch);
}

void PodLogs::begin_launch(int launch) {
  if (launch_ > 0) query_.tail.reset();
  source_.launch = launch_ = launch;
  next_replacement_ = first_pods_;
  heading_ = launch > 1 && !query_.rank ? formatted("[muster] launch {}\n", launch) : "";
  for (const int node : nodes_) {
    source_.node = node;
    unfinished_.try_emplace(node, source_, query_);
  }
}

// Nothing says how many an earlier launch had.
void PodLogs::add_replacements() {
  const int pods = launch_ < newest_launch()
                       ? most_pods_
                       : status_.launch.value_or(LaunchState{}).pods.value_or(0);
  for (; next_replacement_ < pods; ++next_replacement_) {
    source_.node = next_replacement_;
    unfinished_.try_emplace(next_replacement_, source_, query_);
  }
}

PodLog::Sight PodLogs::sight_of(int node, const PodState* pod) const {
  const bool is_newest = launch_ >= newest_launch();
  // A short job can end before a kubelet has said that its pod started.
  const bool may_have_run = pod != nullptr && pod->worker == PodState::Worker::Waiting &&
                            !pod->machine.empty() && !pod->finished && !pod->deleted_at;
  const bool may_wait = over_since_ ? may_have_run && now() < *over_since_ + kKubeletMayLag
                                    : query_.follow && is_newest;
  return {pod, may_wait, had_ranks() && node < first_pods_, over_since_.has_value()};
}

void PodLogs::read_nodes() {
  add_replacements();
  std::map<int, const PodState*> pods;
  for (const PodState& pod : pods_) {
    if (pod.launch == launch_) pods[pod.node] = &pod;
  }
  for (auto it = unfinished_.begin(); it != unfinished_.end();) {
    const auto lines = it->second.next(sight_of(it->first, pods[it->first]));
    it = lines ? std::next(it) : unfinished_.erase(it);
    if (!lines || lines->empty()) continue;
    lines_.append(std::exchange(heading_, {})).append(*lines);
    // A follower gives each node its turn.
    if (!query_.follow && lines_.size() > kEnoughAtOnce) return;
  }
}

std::optional<std::string> PodLogs::next() {
  if (now() >= next_look_) look_again();
  if (launch_ == 0) begin_launch(query_.tail ? last_launch_that_ran() : 1);
  read_nodes();
  if (unfinished_.empty() && launch_ < newest_launch()) {
    begin_launch(launch_ + 1);
    read_nodes();
  }
  const bool has_ended =
      unfinished_.empty() && launch_ >= newest_launch() && (over_since_ || !query_.follow);
  if (has_ended && lines_.empty()) return std::nullopt;
  return std::exchange(lines_, {});
}

BodySource across_outages(BodySource source) {
  return [source = std::move(source), answered_at = now(), retry_at = Instant(),
          has_said = false]() mutable -> std::optional<std::string> {
    if (now() < retry_at) return "";
    try {
      auto lines = source();
      answered_at = now();
      has_said = false;
      return lines;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unavailable) throw;
      retry_at = now() + kLookEvery;
      if (now() < answered_at + kOutageWorthSaying || std::exchange(has_said, true)) return "";
      return formatted("[muster] The log will go on when the cluster answers: {}\n", error.what());
    }
  };
}

}  // namespace muster
