// muster-agent: the leader of a launch, or the agent of one node. Backends start it; people do not.
#include <fcntl.h>
#include <nss.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "backends/backend_worker.h"
#include "common/command_line.h"
#include "common/doc/codec.h"
#include "common/sequences.h"
#include "store/detached_start.h"
#include "store/sealing.h"
#include "store/snapshot_view.h"
#include "worker/agent/agent.h"
#include "worker/agent/attach.h"
#include "worker/agent/examination.h"
#include "worker/agent/job_files.h"
#include "worker/agent/machine_check.h"
#include "worker/leader/notification.h"

namespace muster {
namespace {

LaunchPlan read_plan(const std::string& path) {
  await_submitted_file(path);
  const auto text = read_file(path);
  if (!text) throw Error(ErrorKind::NotFound, path + " does not exist");
  const Value document = parse_versioned(*text);
  if (document.find("sealed") == nullptr) return from_value<LaunchPlan>(document);
  const auto plan = from_value<SealedPlan>(document);
  await_submitted_file(JobDirectory(plan.dir).token());
  return plan.unseal();
}

class LeadCommand : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all{
        {"--plan", &plan_, "The launch plan", "FILE"},
        {"--alive", &alive_, "A lock to hold until every process has ended", "FD"},
        {"--lifeline", &lifeline_, "A pipe whose closing cancels the job", "FD"},
        {"--pass-input", &pass_input_, "Give standard input to rank 0"},
        {"--detach", &detach_, "Return once the leader has started"}};
    for (const BackendKind backend : registered_backends())
      append(all, worker_of(backend).lead_options());
    return all;
  }

  int run() override {
    LaunchPlan plan = read_plan(plan_);
    if (detach_ && detach_from_parent()) return 0;
    return worker_of(plan.job.spec.backend)
        .lead(plan, {.alive = alive_.value_or(-1),
                     .lifeline = lifeline_.value_or(-1),
                     .pass_input = pass_input_});
  }

 private:
  std::string plan_;
  std::optional<int> alive_, lifeline_;
  bool pass_input_ = false, detach_ = false;
};

class NodeCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"--job", &job_, "The job's directory", "DIR"},
            {"--launch", &launch_, "The launch's number", "N"},
            {"--index", &index_, "This node's number, from 0", "N"},
            {"--index-from", &index_variable_, "The variable that holds it instead", "NAME"},
            {"--leader", &leader_, "Where the leader listens", "HOST:PORT"},
            {"--pass-input", &pass_input_, "Give standard input to rank 0"}};
  }

  int run() override {
    enter_view(job_);
    return run_agent({job_, launch_.value_or(1),
                      index_variable_ ? node_index_from(*index_variable_) : index_.value_or(0),
                      leader_ ? std::optional(Endpoint::parse(*leader_)) : std::nullopt,
                      pass_input_});
  }

 private:
  std::string job_;
  std::optional<std::string> leader_, index_variable_;
  std::optional<int> launch_, index_;
  bool pass_input_ = false;
};

class ExamineCommand : public Command {
 public:
  std::vector<Option> options() override { return {}; }

  int run() override {
    for (const Finding& finding : examine_node())
      print(formatted("{}{}\n", kFindingMark, trim(to_json(finding))));
    return 0;
  }
};

class CheckCommand : public Command {
 public:
  std::vector<Option> options() override { return {{"WHAT", &check_, "What to check, as JSON"}}; }

  int run() override {
    check_machine(from_json<MachineCheck>(check_));
    return 0;
  }

 private:
  std::string check_;
};

class AttachCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"JOB", &job_, "The job's whole id"}, {"--rank", &rank_, "A rank on this node", "R"}};
  }

  int run() override {
    const Fd socket = connect_to_rank(job_, rank_.value_or(0));
    if (!socket) {
      throw Error(ErrorKind::NotFound,
                  formatted("rank {} of {} is not running on {}", rank_.value_or(0),
                            printable(job_), host_name()),
                  "`muster status` shows each rank's node");
    }
    converse_with_rank(socket);
    return 0;
  }

 private:
  std::string job_;
  std::optional<int> rank_;
};

class NotifyCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"--webhook", &to_webhook_, "Call the webhook, and not the command"},
            {"--alive", &alive_, "A pipe to hold until it is sent", "FD"},
            {"--detach", &detach_, "Return once the sender has started"}};
  }

  int run() override {
    std::string text;
    while (read_some(STDIN_FILENO, text) == ReadResult::Data) continue;
    const auto notification = from_json<Notification>(text);
    if (alive_) fcntl(*alive_, F_SETFD, FD_CLOEXEC);
    if (detach_ && detach_from_parent()) return 0;
    send_notification(notification, to_webhook_);
    return 0;
  }

 private:
  std::optional<int> alive_;
  bool to_webhook_ = false, detach_ = false;
};

// An image may have no `env` program, or one without -0.
class PrintEnvironmentCommand : public Command {
 public:
  std::vector<Option> options() override { return {{"--to", &fd_, "Where to write", "FD"}}; }

  int run() override {
    std::string text;
    for (const auto& [name, value] : current_environment()) {
      text.append(name).append("=").append(value).push_back('\0');
    }
    return write_all(fd_.value_or(STDOUT_FILENO), text) ? 0 : kExitFailure;
  }

 private:
  std::optional<int> fd_;
};

}  // namespace
}  // namespace muster

int main(int argc, char** argv) {
  // A static program cannot load the modules that another system's nsswitch.conf may name.
  __nss_configure_lookup("hosts", "files dns");
  // `sbatch --signal` and `scancel --signal` are meant for the ranks, and reach us too.
  std::signal(SIGUSR1, SIG_IGN);
  std::signal(SIGUSR2, SIG_IGN);
  using namespace muster;
  preload_own_program();
  LeadCommand lead;
  NodeCommand node;
  ExamineCommand examine;
  CheckCommand check;
  AttachCommand attach;
  NotifyCommand notify;
  PrintEnvironmentCommand print_environment;
  std::vector<Subcommand> commands{
      {"lead", "Lead one launch of a job", lead},
      {"node", "Run one node's ranks", node},
      {"examine", "Check this node for `muster doctor`", examine},
      {"check", "Check this node for its agent", check},
      {"attach", "Connect to the debugger of a rank on this node", attach},
      {"notify", "Send the notification that is on standard input", notify},
      {"print-environment", "Write the environment, with a NUL after each variable",
       print_environment}};
  for (const BackendKind backend : registered_backends()) {
    for (const Subcommand& command : worker_of(backend).commands()) commands.push_back(command);
  }
  const int code =
      run_program("muster-agent", "Runs a muster job on its nodes. It is started by muster.",
                  commands, argc, argv);
  std::fflush(nullptr);
  _exit(code);  // Threads may still be waiting on storage or the network.
}
