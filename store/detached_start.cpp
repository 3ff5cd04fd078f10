#include "store/detached_start.h"

#include <unistd.h>

#include "common/os/process.h"

namespace muster {

void start_launch_here(const LaunchDirectory& launch, Spawn request, bool detach) {
  make_directories(launch.path());
  Fd alive = try_lock(launch.alive());
  if (!alive) throw Error(ErrorKind::Conflict, "it is already running");
  const Fd log = open_for_append(launch.own_log());
  request.command.insert(request.command.end(), {"--alive", std::to_string(alive.get())});
  if (detach) request.command.emplace_back("--detach");
  request.directory = "/";
  request.output = request.errors = log.get();
  request.inherit.push_back(alive.get());
  const pid_t child = spawn(request);
  if (!detach) return;
  const ExitStatus exit = wait_for(child);
  if (exit.ok()) return;
  // It may have been killed just after it had forked.
  alive.close();
  if (exit.signal != 0 && (is_locked(launch.alive()) || path_exists(launch.report()))) return;
  throw Error(ErrorKind::System,
              formatted("{} {}: {}", fs::path(request.command[0]).filename().string(),
                        exit.describe(), trim(read_file(launch.own_log(), 4096).value_or(""))));
}

bool detach_from_parent() {
  const pid_t child = fork();
  if (child < 0) throw system_error("start a process in the background");
  return child > 0;
}

}  // namespace muster
