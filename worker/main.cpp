// muster-agent: the leader of a launch, or the agent of one node. Backends start it; people do not.
#include <nss.h>
#include <unistd.h>

#include "common/command_line.h"
#include "worker/agent/agent.h"
#include "worker/leader/leader.h"

namespace muster {
namespace {

class LeadCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"--plan", &plan_, "The launch plan", "FILE"},
            {"--alive", &alive_, "A lock to hold until every process has ended", "FD"},
            {"--lifeline", &lifeline_, "A pipe whose closing cancels the job", "FD"},
            {"--pass-input", &pass_input_, "Give standard input to rank 0"},
            {"--detach", &detach_, "Return once the leader has started"}};
  }

  int run() override {
    const auto plan = read_record<LaunchPlan>(plan_);
    if (!plan) throw Error(Fault::NotFound, plan_ + " does not exist");
    const pid_t leader = detach_ ? fork() : 0;
    if (leader < 0) throw system_error("start the leader");
    if (leader > 0) return 0;
    return lead(*plan, {.alive = alive_.value_or(-1),
                        .lifeline = Fd(lifeline_.value_or(-1)),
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
            {"--leader", &leader_, "Where the leader listens", "HOST:PORT"},
            {"--pass-input", &pass_input_, "Give standard input to rank 0"}};
  }

  int run() override {
    return run_agent(
        {job_, launch_.value_or(1), index_.value_or(0), Endpoint::parse(leader_), pass_input_});
  }

 private:
  std::string job_, leader_;
  std::optional<int> launch_, index_;
  bool pass_input_ = false;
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
  muster::LeadCommand lead;
  muster::NodeCommand node;
  muster::PrintEnvironmentCommand print_environment;
  return muster::run_program(
      "muster-agent", "Runs a muster job on its nodes. It is started by muster.",
      {{"lead", "Lead one launch of a job", lead},
       {"node", "Run one node's ranks", node},
       {"print-environment", "Write the environment, with a NUL after each variable",
        print_environment}},
      argc, argv);
}
