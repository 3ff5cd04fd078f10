#include "controller/operator/job_keeper.h"

#include <algorithm>

#include "common/crypto.h"
#include "controller/operator/status_events.h"
#include "jobspec/summary.h"

namespace muster {
namespace {

constexpr Duration kProgressEvery = 5s;

bool differs_only_in_progress(JobStatus a, JobStatus b) {
  for (JobStatus* status : {&a, &b}) {
    status->step.reset();
    status->metrics.clear();
    status->places.clear();
    status->history.clear();
    if (auto& score = status->score) score = Score{0, {}, score->at_milestones, score->diverged};
    if (auto& account = status->time_spent) account = TimeAccount{.current = account->current};
    if (status->launch)
      status->launch->sequence = std::min<std::int64_t>(status->launch->sequence, 1);
    for (auto& rank : status->ranks) rank.step.reset();
  }
  return to_json(a) == to_json(b);
}

// The pod itself is wrong, as opposed to being refused for now by a quota or a policy.
bool is_malformed(const ApiError& error) {
  return error.code() == 422 ||
         (error.code() == 400 && contains(error.what(), "cannot be handled"));
}

}  // namespace

std::string JobKeeper::token_of(const JobResource& job) const { return hmac_sha256(key_, job.uid); }

void JobKeeper::receive(const std::string& key, const JobResource& job, LaunchReport report) {
  const LaunchState launch = job.status().launch.value_or(LaunchState{});
  const std::lock_guard lock(mutex_);
  Memory& memory = memories_[key];
  const LaunchReport stored{.launch = launch.number, .sequence = launch.sequence, .status = {}};
  if (report.launch != launch.number || report.is_older_than(stored) ||
      (memory.report && report.is_older_than(*memory.report))) {
    throw Error(Fault::Conflict,
                formatted("the job is at launch {}, and has a newer report", launch.number));
  }
  memory.report = std::move(report);
  memory.heard_at = wall_clock();
}

std::optional<LaunchReport> JobKeeper::last_report(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = memories_.find(key);
  return found == memories_.end() ? std::nullopt : found->second.report;
}

std::optional<Timestamp> JobKeeper::reconcile(const std::string& key) {
  const auto job = cache_.job(key);
  std::unique_lock lock(mutex_);
  if (!job || is_final(job->status().phase)) memories_.erase(key);
  if (!job || job->being_deleted) return std::nullopt;  // Its pods go with it.
  const Memory memory = memories_.contains(key) ? memories_[key] : Memory{};
  lock.unlock();

  // A new operator has heard nobody yet, which says nothing about them.
  JobScene scene{*job, cache_.pods(key), memory.report, memory.heard_at.value_or(started_at_)};
  confirm_missing_pods(scene);
  Decision decision = decide(scene, wall_clock());
  const bool refused = !decision.create.empty() && create_pods(*job, decision);
  write_status(key, *job, decision);
  clear_up(*job, decision);
  if (refused) throw Error(Fault::Unavailable, decision.status.message);
  return decision.look_again;
}

// The watch may not have shown a new pod yet, and that must not count as its deletion.
void JobKeeper::confirm_missing_pods(JobScene& scene) {
  const JobStatus& status = scene.resource.status();
  if (!status.launch || !status.launch->pods_created || is_final(status.phase)) return;
  const auto is_current = [&](const PodState& pod) { return pod.launch == status.launch->number; };
  if (std::count_if(scene.pods.begin(), scene.pods.end(), is_current) >=
      scene.resource.job.spec.nodes)
    return;
  scene.pods.clear();
  api_.list(kPods.path(scene.resource.name_space()),
            {{"labelSelector", formatted("{}={}", kJobLabel, status.id)}},
            [&](const Value& pod) { scene.pods.push_back(PodState::from(pod)); });
}

bool JobKeeper::create_pods(const JobResource& job, Decision& decision) {
  JobStatus& status = decision.status;
  LaunchPlan plan{.id = status.id, .dir = {}, .controller = report_to_, .job = job.job};
  plan.job.status = status.launch->number > 1 ? std::optional(handover(status)) : std::nullopt;
  const auto create = [&](const Resource& kind, Value object) {
    job.own(object);
    api_.create(kind.path(job.name_space()), object);
  };
  try {
    // They come before any pod, so one that exists vouches for them.
    if (std::ssize(decision.create) == job.job.spec.nodes) {
      create(kSecrets, render_secret(plan, token_of(job)));
      create(kServices, render_service(plan));
    }
    for (const int node : decision.create)
      create(kPods, render_pod(plan, pods_, status.launch->number, node));
    status.launch->pods_created = true;
    return false;
  } catch (const ApiError& error) {
    if (error.fault() != Fault::Usage || error.code() == 401) throw;
    const std::string said = sentence(shorten(printable(error.what()), 1000));
    if (!is_malformed(error)) {
      status.enter(Phase::Pending, kRefusedForNow + said, wall_clock());
      return true;
    }
    status.end(Ending::failure({.reason = Reason::LaunchFailed,
                                .message = "Kubernetes refused the job's pods: " + said,
                                .hint = "Correct `kubernetes.podTemplate`. `muster render "
                                        "--backend kubernetes` prints the pods."}),
               wall_clock());
    decision.look_again = wall_clock();
    return false;
  }
}

void JobKeeper::write_status(const std::string& key, const JobResource& job, Decision& decision) {
  const JobStatus& status = decision.status;
  if (to_json(status) == to_json(job.status())) return;
  if (differs_only_in_progress(status, job.status())) {
    const std::lock_guard lock(mutex_);
    const Timestamp allowed_at = memories_[key].written_at + kProgressEvery;
    if (wall_clock() < allowed_at) {
      decision.look_again = std::min(allowed_at, decision.look_again.value_or(allowed_at));
      return;
    }
    memories_[key].written_at = wall_clock();
  }
  // With the version, a decision that was made on an old job is refused.
  const Value update =
      status_update(name_of(job.job.kind), job.name(), job.resource_version, encode(status));
  cache_.note_written(api_.replace(kJobs.path(job.name_space(), job.name()) + "/status", update));
  record_events(job, status);
}

void JobKeeper::record_events(const JobResource& job, const JobStatus& status) {
  for (const Event& event : events_between(job, status, wall_clock())) {
    if (is_final(status.phase) || event.type == "Warning") {
      log_line(
          formatted("{}/{}: {}: {}", job.name_space(), job.name(), event.reason, event.message));
    }
    try {
      api_.create(kEvents.path(job.name_space()), render_event(job, event));
    } catch (const Error& error) {
      log_line(
          formatted("an event was lost: {}", error.what()));  // Its cause is also in the status.
    }
  }
}

void JobKeeper::clear_up(const JobResource& job, const Decision& decision) {
  const auto pod = [&](const std::string& name) { return kPods.path(job.name_space(), name); };
  // A deadline that has passed makes the kubelet stop a pod, with its grace period, and keep it.
  for (const auto& name : decision.stop)
    api_.patch(pod(name), parse_json(R"({"spec": {"activeDeadlineSeconds": 1}})"));
  for (const auto& name : decision.remove) api_.remove(pod(name));
  for (const auto& name : decision.remove_at_once)
    api_.remove(pod(name), Value::map({{"gracePeriodSeconds", 0}}));
  if (decision.delete_job) {
    api_.remove(kJobs.path(job.name_space(), job.name()),
                Value::map({{"propagationPolicy", "Background"},
                            {"preconditions", Value::map({{"uid", job.uid}})}}));
  }
}

}  // namespace muster
