#include "worker/agent/watchdog.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "common/command_line.h"
#include "common/error.h"
#include "common/os/background.h"
#include "common/os/files.h"
#include "common/os/process.h"
#include "common/os/signals.h"
#include "worker/protocol/agent_exit.h"
#include "worker/protocol/cleanup.h"

namespace muster {
namespace {

constexpr Duration kTimeToKill = 10s;
constexpr Duration kTimeToLeaveNote = 2s;

[[noreturn]] void run_as_child(const std::function<int()>& agent, pid_t watchdog) {
  int code = kExitFailure;
  std::string complaint;
  try {
    prctl(PR_SET_PDEATHSIG, kOrphaned);
    adopt_orphans();
    if (getppid() == watchdog) code = agent();
  } catch (const std::exception& error) {
    complaint = "muster-agent: " + explain(error) + "\n";
  }
  kill_descendants(kTimeToKill);
  disk_queue().wait_until_done(kTimeToLeaveNote);
  print_error(complaint);
  _exit(code);  // Threads may still be waiting on the network.
}

bool is_stopped(pid_t pid) { return contains(read_proc(pid, "status"), "\nState:\tT"); }

}  // namespace

ExitStatus run_under_watchdog(const std::function<int()>& agent, Lease lease) {
  adopt_orphans();
  Signals signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGCONT, kOrphaned});
  const pid_t watchdog = getpid();
  const pid_t child = fork();
  if (child < 0) throw system_error("start the agent");
  if (child == 0) run_as_child(agent, watchdog);
  // Under another name, it survives `pkill -9 muster-agent` and cleans up after it.
  prctl(PR_SET_NAME, kWatchdogName);

  std::optional<ExitStatus> ended;
  while (!ended) {
    Poller poller;
    poller.watch(signals.fd(), [] {});
    poller.wait_until(std::min(now() + lease.tick(), lease.expiry()));
    // The time first: a suspension after it is not mistaken for silence, and one before it is
    // known.
    const Instant time = now();
    lease.skip_pause(time);
    for (const int signal : signals.take()) {
      if (signal == SIGCONT) {
        lease.resume(now());
      } else if (signal == kOrphaned) {
        ended = {.signal = SIGKILL};
      } else if (signal != SIGCHLD) {
        kill(child, signal);
      }
    }
    reap_children([&](pid_t pid, ExitStatus status) {
      if (pid == child) ended = status;
    });
    if (ended || time < lease.expiry()) continue;
    const bool is_frozen = is_stopped(child);
    ended = is_frozen ? ExitStatus{.signal = SIGSTOP} : ExitStatus{.code = kExitGaveUp};
  }
  clean_up(kTimeToKill);
  if (ended->signal == SIGSTOP || ended->code == kExitGaveUp)
    print_error(
        formatted("muster-agent: the agent {}\n", describe_agent_exit(*ended, lease.length())));
  return *ended;
}

void wake_leader(pid_t pid) {
  const Strings command = split(read_proc(pid, "cmdline"), '\0');
  const fs::path own = own_program_path();
  if (!command.empty() && fs::path(command[0]).filename() == own.filename() && is_stopped(pid))
    kill(pid, SIGCONT);
}

}  // namespace muster
