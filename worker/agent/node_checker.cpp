#include "worker/agent/node_checker.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "common/doc/codec.h"
#include "common/os/background.h"
#include "common/os/interfaces.h"
#include "common/sequences.h"
#include "jobspec/plan/secrets.h"
#include "worker/agent/probe_files.h"
#include "worker/devices/check_scripts.h"

namespace muster {
namespace {

constexpr std::size_t kLongestAnswer = 64 << 10;
constexpr std::size_t kLongestPairError = 300;

// Those that its ranks will be given.
Strings gpus_of_the_job(const JobSpec& spec, Strings offered) {
  const int count = spec.gpus_per_rank ? spec.gpus_per_node() : spec.ranks_per_node;
  keep_first(offered, std::ssize(offered) >= count ? count : 0);
  return offered;
}

// The interface's first address, which is the one that gloo and NCCL take.
std::string own_address_on(const LeaderRoute& route, const std::vector<InterfaceAddress>& own) {
  for (const InterfaceAddress& it : own) {
    if (it.interface == route.interface) return it.address;
  }
  return is_loopback(route.address) ? "127.0.0.1" : "";
}

// The one that the command is, or that is beside it, as a virtual environment's is beside torchrun.
std::string python_of_the_job(const JobSpec& spec, const Environment& environment) {
  const fs::path program = spec.command.empty() ? "" : spec.command.front();
  if (program.filename().string().starts_with("python")) return program;
  const fs::path beside = program.parent_path() / "python";
  if (program.has_parent_path() && path_exists(spec.working_dir / beside)) return beside;
  return python_in_path(environment);
}

template <class T>
std::optional<T> read_last_answer(const std::string& text) {
  const Strings lines = split(trim(text), '\n');
  try {
    return lines.empty() ? std::nullopt : std::optional(from_json<T>(lines.back()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool NodeChecker::has_other_machines(const JobSpec& spec, const NodeReport& node) {
  return spec.nodes_with_spares() > 1 &&
         std::ranges::any_of(node.routes, [](auto& it) { return !is_loopback(it.address); });
}

NodeChecker::NodeChecker(const Briefing& job, int number, const NodeFacts& facts,
                         const NodeReport& node, std::optional<Verdict> without_folder)
    : job_(job), number_(number), facts_(facts), gpus_(gpus_of_the_job(job.spec, node.gpus)) {
  report_.gpus = static_cast<int>(gpus_.size());
  report_.has_amd_gpus = facts.gpu_maker == GpuMaker::Amd;
  report_.without_folder = std::move(without_folder);
  if (job.spec.nodes_with_spares() > 1) {
    const std::vector<InterfaceAddress> own = own_addresses();
    for (const LeaderRoute& route : node.routes) {
      if (std::string address = own_address_on(route, own); !address.empty())
        report_.addresses[route.address] = std::move(address);
    }
    pair_port_ = reserve_port();
    report_.pair_port = pair_port_.number;
  }
  if (has_other_machines(job.spec, node)) {
    port_ = reserve_port();
    fcntl(port_.socket.get(), F_SETFL, O_NONBLOCK);
    if (listen(port_.socket.get(), SOMAXCONN) == 0) report_.port = port_.number;
  }
  start({.machine = true}, "");
}

void NodeChecker::apply(const DesiredState& desired) {
  if (desired.check && desired.check->round > round_) {
    round_ = desired.check->round;
    start(*desired.check, desired.interface);
  } else if (!desired.check && round_ > 0) {
    drop();
  }
}

// With the variables of the node's first rank, so that it meets what the ranks meet.
Spawn NodeChecker::as_a_rank(const std::string& interface) const {
  const JobSpec& spec = job_.spec;
  RankPlace place{.rank = number_ * spec.ranks_per_node, .gpus = gpus_};
  if (spec.gpus_per_rank) place.visible_gpus = gpus_;
  NodeFacts facts = facts_;
  facts.interface = interface;
  const AttemptFacts attempt{job_.job_id, job_.checkpoint_dir, {}};
  Environment environment =
      rank_processes(spec, attempt, {.ranks = {place}}, facts).front().environment;
  inject_probe({}, 0, environment);
  return {.command = {}, .environment = std::move(environment), .signal_when_orphaned = SIGKILL};
}

// Empty if there is nothing to run.
Strings NodeChecker::command_for(const CheckOrder& order, const Environment& environment) const {
  if (const auto& pair = order.pair) {
    const std::string python = python_of_the_job(job_.spec, environment);
    if (python.empty()) return {};
    return {python,
            "-c",
            pair_script(),
            pair->address,
            std::to_string(pair->port),
            std::to_string(pair->rank),
            std::to_string(pair->gpus)};
  }
  MachineCheck check{.has_amd_gpus = report_.has_amd_gpus, .peers = order.peers};
  if (order.machine) check.gpus = gpus_;
  if (order.machine && report_.port != 0) {
    const std::string scratch = lookup(environment, "TMPDIR").value_or("");
    check.folders = {{kScratchPart, scratch}, {kCheckpointPart, job_.checkpoint_dir}};
  }
  if (check.is_empty()) return {};
  return {own_program_path(), "check", to_json(check)};
}

void NodeChecker::start(const CheckOrder& order, const std::string& interface) {
  drop();
  const Duration time = order.pair ? kTimeForPair : round_ > 0 ? kTimeForCheck : kTimeForFirstCheck;
  Running& running = running_.emplace(Running{order, now() + time});
  try {
    Spawn request = as_a_rank(interface);
    request.command = command_for(order, request.environment);
    if (order.pair) request.directory = job_.spec.working_dir;
    if (!request.command.empty()) {
      Pipe output = make_pipe();
      request.output = output.write.get();
      running.pid = pids_.emplace_back(spawn(request));
      running.output = std::move(output.read);
      return;
    }
  } catch (const Error& error) {
    print_error_later(formatted("muster-agent: the node is not checked: {}\n", error.what()));
  }
  finish(ExitStatus{});
}

void NodeChecker::drop() {
  if (running_ && std::ranges::count(pids_, running_->pid) > 0) kill(-running_->pid, SIGKILL);
  running_.reset();
}

void NodeChecker::watch(Poller& poller) {
  if (running_) poller.watch(running_->output.get(), [this] { read_output(); });
  // A peer only wants to know that it can connect.
  if (report_.port != 0) {
    poller.watch(port_.socket.get(),
                 [this] { Fd(accept4(port_.socket.get(), {}, {}, SOCK_CLOEXEC)).close(); });
  }
}

void NodeChecker::read_output() {
  for (ReadResult result = ReadResult::Data; running_->output && result == ReadResult::Data;) {
    std::string& text = running_->text;
    if (text.size() > kLongestAnswer) text.erase(0, text.size() - kLongestAnswer);
    result = read_some(running_->output.get(), text);
    if (result == ReadResult::Closed) running_->output.close();
  }
}

void NodeChecker::on_exit(pid_t pid, ExitStatus exit) {
  std::erase(pids_, pid);
  if (running_ && running_->pid == pid) finish(exit);
}

bool NodeChecker::take_news() {
  if (now() >= deadline()) finish(std::nullopt);
  return std::exchange(has_news_, false);
}

void NodeChecker::note_machine(const std::string& answer, bool is_late) {
  MachineFindings found = read_last_answer<MachineFindings>(answer).value_or(MachineFindings{});
  report_.unreached = found.unreached;
  if (!running_->order.machine) return;
  // Only a driver that was quick before is not merely slow.
  if (is_late && found.awaits_gpus && report_.machine.gpus_answered) {
    found.machine.errors[kDriverPart] =
        "got no answer from its GPUs within " + format_duration(kTimeForCheck);
  } else if (is_late) {
    print_error_later("muster-agent: the check of the node is slow, and the job goes on\n");
  }
  report_.machine = std::move(found.machine);
}

void NodeChecker::finish(std::optional<ExitStatus> exit) {
  read_output();
  report_.round = round_;
  report_.pair.reset();
  if (running_->order.pair) {
    // With no answer and no failure, it could not be started.
    const PairResult unsaid =
        !exit        ? PairResult{.error = "it did not end within " + format_duration(kTimeForPair)}
        : exit->ok() ? PairResult{.skipped = true}
                     : PairResult{.error = "it " + exit->describe()};
    PairResult& result =
        report_.pair.emplace(read_last_answer<PairResult>(running_->text).value_or(unsaid));
    redactor_for(job_.spec, facts_.inherited).redact(result.error);
    result.error = shorten(printable(result.error), kLongestPairError);
  } else {
    note_machine(running_->text, !exit);
  }
  drop();
  has_news_ = true;
}

}  // namespace muster
