#include "backends/kubernetes/pod_platform.h"

#include <fcntl.h>

#include "common/command_line.h"
#include "jobspec/api/summary.h"
#include "worker/leader/cluster_agents.h"

namespace muster {
namespace {

class PodPlatform : public LeaderPlatform {
 public:
  PodPlatform(const LaunchPlan& plan, const LeaderPod& pod, Recorder& recorder)
      : plan_(plan), pod_(pod), recorder_(recorder) {}

  std::optional<Outcome> prepare(JobStatus& status, StopRequests& /*stop_requests*/) override {
    if (plan_.job.status) status = *plan_.job.status;
    return std::nullopt;
  }

  void complete(LaunchFacts& facts) const override {
    if (plan_.job.spec.nodes > 1) facts.master_choices = {pod_.name};
    facts.time_limit_awaits_all_nodes = true;
    const FailurePolicy& policy = plan_.job.spec.failure_policy;
    facts.last_call = policy.start_timeout;  // Some may be pulling the image.
    facts.can_move = policy.max_disruptions > 0;
    if (pod_.host_network) return;
    facts.master.port = kPodMasterPort;
    facts.leader_port = kPodLeaderPort;
  }

  std::unique_ptr<Agents> start_agents(const LaunchFacts& facts, int leader_port) override {
    recorder_.amend([&](LaunchReport& report) { report.leader_port = leader_port; });
    write_record(JobDirectory(plan_.dir).launch(facts.number).leader_address(),
                 pod_leader_address(plan_.job.spec, pod_.name, leader_port));
    return std::make_unique<ClusterAgents>(plan_, facts, NodeLauncher{}, false);
  }

  void on_tick(Supervisor& supervisor, const std::optional<StopRequest>& request,
               Moment time) override {
    if (interrupted_ || (!request && !supervisor.was_signalled()) ||
        supervisor.is_ending_by_itself())
      return;
    interrupted_ = true;
    supervisor.interrupt(Outcome::disruption({.reason = Reason::Preempted,
                                              .message = "One of the job's pods was told to stop.",
                                              .hint = "`kubectl get events` may say by what."}),
                         time);
  }

  void review(Supervisor& supervisor, Moment time) override {
    recorder_.amend([&](LaunchReport& report) {
      report.roll_call_timed_out = supervisor.roll_call_timed_out();
      report.settled = supervisor.is_settled(time.steady);
    });
  }

  Outcome conclude(Outcome own, const JobStatus& /*status*/) override {
    if (own.verdict && own.verdict->reason == Reason::NodeLost)
      own = Outcome::disruption(*own.verdict);
    if (own.phase == Phase::Pending)
      recorder_.amend([&](LaunchReport& report) { report.outlook = own; });
    const std::string folder = JobDirectory(plan_.dir).checkpoint_dir(plan_.job.spec);
    if (pod_.lacks_storage && !list_directory(folder).empty())
      own.message += " What it saved is lost with its pods, since it has no `kubernetes.storage`.";
    return own;
  }

  void before_exit(const Outcome& outcome) override {
    leave_termination_message(recorder_.report());
    std::string text = printable(outcome.verdict ? outcome.verdict->message : outcome.message);
    if (outcome.verdict && !outcome.verdict->location.empty())
      text += " At " + printable(outcome.verdict->location);
    print_error("muster: " + text + "\n");
  }

 private:
  const LaunchPlan& plan_;
  const LeaderPod& pod_;
  Recorder& recorder_;
  bool interrupted_ = false;
};

}  // namespace

int lead_in_pod(const LaunchPlan& plan, int launch, const LeaderPod& pod) {
  return lead(plan, {.launch = launch}, [&](Recorder& recorder) {
    return std::make_unique<PodPlatform>(plan, pod, recorder);
  });
}

LeaderAddress pod_leader_address(const JobSpec& spec, const std::string& name, int port) {
  return {.host = name,
          .addresses = {spec.nodes > 1 ? name : "127.0.0.1"},
          .port = port,
          .patience = spec.failure_policy.start_timeout + 10s};
}

void leave_termination_message(const LaunchReport& report) {
  const Fd file(open("/dev/termination-log", O_WRONLY | O_TRUNC | O_CLOEXEC));
  if (file) write_all(file.get(), termination_message(report));
}

}  // namespace muster
