#include "controller/operator/job_reconciler.h"

#include <algorithm>

#include "backends/kubernetes/gang.h"
#include "backends/kubernetes/notifier_pod.h"
#include "backends/kubernetes/pod_security.h"
#include "backends/kubernetes/storage.h"
#include "common/crypto.h"
#include "controller/operator/exclusions.h"
#include "controller/operator/holds.h"
#include "controller/operator/queues.h"
#include "controller/operator/status_events.h"
#include "jobspec/api/summary.h"

namespace muster {
namespace {

constexpr Duration kProgressEvery = 5s;
constexpr Duration kAskSweepEvery = 1s;
constexpr Duration kAskKueueEvery = 1min;

bool differs_only_in_progress(JobStatus a, JobStatus b) {
  for (JobStatus* status : {&a, &b}) {
    status->step.reset();
    status->metrics.clear();
    status->places.clear();
    status->history.clear();
    status->profile.reset();
    for (Attempt& attempt : status->attempts) {
      attempt.step_seconds.reset();
      attempt.saved_step.reset();
    }
    if (auto& score = status->score)
      score = Score{0, {}, score->at_milestones, score->diverged, score->unreadable};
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

void log_event(const JobResource& job, const Event& event) {
  log_line(formatted("{}/{}: {}: {}", job.name_space, job.name, event.reason, event.message));
}

bool ends_launch(const JobStatus& before, const JobStatus& after) {
  return before.launch && after.launch && !is_final(before.phase) &&
         (is_final(after.phase) || after.launch->number > before.launch->number);
}

bool lacks_pods(const JobSnapshot& snapshot) {
  const JobStatus& status = snapshot.resource.status();
  return status.launch && status.launch->pods_created && !is_final(status.phase) &&
         std::ranges::count(snapshot.pods, status.launch->number, &PodState::launch) <
             status.launch->pods.value_or(snapshot.resource.job.spec.nodes_with_spares());
}

}  // namespace

std::string JobReconciler::token_of(const JobResource& job) const {
  return hmac_sha256(key_, job.uid);
}

void JobReconciler::receive(const std::string& key, const JobResource& job, LaunchReport report) {
  const LaunchState launch = job.status().launch.value_or(LaunchState{});
  const std::lock_guard lock(mutex_);
  Memory& memory = memories_[key];
  const LaunchReport stored{.launch = launch.number, .sequence = launch.sequence, .status = {}};
  if (report.launch != launch.number || report.is_older_than(stored) ||
      (memory.report && report.is_older_than(*memory.report))) {
    throw Error(ErrorKind::Conflict,
                formatted("the job is at launch {}, and has a newer report", launch.number));
  }
  memory.steps.saw(report.status, wall_clock());
  memory.report = std::move(report);
  memory.heard_at = wall_clock();
}

std::optional<LaunchReport> JobReconciler::last_report(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = memories_.find(key);
  return found == memories_.end() ? std::nullopt : found->second.report;
}

std::optional<double> JobReconciler::step_seconds(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = memories_.find(key);
  return found == memories_.end() ? std::nullopt : found->second.steps.seconds();
}

std::optional<Timestamp> JobReconciler::reconcile(const std::string& key) {
  const auto job = cache_.job(key);
  std::unique_lock lock(mutex_);
  if (!job || is_final(job->status().phase)) memories_.erase(key);
  const Memory memory = memories_.contains(key) ? memories_[key] : Memory{};
  lock.unlock();
  if (!job || (job->being_deleted && !job->held)) {
    let_go_of_pods(key);
    return std::nullopt;
  }
  if (job->being_deleted && !is_awaited_by_its_sweep(api_, *job)) {
    release(api_, job->path());
    return std::nullopt;
  }

  // A new operator has heard nobody yet, which says nothing about them.
  JobSnapshot snapshot{*job, cache_.pods.of(key), memory.report,
                       memory.heard_at.value_or(started_at_)};
  const auto ask_for_pods = [&] {
    snapshot.pods = list_pods(api_, job->name_space, job->status().id);
  };
  // The watch may not have shown a new pod yet, and that must not count as its deletion.
  if (job->being_deleted || lacks_pods(snapshot)) ask_for_pods();
  const std::optional<Timestamp> ask_kueue_at = explain_queue(snapshot);
  Decision decision = decide(snapshot, wall_clock());
  // A leader may report its end before the watch shows that Kueue stopped it, and why.
  if (ends_launch(job->status(), decision.status) &&
      std::ranges::any_of(snapshot.pods, &PodState::held_by_kueue)) {
    ask_for_pods();
    decision = decide(snapshot, wall_clock());
  }
  if (decision.suspend_job) {
    Value change = parse_json(R"({"spec": {"suspend": true}})");
    change["metadata"]["resourceVersion"] = job->resource_version;
    api_.patch(job->path(), change);
    return std::nullopt;
  }
  // A status that is written to an old job is refused, but pods would be created.
  if (!decision.create.empty()) {
    if (decision.status.launch->number > 1) ask_for_pods();
    confirm_version(api_, *job);
    snapshot.bad_nodes = cache_.bad_nodes(job->name_space);
    decision = decide(snapshot, wall_clock());
  }
  const bool refused = !decision.create.empty() && create_pods(*job, decision);
  if (!decision.create.empty()) owe_notification(*job, decision.status);
  if (decision.create_notifier) create_notifier(*job, decision.status);
  delete_pod_group_if_over(*job, decision.status);
  write_status(key, *job, decision);
  note_refusal(key, *job, refused ? std::optional(decision.status.message) : std::nullopt);
  clear_up(*job, decision);
  if (refused) throw Error(ErrorKind::Unavailable, decision.status.message);
  if (job->being_deleted) return wall_clock() + kAskSweepEvery;
  return ask_kueue_at ? std::min(*ask_kueue_at, decision.look_again.value_or(*ask_kueue_at))
                      : decision.look_again;
}

// They go with their job, once nothing holds them.
void JobReconciler::let_go_of_pods(const std::string& key) {
  const std::vector<PodState> pods = cache_.pods.of(key);
  const std::string name_space = namespace_in(key);
  for (const PodState& pod : pods) {
    if (pod.held && pod.deleted_at) release(api_, kPods.path(name_space, pod.name));
  }
  for (const int launch : abandoned_launches(pods))
    delete_workload(api_, name_space, key.substr(name_space.size() + 1), launch);
}

JobSpec JobReconciler::spec_of(const JobResource& job) const {
  JobSpec spec = job.job.spec;
  merge_into(spec.sections.edit<KubernetesSpec>().pod_template, default_template_);
  return spec;
}

std::optional<Timestamp> JobReconciler::explain_queue(JobSnapshot& snapshot) {
  const auto waits = [](const PodState& pod) { return pod.awaits_kueue && !pod.deleted_at; };
  const auto first = std::ranges::find_if(snapshot.pods, waits);
  if (first == snapshot.pods.end()) return std::nullopt;
  const std::string why = why_not_admitted(api_, snapshot.resource, first->launch);
  for (PodState& pod : snapshot.pods) {
    if (waits(pod) && !why.empty()) pod.wait += ": " + why;
  }
  const Duration waited = wall_clock() - first->created_at;
  return wall_clock() + std::clamp<Duration>(waited / 2, 1s, kAskKueueEvery);
}

// Before the status says so, for nothing would do it after a crash.
void JobReconciler::delete_pod_group_if_over(const JobResource& job, const JobStatus& next) {
  const auto& launch = job.status().launch;
  if (!launch || !ends_launch(job.status(), next)) return;
  if (const auto kind = pod_group_kind(spec_of(job)))
    api_.remove(kind->path(job.name_space, gang_name(next.id, launch->number)));
}

bool JobReconciler::create_pods(const JobResource& job, Decision& decision) {
  JobStatus& status = decision.status;
  LaunchPlan plan{.id = status.id, .dir = {}, .controller = report_to_, .job = job.job};
  plan.job.spec = spec_of(job);
  plan.job.status = status.launch->number > 1 ? std::optional(handover(status)) : std::nullopt;
  const auto create = [&](const Resource& kind, Value object) {
    job.own(object);
    api_.create(kind.path(job.name_space), object);
  };
  const bool replaces = status.launch->pods_created;
  try {
    const JobSpec& spec = plan.job.spec;
    const bool is_first = status.launch->number == 1 && !replaces;
    const StoragePlan storage =
        plan_storage(spec, plan.id, look_at_storage(api_, job.name_space, spec, plan.id));
    // One that has been running is not ended for what has changed since.
    if (!storage.problems.empty() && is_first) {
      const Problem& problem = storage.problems.front();
      status.end(Outcome::failure({.reason = Reason::LaunchFailed,
                                   .message = sentence(problem.field + ": " + problem.what),
                                   .hint = sentence(problem.fix)}),
                 wall_clock());
      decision.look_again = wall_clock();
      return false;
    }
    plan.job.spec.checkpoint_dir = storage.checkpoint_dir;
    // They come before any pod, so one that exists vouches for them.
    const bool is_whole = !replaces && std::ssize(decision.create) == spec.nodes_with_spares();
    if (is_whole) {
      create(kSecrets, render_secret(plan, token_of(job)));
      create(kServices, render_service(plan));
    }
    if (is_whole || replaces) {
      // A quota would refuse a second claim before its name was found to be taken.
      for (const Value& claim : render_claims(plan, storage, decision.create.back() + 1)) {
        if (!api_.get(kClaims.path(job.name_space, claim.get("metadata").get("name").text)))
          api_.create(kClaims.path(job.name_space), claim);
      }
    }
    for (const int node : decision.create) {
      Value pod = render_pod(plan, pods_, status.launch->number, node);
      attach_storage(plan, storage, node, pod);
      avoid_nodes(status.excluded_nodes, status.launch->tries_excluded == true && !replaces, pod);
      if (node == 0) hold(pod);
      if (auto group =
              node == 0 ? render_pod_group(plan, status.launch->number, pod) : std::nullopt)
        create_pod_group(api_, job, std::move(*group));
      job.own(pod);
      create_pod(api_, job.name_space, std::move(pod));
      if (replaces) status.launch->pods = node + 1;
    }
    if (const auto event = describe_storage(plan, storage, wall_clock()); event && is_first)
      record_event(job, *event);
    status.launch->pods_created = true;
    return false;
  } catch (const ApiError& error) {
    // A webhook that fails is a 500, and would otherwise show only in the operator's log.
    if (error.kind() == ErrorKind::Conflict || error.code() == 401 || error.code() == 429) throw;
    const std::string said = sentence(shorten(printable(error.what()), 1000));
    if (replaces) {
      status.message += " Kubernetes refuses a pod in place of a lost one: " + said;
      return true;
    }
    if (!is_malformed(error)) {
      status.enter(Phase::Pending, "Kubernetes refuses the job's pods for now: " + said,
                   wall_clock());
      return true;
    }
    status.end(Outcome::failure({.reason = Reason::LaunchFailed,
                                 .message = "Kubernetes refused the job's pods: " + said,
                                 .hint = "Correct `kubernetes.podTemplate`. `muster render "
                                         "--backend kubernetes` prints the pods."}),
               wall_clock());
    decision.look_again = wall_clock();
    return false;
  }
}

// Before the status says so. After a crash in between, its name is taken, and it is not made twice.
void JobReconciler::create_notifier(const JobResource& job, const JobStatus& status) {
  LaunchPlan plan{.id = status.id, .dir = {}, .job = job.job};
  plan.job.spec = spec_of(job);
  plan.job.status = status;
  Value pod = render_notifier_pod(std::move(plan), pods_);
  job.own(pod);
  try {
    create_pod(api_, job.name_space, std::move(pod));
  } catch (const ApiError& error) {
    // Trying again would hold up the stopping of the job's own pods.
    if (error.code() == 401 || error.code() == 429) throw;
    const std::string said = sentence(shorten(printable(error.what()), 800));
    const Event event{.time = wall_clock(),
                      .type = "Warning",
                      .reason = "NotNotified",
                      .message = "Kubernetes refused the pod that would send `notify`: " + said};
    log_event(job, event);
    record_event(job, event);
  }
}

void JobReconciler::write_status(const std::string& key, const JobResource& job,
                                 Decision& decision) {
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
  cache_.jobs.note_written(job.write_status(api_, encode(status)));
  for (const Event& event : events_between(job, status, wall_clock())) {
    if (is_final(status.phase) || event.type == "Warning") log_event(job, event);
    record_event(job, event);
  }
}

// Refusals in a row make one event.
void JobReconciler::note_refusal(const std::string& key, const JobResource& job,
                                 const std::optional<std::string>& message) {
  {
    const std::lock_guard lock(mutex_);
    if (!message && !memories_.contains(key)) return;
    if (std::exchange(memories_[key].is_refused, message.has_value()) || !message) return;
  }
  const Event event{
      .time = wall_clock(), .type = "Warning", .reason = "FailedCreate", .message = *message};
  log_event(job, event);
  record_event(job, event);
}

void JobReconciler::record_event(const JobResource& job, const Event& event) {
  try {
    api_.create(kEvents.path(job.name_space), render_event(job, event));
  } catch (const Error& error) {
    log_line(formatted("an event was lost: {}", error.what()));  // A cause is also in the status.
  }
}

void JobReconciler::clear_up(const JobResource& job, const Decision& decision) {
  const auto pod = [&](const std::string& name) { return kPods.path(job.name_space, name); };
  // A deadline that has passed makes the kubelet stop a pod, with its grace period, and keep it.
  for (const auto& name : decision.stop)
    api_.patch(pod(name), parse_json(R"({"spec": {"activeDeadlineSeconds": 1}})"));
  for (const auto& name : decision.remove) api_.remove(pod(name));
  for (const auto& name : decision.remove_at_once)
    api_.remove(pod(name), Value::map({{"gracePeriodSeconds", 0}}));
  for (const auto& name : decision.release) release(api_, pod(name));
  for (const int launch : decision.dequeue)
    delete_workload(api_, job.name_space, job.status().id, launch);
  if (decision.delete_job && !job.being_deleted) job.remove(api_);
}

}  // namespace muster
