// Stands where srun does, and plays every agent of a job over the real protocol. The ranks are
// copies of those in a recorded mismatch: they train, and then the job's last rank calls a barrier.
//
//   simulate-agents EVIDENCE JOB_DIRECTORY [the agent's command, which is ignored]
#include <unistd.h>

#include <list>

#include "common/command_line.h"
#include "simulated_link.h"
#include "worker/agent/leader_search.h"

namespace muster {
namespace {

constexpr Duration kBeat = 1s;  // as the probe has it

struct Cast {
  ProcessSnapshot culprit, victim;
};

// What a rank that has trained for a while also says, and those of the recording had no time to.
void add_training(ProcessSnapshot& seen) {
  constexpr int kTracedSteps = 8;  // as the probe has it
  const std::optional<Frame> place = seen.stack.place();
  seen.resume.emplace();
  seen.signs = {.inputs = ModelInputs{"0", "5f1c09a7d3b2e846", place}, .loss_checked = seen.steps};
  StepTimes& times = seen.times.emplace();
  times.steps = seen.steps;
  times.parts = {
      {0.412345}, {2.123456, place}, {4.234567, place}, {0.534567}, {0.745678}, {0.156789}, {}};
  times.trained_for = times.sampled_for = 8.207402318000277;
  times.cpu_seconds = 7.91;
  times.cpus = 8;
  times.memory = std::int64_t{3} << 30;
  times.loader_workers = 4;
  Strings steps;
  for (int step = 1; step <= kTracedSteps; ++step) {
    steps.push_back(formatted(
        "{} 1798845213123456 5:0 0:112 5:4235 1:4301 5:25535 2:25610 4:67955 5:75411 3:75480",
        step));
  }
  times.trace = join(steps, ",");
}

Cast read_cast(const fs::path& evidence) {
  const auto recorded = from_json<AttemptEvidence>(read_file(evidence).value_or(""));
  Cast cast;
  for (const ProcessSnapshot& seen : recorded.nodes.at(0).snapshots)
    (seen.slot == 0 ? cast.culprit : cast.victim) = seen;
  add_training(cast.culprit);
  add_training(cast.victim);
  return cast;
}

class SimulatedAgent {
 public:
  SimulatedAgent(boost::asio::io_context& io, const LeaderSearch& leader, const std::string& key,
                 int node, const Cast& cast)
      : node_(node),
        cast_(cast),
        link_(io, {leader.routes.at(0).address, leader.port}, key, node, report_,
              [this](const DesiredState& desired) { obey(desired); }),
        next_beat_(io) {
    report_.host = formatted("node{}", node);
    report_.routes = leader.routes;
    report_.ready = true;
  }

  [[nodiscard]] bool has_left() const { return has_left_; }

 private:
  void obey(const DesiredState& desired) {
    if (desired.want == Want::Run) start_ranks(desired.attempt);
    if (desired.want == Want::Stop) stop_ranks();
    has_left_ = desired.want == Want::Leave;
  }

  void start_ranks(const AttemptFacts& attempt) {
    const JobSpec& spec = link_.spec();
    report_.attempt = attempt.attempt;
    await_beat();
    for (int local = 0; local < spec.ranks_per_node; ++local) {
      const int rank = node_ * spec.ranks_per_node + local;
      ProcessSnapshot seen = rank == spec.world_size() - 1 ? cast_.culprit : cast_.victim;
      seen.slot = rank;
      seen.signs->inputs->digest = formatted("{:016x}", rank);  // Each has its own data.
      seen.told_rank = rank;
      seen.told_local_rank = local;
      seen.told_size = spec.world_size();
      seen.join = Join{.rank = rank,
                       .size = spec.world_size(),
                       .state = JoinState::Joined,
                       .host = attempt.master.addr,
                       .port = attempt.master.port};
      report_.processes.push_back({.rank = rank, .pid = seen.pid});
      report_.progress.push_back({.rank = rank, .step = seen.steps});
      report_.snapshots.push_back(std::move(seen));
    }
    link_.note_change(true);
  }

  // A proof stands only once its witnesses have spoken again, as probes that stand still do.
  void await_beat() {
    next_beat_.expires_after(kBeat);
    next_beat_.async_wait([this](const boost::system::error_code& cancelled) {
      if (cancelled || report_.swept) return;
      for (ProcessSnapshot& seen : report_.snapshots) ++seen.beat;
      link_.note_change(false);
      await_beat();
    });
  }

  void stop_ranks() {
    for (ProcessReport& process : report_.processes) {
      process.ended = process.stopped = true;
      process.signal = SIGTERM;
    }
    report_.swept = true;
    next_beat_.cancel();
    link_.note_change(true);
  }

  int node_;
  const Cast& cast_;
  NodeReport report_;
  SimulatedLink link_;
  boost::asio::steady_timer next_beat_;
  bool has_left_ = false;
};

void simulate(const fs::path& evidence, const JobDirectory& job) {
  raise_open_file_limit();
  const Cast cast = read_cast(evidence);
  const std::string key = launch_key(read_token(job.token()), 1);
  const LeaderSearch leader = find_leader(job.launch(1), key);
  const auto plan = from_json<LaunchPlan>(read_file(job.submitted()).value_or(""));
  boost::asio::io_context io(1);
  std::list<SimulatedAgent> agents;
  for (int node = 0; node < plan.job.spec.nodes; ++node) {
    agents.emplace_back(io, leader, key, node, cast);
    io.poll();
  }
  for (const SimulatedAgent& agent : agents) {
    while (!agent.has_left()) io.run_one();
  }
  _exit(0);  // The leader waits for this, and freeing every rank takes a while.
}

}  // namespace
}  // namespace muster

int main(int argc, char** argv) {
  if (argc < 3) return muster::kExitUsage;
  try {
    muster::simulate(argv[1], muster::JobDirectory(argv[2]));
  } catch (const std::exception& error) {
    muster::print_error(muster::explain(error) + "\n");
    _exit(muster::kExitFailure);
  }
}
