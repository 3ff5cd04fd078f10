#include <unistd.h>

#include "backends/hosts/roles.h"
#include "common/os/pauses.h"
#include "worker/protocol/agent_exit.h"
#include "worker/protocol/cleanup.h"

namespace muster {
namespace {

constexpr Duration kTimeToDie = 10s;
// After its agent has gone, a host waits this long for a first host that is silent, and this much
// longer than a stop may take for one that is not.
constexpr Duration kLastSilence = 5s;
constexpr Duration kTimeToJudge = 2min;

// What is shown comes from the first host. What this home would act on does not.
void take_over(JobStatus told, JobStatus& own) {
  told.id = own.id;
  told.dir = own.dir;
  told.remote_dir.clear();
  told.excluded_nodes.clear();
  told.launch.reset();
  own = std::move(told);
}

class Follower {
 public:
  Follower(const LaunchPlan& plan, const Welcome& welcome, StopRequests& stop_requests,
           Recorder& recorder, JobStatus& status)
      : plan_(plan),
        policy_(plan.job.spec.failure_policy),
        welcome_(welcome),
        stop_requests_(stop_requests),
        recorder_(recorder),
        status_(status),
        first_(make_beast_client({"http", hosts_of(plan.job.spec).first_host(), ""},
                                 kRendezvousTimeout)) {}

  Outcome run(int alive) {
    start_agent(alive);
    for (;;) {
      heed_request();
      reap_children([this](pid_t pid, ExitStatus exit) {
        if (pid == agent_) on_agent_exit(exit);
      });
      state_.has_left = agent_ == 0 && leaving_;
      auto news = send_state(*first_, welcome_, state_);
      is_heard_ = news.has_value();
      if (news && news->report) {
        if (auto ending = take(std::move(*news->report)); ending && !leaving_) return *ending;
      }
      if (leaving_ && agent_ == 0) return *leaving_;
      if (news && news->is_dropped && !leaving_) return dropped();
      if (is_heard_) silence_ = {kLastSilence, kLongestHostTurn};
      const bool has_been_silent = !is_heard_ && silence_.is_over();
      if (agent_ == 0 && (has_been_silent || judging_.is_over())) return first_host_lost();
      if (has_been_silent) show_silence();
      Poller poller;
      stop_requests_.watch(poller);
      poller.wait_until(now() + state_interval(plan_.job.spec));
    }
  }

 private:
  void start_agent(int alive) {
    brief_own_agent(
        plan_, run_key(welcome_.salt),
        {.host = welcome_.host, .addresses = welcome_.addresses, .port = welcome_.port});
    agent_ = spawn({.command = {own_program_path(), "node", "--job", plan_.dir, "--index",
                                std::to_string(welcome_.node)},
                    .environment = current_environment(),
                    .output = STDERR_FILENO,
                    .errors = STDERR_FILENO,
                    .inherit = alive >= 0 ? std::vector{alive} : std::vector<int>(),
                    .signal_when_orphaned = kOrphaned});
  }

  // A request ends the whole job, unless that can do without this host, or cannot be told.
  void heed_request() {
    const auto& request = stop_requests_.check();
    if (!request) return;
    const bool abandoned = is_abandoned(plan_, *request);
    const bool is_dispensable = plan_.job.spec.outlives_a_node();
    if (!abandoned && !is_dispensable) state_.cancels = request->force;
    if (!leaving_ && (abandoned || is_dispensable || !is_heard_)) {
      leaving_ = {Phase::Cancelled, request->why};
      if (agent_ != 0 && !request->force) kill(agent_, SIGTERM);
    }
    if (!leaving_ || !request->force || agent_ == 0) return;
    end_agent({.how = abandoned ? kHowAbandoned : "was killed on request"});
  }

  void on_agent_exit(ExitStatus exit) {
    const fs::path path = JobDirectory(plan_.dir).launch(1).node_note(welcome_.node);
    end_agent(read_if_valid<NodeNote>(path).value_or(
        NodeNote{.how = describe_agent_exit(exit, policy_.node_timeout)}));
    if (exit.ok()) state_.note.reset();
  }

  // The note says that the ranks are dead, and a watchdog that was killed has left them.
  void end_agent(NodeNote note) {
    agent_ = 0;
    if (clean_up(kTimeToDie).empty()) state_.note = std::move(note);
    judging_ = {policy_.node_timeout + policy_.grace_period + kTimeToJudge, kLongestHostTurn};
  }

  // Returns the ending, if the report has one.
  std::optional<Outcome> take(LaunchReport report) {
    state_.seen = report.sequence;
    const JobStatus& told = report.status;
    const Phase before = status_.phase;
    if (is_final(told.phase)) {
      Outcome ending{told.phase, told.message, told.verdict, told.not_restarted};
      if (!leaving_) take_over(std::move(report.status), status_);
      return ending;
    }
    take_over(std::move(report.status), status_);
    if (status_.phase == Phase::Running && is_standing_by()) {
      status_.phase = Phase::Pending;
      status_.message = "The job is running without this host, which waits for its next restart.";
      state_.seen = 0;
    }
    if (status_.phase != before) recorder_.record(Event::of_phase(status_, wall_clock()));
    recorder_.record(status_);
    return std::nullopt;
  }

  [[nodiscard]] bool is_standing_by() const {
    return plan_.job.spec.outlives_a_node() && JobDirectory(plan_.dir).launch(1).attempts().empty();
  }

  [[nodiscard]] std::string name_of_first() const {
    return formatted("{} (node 0)", welcome_.host);
  }

  void show_silence() {
    status_.message = formatted("The first host, {}, does not answer.", name_of_first());
    state_.seen = 0;  // so that its own message comes back with it
    recorder_.record(status_);
  }

  [[nodiscard]] Outcome first_host_lost() const {
    if (state_.note && state_.note->verdict) return Outcome::failure(*state_.note->verdict);
    return Outcome::failure(
        {.reason = Reason::NodeLost,
         .message = formatted("The first host, {}, stopped answering at {}.", name_of_first(),
                              hosts_of(plan_.job.spec).first_host().text()),
         .hint = "Did one of the two go down or lose its network, or did someone kill muster-agent "
                 "there? No job goes on without its first host."});
  }

  [[nodiscard]] Outcome dropped() const {
    if (state_.note && state_.note->verdict) return Outcome::failure(*state_.note->verdict);
    return Outcome::failure(
        {.reason = Reason::NodeLost,
         .message = formatted("The job goes on without this host, whose agent {}.",
                              state_.note ? state_.note->how : "was given up"),
         .hint = "Run the same line again, and the job takes this host back at its next restart."});
  }

  const LaunchPlan& plan_;
  const FailurePolicy& policy_;
  const Welcome& welcome_;
  StopRequests& stop_requests_;
  Recorder& recorder_;
  JobStatus& status_;
  std::unique_ptr<HttpClient> first_;
  pid_t agent_ = 0;
  HostState state_;
  bool is_heard_ = true;
  std::optional<Outcome> leaving_;  // how this host's part ends, if not as the job does
  Countdown silence_{kLastSilence, kLongestHostTurn}, judging_{kTimeToJudge, kLongestHostTurn};
};

}  // namespace

Outcome follow_first_host(const LaunchPlan& plan, const Welcome& welcome, int alive,
                          StopRequests& stop_requests, Recorder& recorder, JobStatus& status) {
  return Follower(plan, welcome, stop_requests, recorder, status).run(alive);
}

}  // namespace muster
