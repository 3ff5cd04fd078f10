#include "worker/agent/keeper.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "common/command_line.h"
#include "common/error.h"
#include "common/process.h"
#include "common/signals.h"
#include "worker/protocol/messages.h"

namespace muster {
namespace {

constexpr Duration kPatience = 10s;

[[noreturn]] void run_kept(const std::function<int()>& agent, pid_t keeper) {
  int code = kExitFailure;
  try {
    prctl(PR_SET_PDEATHSIG, kOrphaned);
    adopt_orphans();
    if (getppid() == keeper) code = agent();
  } catch (const std::exception& error) {
    print_error("muster-agent: " + explain(error) + "\n");
  }
  kill_descendants(kPatience);
  _exit(code);  // Threads may still be waiting on the network.
}

}  // namespace

ExitStatus keep(const std::function<int()>& agent) {
  adopt_orphans();
  Signals signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP, kOrphaned});
  const pid_t keeper = getpid();
  const pid_t child = fork();
  if (child < 0) throw system_error("start the agent");
  if (child == 0) run_kept(agent, keeper);
  // Under another name, it survives `pkill -9 muster-agent` and cleans up after it.
  prctl(PR_SET_NAME, "muster-keeper");

  std::optional<ExitStatus> ended;
  while (!ended) {
    Poller poller;
    poller.watch(signals.fd(), [&] {
      for (const int signal : signals.take()) {
        if (signal != SIGCHLD) kill(child, signal == kOrphaned ? SIGKILL : signal);
      }
    });
    poller.wait_until(Instant::max());
    reap_children([&](pid_t pid, ExitStatus status) {
      if (pid == child) ended = status;
    });
  }
  kill_descendants(kPatience);
  return *ended;
}

}  // namespace muster
