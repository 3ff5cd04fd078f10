#include "controller/operator/decision.h"

#include <algorithm>
#include <set>

#include "backends/kubernetes/notifier_pod.h"
#include "controller/home/reconciler.h"
#include "controller/operator/exclusions.h"
#include "controller/operator/launch_review.h"
#include "jobspec/api/summary.h"
#include "worker/leader/notification.h"

namespace muster {
namespace {

using Worker = PodState::Worker;

// For a pod to end by itself once the job has, and for a leader that has started to report.
constexpr Duration kTimeToExit = 3s;
constexpr Duration kTimeToReport = 10s;
constexpr Duration kKubeletDelay = 30s;
constexpr Duration kLongestExclusion = 48h;

// Those of which Kueue holds a pod, and whose pods are all `idle`.
template <class Test>
std::vector<int> launches_to_dequeue(const std::vector<PodState>& pods, const Test& idle) {
  std::set<int> launches;
  for (const PodState& pod : pods) {
    if (pod.held_by_kueue) launches.insert(pod.launch);
  }
  for (const PodState& pod : pods) {
    if (launches.contains(pod.launch) && !idle(pod)) launches.erase(pod.launch);
  }
  return {launches.begin(), launches.end()};
}

bool has_told_of_its_ending(const std::optional<LaunchReport>& report) {
  return report && is_final(report->status.phase) && !report->roll_call_timed_out;
}

class Decider {
 public:
  Decider(const JobSnapshot& snapshot, Timestamp time)
      : snapshot_(snapshot),
        spec_(snapshot.resource.job.spec),
        time_(time),
        decision_{snapshot.resource.status()} {
    if (!status().launch) status().launch.emplace();
  }

  Decision run() {
    if (!is_final(status().phase)) adopt_late_success();
    if (!is_final(status().phase)) {
      const bool is_told = has_told_of_its_ending(look().report);
      advance();
      if (!is_told) owe_notification(snapshot_.resource, status());
    }
    if (is_final(status().phase)) {
      const Timestamp ended = status().completion_time.value_or(time_);
      wind_up(ended + kTimeToExit);
      for (const PodState& pod : snapshot_.pods) {
        if (pod.held) decision_.release.push_back(pod.name);
      }
      if (launch().notifier_created == false) notify_for_the_leader(ended);
      // The notifier and its secrets go with the job.
      const Duration least = launch().notifier_created.has_value() ? kLongestNotifying : 0s;
      const auto& ttl = spec_.ttl_seconds_after_finished;
      decision_.delete_job =
          ttl && is_due(ended + std::max<Duration>(std::chrono::seconds(*ttl), least));
    }
    decision_.dequeue =
        launches_to_dequeue(snapshot_.pods, [&](const PodState& pod) { return is_idle(pod); });
    finish_status();
    return std::move(decision_);
  }

 private:
  JobStatus& status() { return decision_.status; }
  LaunchState& launch() { return *status().launch; }

  // If not, it sees that the job is looked at again then.
  bool is_due(Timestamp when) {
    if (time_ < when) decision_.look_again = std::min(when, decision_.look_again.value_or(when));
    return time_ >= when;
  }

  // A launch that was given up, or suspended, may have finished before its leader heard of that.
  void adopt_late_success() {
    for (const PodState& pod : snapshot_.pods) {
      const bool is_earlier = pod.node == 0 && pod.launch < launch().number;
      const auto report = is_earlier && !launch().pods_created ? report_in(&pod) : std::nullopt;
      if (!report || report->status.phase != Phase::Succeeded) continue;
      launch() = {.number = pod.launch, .pods_created = true};
      return adopt(report->status, report->sequence);
    }
  }

  void advance() {
    if (const Problems& problems = snapshot_.resource.problems; !problems.empty())
      return status().end(Outcome::failure(refusal_of(DocumentKind::Job, problems)), time_);
    LaunchView view = look();
    const bool has_ended = view.report && is_final(view.report->status.phase);
    if (const auto& how = snapshot_.resource.cancel_request; how && !has_ended)
      return cancel(*how == "force");
    // Its sweep will try it again.
    if (snapshot_.resource.being_deleted && !has_ended) {
      return status().end(
          Outcome::failure({.reason = Reason::NodeLost, .message = "Its job was deleted."}), time_);
    }
    if (spec_.suspend == true && !has_ended) return suspend(view);
    decision_.suspend_job = !has_ended && !why_kueue_stopped(view).empty();
    if (decision_.suspend_job) return;
    if (status().phase == Phase::Suspended) status().enter(Phase::Pending, "Resumed.", time_);
    if (!clear_earlier_launches() || awaits_cause_of_kill(view) || backs_off()) return;
    if (waits_for_a_forgiven_node(view))
      return relaunch(view, {Phase::Pending, "Queued again, now that it may use more nodes."});

    const Review review = review_launch(view, time_);
    if (review.look_again) is_due(*review.look_again);
    follow(view, review.observation);
  }

  static std::string why_kueue_stopped(const LaunchView& view) {
    for (const PodState* pod : view.pods) {
      if (pod != nullptr && !pod->stopped_by_kueue.empty()) return pod->stopped_by_kueue;
    }
    return {};
  }

  // Kueue frees by itself a launch whose pods have all ended, and then leaves those pods be.
  bool is_idle(const PodState& pod) {
    if (pod.launch >= launch().number && !is_final(status().phase)) return false;
    if (pod.deleted_at) return !pod.may_have_ranks() || is_due(harmless_at(pod));
    return pod.finished && is_due(status().completion_time.value_or(time_) + kKubeletDelay);
  }

  bool backs_off() {
    const auto not_before = launch().not_before;
    if (launch().pods_created || !not_before || is_due(*not_before)) return false;
    const auto& excluded = status().excluded_nodes;
    const std::string cause =
        excluded.empty()
            ? ""
            : formatted("It avoids {}. {} ", excluded.back().node, excluded.back().message);
    status().message =
        formatted("{}The next launch is at {}.", cause, format_timestamp(*not_before));
    return true;
  }

  // A pod's affinity cannot be edited, and must not keep it waiting for longer than the exclusion.
  bool waits_for_a_forgiven_node(const LaunchView& view) {
    const auto has_no_node = [](const PodState* pod) {
      return pod != nullptr && pod->is_stuck && pod->machine.empty();
    };
    const auto is_forgiven = [&](const ExcludedNode& it) {
      return is_due(it.until) || snapshot_.resource.has_forgotten(it);
    };
    if (view.has_run() || std::ranges::none_of(view.pods, has_no_node)) return false;
    const auto until = launch().tries_excluded == true ? std::nullopt : launch().avoid_until;
    return (until && is_due(*until)) || std::ranges::any_of(status().excluded_nodes, is_forgiven);
  }

  // Only the kubelet can say that it was for memory, and only once the container has ended.
  bool awaits_cause_of_kill(const LaunchView& view) {
    const PodState* pod = pod_of_killed_rank(view);
    return pod != nullptr && pod->worker != Worker::Ended && snapshot_.heard_at &&
           !is_due(*snapshot_.heard_at + kKubeletDelay);
  }

  LaunchView look() {
    LaunchView view{spec_,
                    status().id,
                    launch(),
                    std::vector<const PodState*>(launch().pods.value_or(spec_.nodes_with_spares())),
                    {}};
    for (const PodState& pod : snapshot_.pods) {
      if (pod.launch == launch().number && pod.node >= 0 && pod.node < std::ssize(view.pods))
        view.pods[pod.node] = &pod;
    }
    // After a restart of the operator, the status is the last report that it has.
    if (launch().sequence > 0)
      view.report = {.launch = launch().number, .sequence = launch().sequence, .status = status()};
    if (view.report && status().phase == Phase::Pending)
      view.report->status.phase = Phase::Starting;
    for (const auto& report : {report_in(view.pods[0]), snapshot_.report}) {
      if (report && report->launch == launch().number &&
          (!view.report || !report->is_older_than(*view.report))) {
        view.report = report;
      }
    }
    view.leader_heard = snapshot_.heard_at && time_ < *snapshot_.heard_at + kLeaderSilence;
    const auto unreachable = [](const PodState* pod) {
      return pod != nullptr && pod->unreachable_since;
    };
    if (view.leader_heard && std::any_of(view.pods.begin(), view.pods.end(), unreachable)) {
      is_due(*snapshot_.heard_at + kLeaderSilence);
    }
    return view;
  }

  // A job's own code can report too, and may speak only of the nodes that it was on.
  void take_exclusions(const JobStatus& reported) {
    for (const ExcludedNode& it : reported.excluded_nodes) {
      if (std::ranges::count(snapshot_.pods, it.node, &PodState::machine) > 0 && it.until > time_ &&
          it.until < time_ + kLongestExclusion)
        exclude(status().excluded_nodes, it);
    }
  }

  // The leader's account, under the conditions and the launch that are the operator's to keep.
  void adopt(JobStatus reported, std::int64_t sequence) {
    reported.conditions = status().conditions;
    take_exclusions(reported);
    reported.excluded_nodes = status().excluded_nodes;
    reported.launch = launch();
    reported.launch->sequence = sequence;
    reported.id = status().id;
    reported.dir.clear();
    reported.submit_time = status().submit_time;
    if (reported.history.empty()) reported.history = status().history;
    if (!reported.profile) reported.profile = status().profile;
    if (!reported.score) reported.score = status().score;
    if (!reported.time_spent && status().time_spent) {  // It did not fit a termination message.
      reported.time_spent = status().time_spent;
      if (is_final(reported.phase)) reported.time_spent->turn_to({}, time_);
    }
    if (reported.ranks.empty() &&
        is_final(reported.phase)) {  // They did not fit a termination message.
      reported.ranks = status().ranks;
      for (auto& rank : reported.ranks) {
        if (reported.phase == Phase::Succeeded) rank.phase = RankPhase::Succeeded;
      }
    }
    const auto completion_time = reported.completion_time;
    reported.enter(reported.phase, reported.message, time_);
    if (completion_time) reported.completion_time = completion_time;
    status() = std::move(reported);
  }

  void follow(const LaunchView& view, const Observation& seen) {
    if (seen.outcome && seen.outcome->phase == Phase::Pending) return relaunch(view, *seen.outcome);
    if (view.report && view.report->status.phase != Phase::Pending) {
      JobStatus reported = view.report->status;
      // While pods wait, the phase is Pending whatever a leader says, and is entered only once.
      if (seen.state == Observation::State::Queued) reported.phase = Phase::Pending;
      if (seen.outcome) reported.verdict = seen.outcome->verdict;
      if (seen.outcome && is_final(reported.phase)) reported.message = seen.outcome->message;
      adopt(std::move(reported), view.report->sequence);
    }
    // The same merge of a report with an observation as on every other backend.
    if (seen.state == Observation::State::Gone) {
      status() =
          reconcile(
              {.report = LaunchReport{.status = status()}, .observation = seen, .is_watched = true},
              time_)
              .status;
      return;
    }
    if (seen.state == Observation::State::Queued)
      status().enter(Phase::Pending, seen.message, time_);
    const int pods = spec_.nodes_with_spares();
    for (int node = 0; node < pods && !launch().pods_created; ++node) {
      if (view.pods[node] == nullptr) decision_.create.push_back(node);
    }
    if (std::ssize(decision_.create) == pods) choose_exclusions(snapshot_, status(), time_);
    if (!decision_.create.empty()) {
      status().enter(Phase::Pending, formatted("Created {}.", counted(pods, "pod")), time_);
      return;
    }
    launch().pods_created = true;
    decision_.create = replacements(view, status().excluded_nodes);
    if (seen.state == Observation::State::Active && !view.report) await_leader(*view.pods[0]);
  }

  void await_leader(const PodState& first) {
    if (!is_due(first.worker_started_at.value_or(time_) + kTimeToReport)) {
      status().enter(Phase::Starting, "The job's pods have started.", time_);
    } else {
      status().enter(Phase::Running,
                     "The job's pods run. Its leader has not reached the operator, so only its "
                     "ending will be known.",
                     time_);
    }
  }

  void begin_next_launch(bool settled) {
    launch() = {.number = launch().number + 1, .earlier_settled = settled};
    status().master.reset();
  }

  // The next launch counts on from these, so those that the operator was away for are kept too.
  void catch_up_with(const JobStatus& reported) {
    take_exclusions(reported);
    status().restarts = reported.restarts;
    status().uncounted_restarts = reported.uncounted_restarts;
    auto& known = status().attempts;
    for (const Attempt& attempt : reported.attempts) {
      if (!known.empty() && attempt.number <= known.back().number) continue;
      known.push_back(attempt);
    }
  }

  void relaunch(const LaunchView& view, const Outcome& outcome) {
    if (view.report) catch_up_with(view.report->status);
    if (outcome.verdict) {
      if (launch().has_no_other_nodes == true && is_about_a_bad_node(*outcome.verdict)) {
        Verdict verdict = *outcome.verdict;
        verdict.hint += " The cluster has too few other nodes for the job.";
        return status().end(Outcome::failure(std::move(verdict)), time_);
      }
      if (auto refusal = too_many_disruptions(spec_, status().disruptions + 1, *outcome.verdict)) {
        ++status().disruptions;
        return status().end(*refusal, time_);
      }
    }
    status().end(outcome, time_);
    const LaunchState before = launch();
    begin_next_launch(view.report && view.report->settled);
    note_rejections(view.pods, before, status(), time_);
    if (!outcome.verdict) go_on_waiting(view.pods, before, launch(), time_);
    is_due(time_ + 1ms);
  }

  void suspend(const LaunchView& view) {
    const std::string cause = why_kueue_stopped(view);
    const std::string message =
        status().phase == Phase::Suspended
            ? status().message
            : (cause.empty() ? "Suspended." : sentence("Suspended by Kueue: " + cause)) +
                  " Set `suspend` to false to resume it.";
    const auto exists = [](const PodState* pod) { return pod != nullptr; };
    if (launch().pods_created || std::any_of(view.pods.begin(), view.pods.end(), exists)) {
      status().enter(Phase::Pending, {}, time_);  // which ends the attempt
      begin_next_launch(false);
    }
    clear_earlier_launches();
    status().enter(Phase::Suspended, message, time_);
  }

  void cancel(bool force) {
    const auto is_busy = [](const PodState& pod) {
      return pod.worker == Worker::Running && !pod.finished && !pod.unreachable_since;
    };
    if (std::none_of(snapshot_.pods.begin(), snapshot_.pods.end(), is_busy)) {
      return status().end({Phase::Cancelled, "Cancelled on request."}, time_);
    }
    status().message = "Cancelled on request. Stopping what is left.";
    if (!force) return wind_up(time_);
    for (const PodState& pod : snapshot_.pods) {
      if (!pod.finished) decision_.remove_at_once.push_back(pod.name);
      if (pod.held) decision_.release.push_back(pod.name);
    }
  }

  // When the ranks of a pod that is being deleted have surely stopped, though no kubelet says so.
  Timestamp harmless_at(const PodState& pod) {
    const Duration timeout = spec_.failure_policy.node_timeout;
    if (!pod.unreachable_since) return *pod.due_at + std::max(timeout, kKubeletDelay);
    return *pod.deleted_at + (launch().earlier_settled ? 0s : timeout);
  }

  // Returns whether it may still have ranks.
  bool get_rid_of(const PodState& pod) {
    if (!pod.deleted_at) {
      decision_.remove.push_back(pod.name);
    } else if (!pod.finished && *pod.due_at > *pod.deleted_at && is_due(harmless_at(pod))) {
      decision_.remove_at_once.push_back(pod.name);
      return false;
    }
    return pod.may_have_ranks() && !(pod.deleted_at && is_due(harmless_at(pod)));
  }

  // Returns whether the way is clear: two launches never run at once.
  bool clear_earlier_launches() {
    const PodState* blocker = nullptr;
    for (const PodState& pod : snapshot_.pods) {
      if (pod.launch >= launch().number) continue;
      if (get_rid_of(pod)) {
        blocker = &pod;
      } else if (pod.held) {
        decision_.release.push_back(pod.name);
      }
    }
    if (blocker == nullptr) return true;
    const auto& attempts = status().attempts;
    const std::string cause =
        !attempts.empty() && attempts.back().verdict ? attempts.back().verdict->message + " " : "";
    status().message =
        cause +
        (blocker->unreachable_since
             ? formatted("Waiting out `nodeTimeout`, after which no rank of pod {} can still run.",
                         blocker->name)
             : "Waiting for the pods of the last launch to stop.");
    return false;
  }

  // A leader that still runs may have come to an ending of its own, so its last word is awaited.
  void notify_for_the_leader(Timestamp ended) {
    const PodState* leader = look().pods[0];
    if (has_told_of_its_ending(report_in(leader))) return launch().notifier_created.reset();
    const bool may_speak =
        leader != nullptr && leader->worker == Worker::Running && !leader->unreachable_since;
    if (may_speak && !is_due(ended + kKubeletDelay)) return;
    launch().notifier_created = decision_.create_notifier = true;
  }

  // Leaves no pod running, and keeps those that have logs.
  void wind_up(Timestamp stop_at) {
    for (const PodState& pod : snapshot_.pods) {
      if (pod.finished && pod.launch == launch().number) continue;
      // A kubelet's news lags, so a pod that seems to wait on its node may have run, and have logs.
      const bool ends_by_itself = status().phase == Phase::Succeeded && pod.worker != Worker::Ended;
      if (pod.launch != launch().number || pod.machine.empty() || pod.unreachable_since ||
          pod.deleted_at) {
        get_rid_of(pod);
      } else if (!pod.has_deadline && is_due(stop_at + (ends_by_itself ? kKubeletDelay : 0s))) {
        decision_.stop.push_back(pod.name);
      }
    }
  }

  void finish_status() {
    JobStatus& result = status();
    result.observed_generation = snapshot_.resource.generation;
    if (result.time_spent && result.submit_time) result.time_spent->open_at(*result.submit_time);
    for (auto& condition : result.conditions)
      condition.observed_generation = snapshot_.resource.generation;
    // A summary has only some of the ranks, so they are counted only while all are there.
    const int ranks = world_size_of(spec_, result);
    if (std::ssize(result.ranks) == ranks || result.phase != Phase::Running ||
        result.ready.empty()) {
      const auto running =
          std::count_if(result.ranks.begin(), result.ranks.end(),
                        [](const RankStatus& rank) { return rank.phase == RankPhase::Running; });
      result.ready = formatted("{}/{}", running, ranks);
    }
    summarise(result);
  }

  const JobSnapshot& snapshot_;
  const JobSpec& spec_;
  Timestamp time_;
  Decision decision_;
};

}  // namespace

std::vector<int> abandoned_launches(const std::vector<PodState>& pods) {
  return launches_to_dequeue(pods, [](const PodState& pod) {
    return pod.deleted_at && (!pod.may_have_ranks() || pod.unreachable_since);
  });
}

void owe_notification(const JobResource& job, JobStatus& status) {
  const auto& notify = job.job.spec.notify;
  // No pod can be made for a spec that is refused, or for a job that is going.
  if (!notify || !job.problems.empty() || job.being_deleted) return;
  if (status.phase == Phase::Failed && event_of_ending(*notify, status))
    status.launch->notifier_created = false;
}

Decision decide(const JobSnapshot& snapshot, Timestamp time) {
  return Decider(snapshot, time).run();
}

}  // namespace muster
