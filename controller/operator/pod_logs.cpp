#include "controller/operator/pod_logs.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "backends/kubernetes/spec.h"

namespace muster {
namespace {

constexpr std::size_t kMostBuffered = 256 << 10;
constexpr Duration kLookEvery = 500ms;
// A followed log is opened again after this much silence, which lets a reader that has gone be
// noticed, and a dead node's log end.
constexpr Duration kLongestSilence = 30s;

}  // namespace

struct PodLogs::Shared {
  std::shared_ptr<KubernetesApi> api;
  std::string only_prefix;
  std::mutex mutex = {};
  std::condition_variable taken = {};
  std::string lines = {};
  int readers = 0;
  bool abandoned = false;

  bool give(std::string_view line) {
    std::unique_lock lock(mutex);
    taken.wait(lock, [&] { return lines.size() < kMostBuffered || abandoned; });
    if (line.starts_with(only_prefix)) lines += line.substr(only_prefix.size());
    return !abandoned;
  }

  // Each line comes after its time, by which a second reading skips what the first gave.
  void read(const std::string& path, Query query) {
    std::string last_time;
    query.insert({{"container", kWorkerContainer}, {"timestamps", "true"}});
    for (bool go_on = true; go_on;) {
      std::string unfinished;
      const std::string resume_after = last_time;
      const BodySink take = [&](std::string_view piece) {
        std::string_view rest = unfinished += piece;
        for (auto end = rest.find('\n'); go_on && end != std::string_view::npos;
             end = rest.find('\n')) {
          const auto space = std::min(rest.find(' '), end - 1);
          if (rest.substr(0, space) > resume_after)
            go_on = give(rest.substr(space + 1, end - space));
          last_time = std::max(last_time, std::string(rest.substr(0, space)));
          rest.remove_prefix(end + 1);
        }
        unfinished = std::string(rest);
        return go_on;
      };
      const Instant began = now();
      try {
        api->stream(path + "?" + encode_form(query), take, kLongestSilence);
        return;
      } catch (const Error& error) {
        const bool only_quiet =
            dynamic_cast<const ApiError*>(&error) == nullptr && now() - began >= kLongestSilence;
        const bool again = only_quiet && query.contains("follow");
        go_on = give(again ? ""
                           : formatted("{}[muster] a pod's log cannot be read: {}\n", only_prefix,
                                       error.what())) &&
                again;
      }
      if (last_time.empty()) continue;
      query.erase("tailLines");
      query["sinceTime"] = last_time;
    }
  }
};

PodLogs::PodLogs(std::shared_ptr<KubernetesApi> api, const JobResource& job, LogQuery query,
                 std::function<Look()> look)
    : shared_(new Shared{std::move(api), query.rank ? formatted("[rank {}] ", *query.rank) : ""}),
      name_space_(job.name_space()),
      query_(query),
      look_(std::move(look)) {
  check_log_query(job.job.spec, job.status().id, query);
  if (query.rank) only_node_ = *query.rank / job.job.spec.ranks_per_node;
}

PodLogs::~PodLogs() {
  if (!shared_) return;
  const std::lock_guard lock(shared_->mutex);
  shared_->abandoned = true;
  shared_->taken.notify_all();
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
    const std::lock_guard lock(shared_->mutex);
    ++shared_->readers;
    std::thread([shared = shared_, query, path = kPods.path(name_space_, pod.name) + "/log"] {
      shared->read(path, query);
      const std::lock_guard done(shared->mutex);
      --shared->readers;
    }).detach();
  }
}

std::optional<std::string> PodLogs::next() {
  if (!all_opened_ && now() >= next_look_) open_new_pods();
  const std::lock_guard lock(shared_->mutex);
  if (all_opened_ && shared_->readers == 0 && shared_->lines.empty()) return std::nullopt;
  shared_->taken.notify_all();
  return std::exchange(shared_->lines, {});
}

}  // namespace muster
