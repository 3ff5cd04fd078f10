// muster-agent: the leader of a launch, or the agent of one node. Backends start it; people do not.
#include <nss.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "backends/ssh/remote_session.h"
#include "common/command_line.h"
#include "common/doc/codec.h"
#include "store/detached_start.h"
#include "store/sealing.h"
#include "store/snapshot_view.h"
#include "worker/agent/agent.h"
#include "worker/agent/job_files.h"
#include "worker/examination.h"
#include "worker/leader/leader.h"
#include "worker/leader/requeue_state.h"
#include "worker/pod.h"
#include "worker/protocol/messages.h"

namespace muster {
namespace {

int index_from(const std::string& variable) {
  const auto index = parse_integer(setting(variable.c_str()).value_or(""));
  if (!index) throw Error(ErrorKind::Usage, variable + " does not hold this node's number");
  return static_cast<int>(*index);
}

Strings words_of(const std::optional<std::string>& text) {
  return split(trim(replace_all(text.value_or(""), "\n", " ")), ' ');
}

LaunchPlan read_plan(const std::string& path) {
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
    return {{"--plan", &plan_, "The launch plan", "FILE"},
            {"--alive", &alive_, "A lock to hold until every process has ended", "FD"},
            {"--lifeline", &lifeline_, "A pipe whose closing cancels the job", "FD"},
            {"--pass-input", &pass_input_, "Give standard input to rank 0"},
            {"--detach", &detach_, "Return once the leader has started"},
            {"--handle", &handle_, "The number of the batch job that this is", "N"},
            {"--restarts", &restarts_, "How often the scheduler has requeued it", "N"},
            {"--hosts", &hosts_, "Its nodes' names, in order", "NAMES"},
            {"--ask", &ask_, "A command that says what the scheduler does to it", "WORDS"},
            {"--requeue", &requeue_, "A command that requeues it", "WORDS"},
            {"--cancel", &cancel_, "A command that cancels it", "WORDS"},
            {"--list-down", &list_down_, "A command that lists its nodes that are down", "WORDS"},
            {"--on-every-node", &on_every_node_, "Lead on node 0, and be the agent on the others"},
            {"--", &launcher_, "A command that runs what follows it on every node", "LAUNCHER..."}};
  }

  int run() override {
    if (on_every_node_) await_submitted_file(plan_);
    LaunchPlan plan = read_plan(plan_);
    if (detach_ && detach_from_parent()) return 0;
    LeaderOptions options{.alive = alive_.value_or(-1),
                          .lifeline = Fd(lifeline_.value_or(-1)),
                          .pass_input = pass_input_};
    if (const int node = on_every_node_ ? index_from(kNodeIndexVariable) : 0; node > 0) {
      enter_view(plan.dir);
      return run_agent({.job_dir = plan.dir, .node = node, .leader = {}});
    }
    if (on_every_node_ || !launcher_.empty()) {
      options.cluster = {words_of(hosts_),
                         launcher_,
                         {words_of(ask_), words_of(requeue_), words_of(cancel_),
                          words_of(list_down_), restarts_.value_or(0)}};
    }
    if (handle_) {
      const JobHandle own = JobHandle::of_slurm_job(*handle_, current_environment());
      if (options.cluster) options.cluster->scheduler.confine_to(own.handle, own.target());
      claim_directory(plan, own);
      options.launch = restarts_.value_or(0) + 1;
    }
    if (options.cluster) await_submitted_file(JobDirectory(plan.dir).token());
    return lead(plan, std::move(options));
  }

 private:
  std::string plan_;
  std::optional<std::string> handle_, hosts_, ask_, requeue_, cancel_, list_down_;
  std::optional<int> alive_, lifeline_, restarts_;
  Strings launcher_;
  bool pass_input_ = false, detach_ = false, on_every_node_ = false;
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
                      index_variable_ ? index_from(*index_variable_) : index_.value_or(0),
                      leader_ ? std::optional(Endpoint::parse(*leader_)) : std::nullopt,
                      pass_input_});
  }

 private:
  std::string job_;
  std::optional<std::string> leader_, index_variable_;
  std::optional<int> launch_, index_;
  bool pass_input_ = false;
};

class PodCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"--launch", &launch_, "The launch's number", "N"},
            {"--index", &index_, "This node's number, from 0", "N"},
            {"--token", &token_, "The job's token", "FILE"},
            {"--host-network", &host_network_, "Take ports from the kernel"},
            {"--storage", &storage_, "The job's folder on its volume", "DIR"},
            {"--no-storage", &no_storage_, "Refuse a script that would save checkpoints"}};
  }

  int run() override {
    return run_pod({launch_.value_or(1), index_.value_or(0), token_, host_network_,
                    storage_.value_or(""), no_storage_});
  }

 private:
  std::optional<int> launch_, index_;
  std::string token_;
  std::optional<std::string> storage_;
  bool host_network_ = false, no_storage_ = false;
};

class RemoteCommand : public Command {
 public:
  std::vector<Option> options() override { return {{"DIR", &folder_, "Where jobs are kept"}}; }

  int run() override {
    serve_remote_session(folder_);
    return 0;
  }

 private:
  std::string folder_;
};

class InstallCommand : public Command {
 public:
  std::vector<Option> options() override { return {{"PATH", &path_, "Where to"}}; }

  int run() override {
    install_self(path_);
    return 0;
  }

 private:
  std::string path_;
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
  muster::preload_own_program();
  muster::LeadCommand lead;
  muster::NodeCommand node;
  muster::PodCommand pod;
  muster::RemoteCommand remote;
  muster::InstallCommand install;
  muster::ExamineCommand examine;
  muster::PrintEnvironmentCommand print_environment;
  const int code = muster::run_program(
      "muster-agent", "Runs a muster job on its nodes. It is started by muster.",
      {{"lead", "Lead one launch of a job", lead},
       {"node", "Run one node's ranks", node},
       {"pod", "Be the main process of a job's pod", pod},
       {"remote", "Be the host's end of an ssh session", remote},
       {"install", "Copy this program", install},
       {"examine", "Check this node for `muster doctor`", examine},
       {"print-environment", "Write the environment, with a NUL after each variable",
        print_environment}},
      argc, argv);
  std::fflush(nullptr);
  _exit(code);  // Threads may still be waiting on storage or the network.
}
