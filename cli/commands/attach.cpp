#include "worker/agent/attach.h"

#include <unistd.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/service_choice.h"
#include "common/os/network.h"

namespace muster {
namespace {

constexpr Duration kTimeBetweenLooksAtJob = 200ms;

// Not `spawn`, whose child has no terminal on which to ask for a password.
[[noreturn]] void replace_process_with(Strings command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  throw Error(ErrorKind::NotFound, system_error("run " + command[0]).what(),
              "where you have it, run: " + shell_join(command));
}

class AttachCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {job_reference_option(job_),
         {"--rank", &rank_, "The rank (default: the first at a breakpoint)", "R"}});
  }

  int run() override {
    const TrainingJob job = running_job(*service_.connect());
    const std::string& id = job.status->id;
    const RankStatus& rank = chosen_rank(*job.status);
    if (const Fd socket = connect_to_rank(id, rank.rank)) {
      announce(id, rank);
      converse_with_rank(socket);
      return 0;
    }
    const auto backend = make_backend(job.spec.backend, {});
    // A server may have described it, and its options would run here.
    if (RemoteFiles* files = backend->remote_files(); files != nullptr && service_.names_a_server())
      files->refuse_if_unsafe(job);
    const Strings command = backend->agent_command_at(
        job, rank, {"attach", id, "--rank", std::to_string(rank.rank)}, service_.cluster());
    if (command.empty()) {
      throw Error(ErrorKind::Unavailable,
                  formatted("rank {} is on {}, and no agent on {} has it", rank.rank,
                            printable(rank.node), host_name()),
                  "run this command on that host");
    }
    announce(id, rank);
    replace_process_with(command);
  }

 private:
  [[nodiscard]] TrainingJob running_job(Service& service) const {
    TrainingJob job = service.get(DocumentKind::Job, job_).job();
    for (bool has_said = false; job.status->phase != Phase::Running; has_said = true) {
      const JobStatus& status = *job.status;
      if (is_final(status.phase)) {
        throw Error(ErrorKind::Conflict, formatted("{} has ended", status.id),
                    formatted("`muster logs {}` has its output", status.id));
      }
      if (!has_said) print_error(formatted("muster: waiting for {} to run\n", status.id));
      sleep_for(kTimeBetweenLooksAtJob);
      job = service.get(DocumentKind::Job, status.id).job();
    }
    return job;
  }

  [[nodiscard]] const RankStatus& chosen_rank(const JobStatus& status) const {
    const auto found = std::ranges::find_if(status.ranks, [&](const RankStatus& it) {
      return rank_ ? it.rank == *rank_ : it.breakpoint || status.ranks.size() == 1;
    });
    if (found == status.ranks.end()) {
      throw Error(ErrorKind::Usage,
                  rank_ ? formatted("{} has no rank {}", status.id, *rank_)
                        : formatted("no rank of {} is at a breakpoint", status.id),
                  formatted("give --rank, from 0 to {}", std::ssize(status.ranks) - 1));
    }
    if (found->phase != RankPhase::Running) {
      throw Error(ErrorKind::Conflict, formatted("rank {} of {} has ended", found->rank, status.id),
                  formatted("`muster logs {} --rank {}` has its output", status.id, found->rank));
    }
    return *found;
  }

  static void announce(const std::string& id, const RankStatus& rank) {
    print_error(
        formatted("muster: attached to rank {} of {}; Ctrl-D detaches, and leaves it as it is\n",
                  rank.rank, id));
  }

  std::string job_;
  std::optional<int> rank_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> attach_command() { return std::make_unique<AttachCommand>(); }

}  // namespace muster
